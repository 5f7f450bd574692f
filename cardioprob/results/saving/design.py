"""The records of what a design and an outcome learned from the training data."""

from dataclasses import replace
from typing import cast

import numpy as np

from cardioprob.design.expressions import LEARNED, MEMBERSHIPS
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.design.spec import DesignSpec
from cardioprob.design.state import CallState
from cardioprob.errors import DataError
from cardioprob.estimation.estimator import Estimator
from cardioprob.results.saving.model_formats import ModelFormat
from cardioprob.results.saving.schema import (
    DesignRecord,
    LearnedRecord,
    OutcomeRecord,
    TransformRecord,
)
from cardioprob.results.saving.schema_check import SchemaError

# Each key of `TransformRecord`, with the key of `CallState` that it holds.
_STATE_KEYS = {
    "spans_operand": "spans_operand",
    "centre": "center",
    "scale": "scale",
    "ddof": "ddof",
    "recurrence_centres": "alpha",
    "squared_norms": "norms2",
    "knots": "knots",
    "lower_bound": "lower_bound",
    "upper_bound": "upper_bound",
    "constraints": "constraints",
    "is_cyclic": "cyclic",
}


def encode_design(spec: DesignSpec, model_format: ModelFormat) -> DesignRecord:
    """The record of a spec's columns."""
    design = spec.design
    columns = zip(spec.names, spec.centre.tolist(), spec.scale.tolist(), strict=True)
    learned = {key: list(getattr(spec, name)) for key, name in model_format.learned.items()}
    return {
        "categorical_inputs": [
            {"name": name, "levels": list(levels)} for name, levels in design.levels.items()
        ],
        "factor_codings": [
            {"is_categorical": is_categorical, "labels": list(labels)}
            for is_categorical, labels in design.factor_codings
        ],
        "transforms": [_encode_state(call, state) for call, state in design.state.items()],
        "ranges": [
            {"name": name, "minimum": minimum, "maximum": maximum}
            for name, (minimum, maximum) in design.ranges.items()
        ],
        "columns": [
            {"name": name, "centre": centre, "scale": scale} for name, centre, scale in columns
        ],
        "learned": cast(LearnedRecord, learned),
    }


def encode_outcome(coding: OutcomeCoding) -> OutcomeRecord:
    """The record of an outcome's coding."""
    return {
        "levels": list(coding.levels),
        "level_values": list(coding.values),
        "has_event": coding.has_event,
        "largest_code": coding.largest,
        "centre": coding.centre,
        "scale": coding.scale,
    }


def decode_spec(
    model: Estimator, model_format: ModelFormat, record: DesignRecord, outcome: OutcomeRecord
) -> DesignSpec:
    """The spec that `model` had when it was saved."""
    centre = np.array([column["centre"] for column in record["columns"]], float)
    scale = np.array([column["scale"] for column in record["columns"]], float)
    spec = model.build_spec(_decode_design(model, record), _decode_outcome(outcome), centre, scale)
    learned = cast(dict, record["learned"])
    attributes: dict = {name: tuple(learned[key]) for key, name in model_format.learned.items()}
    return replace(spec, **attributes)


def _decode_design(model: Estimator, record: DesignRecord) -> Design:
    design = Design(
        model.parsed,
        {entry["name"]: tuple(entry["levels"]) for entry in record["categorical_inputs"]},
        tuple(
            (coding["is_categorical"], tuple(coding["labels"]))
            for coding in record["factor_codings"]
        ),
        {transform["call"]: _decode_state(transform) for transform in record["transforms"]},
        {entry["name"]: (entry["minimum"], entry["maximum"]) for entry in record["ranges"]},
    )
    if list(design.encoding.names) != [column["name"] for column in record["columns"]]:
        raise SchemaError("design.columns are not the columns of the formula")
    calls = {node.text for node in model.parsed.nodes if node.calls(*LEARNED, *MEMBERSHIPS)}
    if calls != design.state.keys():
        raise SchemaError("design.transforms are not the calls of the formula")
    return design


def _decode_outcome(record: OutcomeRecord) -> OutcomeCoding:
    return OutcomeCoding(
        levels=tuple(record["levels"]),
        centre=float(record["centre"]),
        scale=float(record["scale"]),
        largest=record["largest_code"],
        values=tuple(map(float, record["level_values"])),
        has_event=record["has_event"],
    )


def _encode_state(call: str, state: CallState) -> TransformRecord:
    values: dict[str, object] = {"spans_operand": False, **state}
    if unknown := values.keys() - _STATE_KEYS.values():
        raise DataError(
            f"Cannot save {call}: this version of formulaic learned {sorted(unknown)}, which the "
            "saved format lacks. Upgrade cardioprob."
        )
    saved = {key: values[name] for key, name in _STATE_KEYS.items() if name in values}
    return cast(TransformRecord, {"call": call, **saved})


def _decode_state(record: TransformRecord) -> CallState:
    state = {_STATE_KEYS[key]: value for key, value in record.items() if key != "call"}
    if not record["spans_operand"]:
        del state["spans_operand"]
    return cast(CallState, state)
