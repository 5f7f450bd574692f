"""The SYNTAX formula's seven factors, from columns whose names carry their units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cardioprob.data.cleaning.columns import clean_column
from cardioprob.data.cleaning.rules import ColumnUse
from cardioprob.data.cleaning.summaries.detection import refuse_summary_rows
from cardioprob.data.cohort import Cohort, Data
from cardioprob.data.files.loading import load_table
from cardioprob.data.syntax_paper import FACTORS
from cardioprob.errors import DataError


class _Other(NamedTuple):
    """Another way to give a factor."""

    columns: tuple[str, ...]
    convert: Callable[..., np.ndarray]


_OTHERS = {
    "map": _Other(("sbp", "dbp"), lambda sbp, dbp: (sbp + 2 * dbp) / 3),
    "bsa": _Other(("height_cm", "weight_kg"), lambda cm, kg: np.sqrt(np.abs(cm * kg) / 3600)),
    "glucose_mg_dl": _Other(("glucose_mmol_l",), lambda value: value * 18.016),
    "ldl_mg_dl": _Other(("ldl_mmol_l",), lambda value: value * 38.67),
    "troponin_ng_ml": _Other(("troponin_ng_l",), lambda value: value / 1000),
    "crp_mg_dl": _Other(("crp_mg_l",), lambda value: value / 10),
}
COLUMNS = [*FACTORS, *(column for other in _OTHERS.values() for column in other.columns)]


def read_factors(patients: Data) -> tuple[Cohort, dict[str, np.ndarray]]:
    """The factors in the paper's units for every row, and the rows that each fault rules out.

    Where a factor is given both ways, the paper's own comes first and the other fills its gaps.
    """
    table, factors = load_table(patients, COLUMNS), {}
    if table.origin:
        refuse_summary_rows(table, [])
    given = {
        name: np.asarray(
            clean_column(table, position, name, ColumnUse(is_number=True)).values, float
        )
        for name, position in table.find_columns(COLUMNS).items()
    }
    faults = {f"{name} is negative": values < 0 for name, values in given.items()}
    faults |= {
        f"{name} is 0": values == 0
        for name, values in given.items()
        if not name.startswith(("troponin", "crp"))
    }
    if {"sbp", "dbp"} <= set(given):
        faults["sbp is below dbp"] = given["sbp"] < given["dbp"]
    for name in FACTORS:
        factors[name] = _factor(name, given, faults)
        faults[f"{name} is missing"] = np.isnan(factors[name])
    return Cohort(dict(factors), table.frame.index), {
        cause: rows for cause, rows in faults.items() if rows.any()
    }


def _factor(name: str, given: dict[str, np.ndarray], faults: dict[str, np.ndarray]) -> np.ndarray:
    other = _OTHERS.get(name)
    if other is None or not set(other.columns) <= set(given):
        if name not in given:
            alternative = f", or {' and '.join(map(repr, other.columns))}" if other else ""
            raise DataError(
                f"The SYNTAX formula needs the column {name!r}{alternative}. Units are never "
                "guessed."
            )
        return given[name]
    converted = other.convert(*(given[column] for column in other.columns))
    if name not in given:
        return converted
    # A measured pressure or another formula for the area may differ more than a change of units.
    allowed = (0.05 if len(other.columns) == 1 else 0.15) * given[name] + 0.005
    faults[f"{name} and {', '.join(other.columns)} disagree"] = (
        np.abs(converted - given[name]) > allowed
    )
    return np.where(np.isnan(given[name]), converted, given[name])
