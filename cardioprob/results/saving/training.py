"""The records of the training data's summaries, and of the tables that need its rows."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import pandas as pd

from cardioprob.data.labels import Labels
from cardioprob.results.saving.schema import (
    LabelsRecord,
    TableRecord,
    TablesRecord,
    TrainingRecord,
)
from cardioprob.results.training import Training, Variable


def encode_training(training: Training) -> TrainingRecord:
    """Counts and summaries, and no row."""
    return {
        "patient_count": int(training.n),
        "event_count": training.events,
        "dropped_row_count": len(training.dropped),
        "missing_counts": [
            {"column": name, "count": int(count)} for name, count in training.missing.items()
        ],
        "stated_missing": [
            {"column": name, "markers": list(markers)}
            for name, markers in training.stated_missing.items()
        ],
        "weights_column": training.weights_column,
        "restores_decimals": training.restores_decimals,
        "labels": [_encode_labels(name, labels) for name, labels in training.labels.items()],
        "numeric_inputs": [
            {
                "name": name,
                "minimum": minimum,
                "maximum": maximum,
                "mean": mean,
                "sd": sd,
                "is_binary": is_binary,
            }
            for name, (minimum, maximum, mean, sd, is_binary) in training.variables.items()
        ],
        "notes": list(training.notes),
    }


def decode_training(record: TrainingRecord, tables: TablesRecord) -> Training:
    """A `Training` with no cohort."""
    variables = {
        entry["name"]: Variable(
            entry["minimum"], entry["maximum"], entry["mean"], entry["sd"], entry["is_binary"]
        )
        for entry in record["numeric_inputs"]
    }
    return Training(
        n=record["patient_count"],
        missing={entry["column"]: entry["count"] for entry in record["missing_counts"]},
        notes=tuple(record["notes"]),
        events=record["event_count"],
        covariates=tuple(variables),
        weights_column=record["weights_column"],
        labels={entry["column"]: _decode_labels(entry) for entry in record["labels"]},
        stated_missing={
            entry["column"]: tuple(entry["markers"]) for entry in record["stated_missing"]
        },
        restores_decimals=record["restores_decimals"],
        saved_dropped_count=record["dropped_row_count"],
        saved_variables=variables,
        saved_tables={
            name: _decode_table(cast(TableRecord, table)) for name, table in tables.items()
        },
    )


def encode_tables(tables: Mapping[str, pd.DataFrame]) -> TablesRecord:
    """The records of numeric tables, by name."""
    return cast(TablesRecord, {name: _encode_table(table) for name, table in tables.items()})


def _encode_labels(column: str, labels: Labels) -> LabelsRecord:
    return {
        "column": column,
        "variable_label": labels.variable,
        "value_labels": [{"code": code, "label": label} for code, label in labels.values.items()],
    }


def _decode_labels(record: LabelsRecord) -> Labels:
    values = {entry["code"]: entry["label"] for entry in record["value_labels"]}
    return Labels(record["variable_label"], values)


def _encode_table(table: pd.DataFrame) -> TableRecord:
    return {
        "index_name": cast(str | None, table.index.name),
        "index": table.index.tolist(),
        "columns": table.columns.tolist(),
        "values": table.to_numpy(float).tolist(),
    }


def _decode_table(record: TableRecord) -> pd.DataFrame:
    values = np.reshape(record["values"], (-1, len(record["columns"])))  # it may have no rows
    index = pd.Index(record["index"], name=record["index_name"])
    return pd.DataFrame(values, index, record["columns"], dtype=float)
