"""Tables in memory: pandas, Polars and Arrow frames, and dicts."""

__lazy_modules__ = ["narwhals"]

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import chain

import narwhals
import numpy as np
import pandas as pd
import pyarrow as pa

from cardioprob.data.labels import Labels
from cardioprob.data.table import History, Table, compute_name_key
from cardioprob.errors import DataError

# One JSON string: pandas deep-copies `attrs` in every operation, and writes them to Parquet.
_ATTRS_KEY = "cardioprob"
_FINGERPRINT_ROWS = 200


def convert_to_table(data: object) -> Table:
    """A table from a frame, from columns by name, or from one patient's values."""
    if isinstance(data, pd.DataFrame):
        return restore_table(data, data.attrs)
    if isinstance(data, Mapping | pd.Series):
        return Table(_convert_mapping(dict(data.items())))
    if (frame := convert_other_frame(data)) is None:
        raise DataError(
            "The data must be a DataFrame (pandas, Polars or Arrow), a dict or the path of a "
            f"file, not {type(data).__name__}."
        )
    return Table(frame)


def convert_other_frame(data: object) -> pd.DataFrame | None:
    """Another library's frame as a pandas one; None if `data` is no frame."""
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        return None
    wide = narwhals.selectors.by_dtype(narwhals.Int128, narwhals.UInt128)  # Arrow has neither
    return convert_arrow_table(frame.with_columns(wide.cast(narwhals.String)).to_arrow())


def convert_other_series(values: object) -> object:
    """Another library's column as a pandas Series, with its categories; else `values` itself."""
    if isinstance(values, np.ndarray | pd.Series | list) or np.isscalar(values):
        return values
    series = narwhals.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, narwhals.Series):
        return values
    column = convert_arrow_table(series.to_frame().to_arrow()).iloc[:, 0]
    return column.rename(series.name or None)


def _convert_mapping(values: dict) -> pd.DataFrame:
    columns: dict = {name: convert_other_series(column) for name, column in values.items()}
    try:
        is_one_patient = all(np.ndim(column) == 0 for column in columns.values())
        return pd.DataFrame([columns] if is_one_patient else columns)
    except (TypeError, ValueError) as error:  # fmt: skip
        raise DataError(f"The data do not form a table: {error}.") from error


def convert_arrow_table(table: pa.Table) -> pd.DataFrame:
    """An Arrow table as a DataFrame with the same types."""
    described = (table.schema.pandas_metadata or {}).get("columns", ())
    # Parquet stores categories of numbers as plain numbers.
    categorical = {
        column["field_name"]: pd.CategoricalDtype(ordered=column["metadata"]["ordered"])
        for column in described
        if column["pandas_type"] == "categorical"
    }
    columns = []
    for field, column in zip(table.schema, table.columns, strict=True):
        series = convert_arrow_column(column)
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
            # A Polars Categorical is ordered lexically; its dictionary is in order of appearance.
            series = series.cat.reorder_categories(sorted(series.cat.categories, key=str.casefold))
        if field.name in categorical and not pa.types.is_dictionary(field.type):
            series = series.astype(categorical[field.name])
        columns.append(series)
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(table.num_rows), copy=False)
    return frame.set_axis(table.column_names, axis="columns")


def convert_arrow_column(column: pa.ChunkedArray) -> pd.Series:
    """An Arrow column as a Series. Integers with nulls keep every digit."""
    if pa.types.is_time(column.type):  # Python's times have no nanoseconds
        column = column.cast(pa.string())
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return column.to_pandas(
        date_as_object=False, types_mapper=nullable.get if column.null_count else None
    )


def record_table(table: Table) -> None:
    """Keep a cleaned table's notes, history and labels in its frame's `attrs`."""
    frame, history = table.frame, table.history
    # At random, because a stride can miss every row that a user's own stride keeps.
    rows = np.random.default_rng(0).choice(len(frame), min(len(frame), _FINGERPRINT_ROWS), False)
    labels = {
        name: entry.to_json() | {"fingerprint": _compute_fingerprint(frame[name].iloc[rows])}
        for name, entry in table.labels.items()
    }
    record = {"notes": table.notes, "history": asdict(history), "labels": labels}
    frame.attrs = {
        "header": history.header,
        "notes": [*table.notes, *chain(*history.notes.values()), *history.warnings],
        "unreadable": {name: message for name, (_, message) in history.unreadable.items()},
        "variable_labels": {n: one.variable for n, one in table.labels.items() if one.variable},
        "value_labels": {n: one.values for n, one in table.labels.items() if one.values},
        _ATTRS_KEY: json.dumps(record),
    }


def restore_table(frame: pd.DataFrame, attrs: Mapping) -> Table:
    """A frame with what `record_table` kept in `attrs`. No other key is read."""
    try:
        record = json.loads(attrs[_ATTRS_KEY])
        history, notes, recorded = History(**record["history"]), record["notes"], record["labels"]
    except (KeyError, TypeError, ValueError):  # fmt: skip
        return Table(frame)
    table, labels = Table(frame, notes=tuple(notes), history=history), {}
    by_key = {compute_name_key(name): entry for name, entry in recorded.items()}
    for position, name in enumerate(table.names):
        if (entry := recorded.get(name) or by_key.get(compute_name_key(name))) is None:
            continue
        labels[name] = Labels.from_json(entry)
        if entry["values"] and not _is_unchanged(table.get_series(position), entry["fingerprint"]):
            labels[name] = replace(labels[name], is_stale=True)
            history.notes.setdefault(name, []).append(
                f"The file's value labels of {name!r} were not used, because its values or the "
                "frame's index changed after reading."
            )
    return replace(table, labels=labels)


def _compute_fingerprint(series: pd.Series) -> dict[str, object]:
    """Values by index label."""
    present = series.dropna()
    return dict(zip(map(str, present.index), present.tolist(), strict=True))


def _is_unchanged(series: pd.Series, fingerprint: dict[str, object]) -> bool:
    """`attrs` outlive an assignment to a column, after which its labels may be wrong."""
    rows = series.index.isin([int(label) for label in fingerprint if label.isdecimal()])
    current = _compute_fingerprint(series[rows])
    return bool(current) and current.items() <= fingerprint.items()
