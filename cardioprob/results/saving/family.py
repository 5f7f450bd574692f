"""The record of a user's family, by which `load` recognises the same one."""

from typing import Literal

import numpy as np

from cardioprob.inference.family_checks import compute_signature
from cardioprob.likelihoods import Family
from cardioprob.likelihoods.support import Binary, Counts, Interval, Support
from cardioprob.results.saving.schema import FamilyRecord

_SUPPORT_TYPES: dict[type[Support], Literal["interval", "binary", "counts"]] = {
    Interval: "interval",
    Binary: "binary",
    Counts: "counts",
}
_TOLERANCE = 1e-8  # above the rounding differences between devices and releases of JAX


def encode_family(family: Family) -> FamilyRecord:
    """The family's declarations, and values of its `log_prob` and `mean`."""
    lower, upper = family.support.bounds
    return {
        "class_name": type(family).__name__,
        "params": list(family.params),
        "linear_params": list(family.linear_params),
        "support": {"type": _SUPPORT_TYPES[type(family.support)], "lower": lower, "upper": upper},
        "signature": compute_signature(family).tolist(),
    }


def describe_family_mismatch(family: Family, saved: FamilyRecord) -> str | None:
    """How `family` differs from the saved one, if it does. Its class may have been renamed."""
    given = encode_family(family)
    for key in ("support", "params", "linear_params"):
        if given[key] != saved[key]:
            return f"it has {key} {given[key]}, and the file has {saved[key]}"
    if len(given["signature"]) != len(saved["signature"]) or not np.allclose(
        given["signature"], saved["signature"], _TOLERANCE, _TOLERANCE, equal_nan=True
    ):
        return "its log_prob or mean gives other values"
    return None
