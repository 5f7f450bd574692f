"""Patients' characteristics by group, as a paper's first table has them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, as_categories

_NO_VALUE = "–"


def format_mean_and_sd(values: np.ndarray, weights: np.ndarray) -> str:
    """Such as "64.9 ± 6.7", to two significant digits of the standard deviation."""
    patient_count = weights.sum()
    if patient_count <= 1:
        return _NO_VALUE
    mean = values @ weights / patient_count
    sd = np.sqrt(weights @ (values - mean) ** 2 / (patient_count - 1))
    decimals = max(0, 1 - int(np.floor(np.log10(sd)))) if sd > 1e-12 * abs(mean) else 1
    return f"{mean:.{decimals}f} ± {sd:.{decimals}f}"


def _format_count_and_percentage(mask: np.ndarray, weights: np.ndarray) -> str:
    count, patient_count = weights @ mask, weights.sum()
    return f"{count:,.0f} ({count / patient_count:.1%})" if patient_count else _NO_VALUE


def tabulate_characteristics(
    cohort: Cohort, names: list[str], categorical: frozenset[str], groups: Mapping[int, np.ndarray]
) -> pd.DataFrame:
    """Mean ± SD, or patients (%), for each group's weights, and the rows missing each column."""

    def format_counts(mask: np.ndarray) -> list[str]:
        return [_format_count_and_percentage(mask, weights) for weights in groups.values()]

    group_sizes = [f"{weights.sum():,.0f}" for weights in groups.values()]
    rows = {"patients": [*group_sizes, len(cohort.dropped)]}
    for name in names:
        column, missing_count = cohort.columns[name], cohort.missing.get(name, 0)
        if isinstance(column, Categories) or name in categorical:
            coded = as_categories(column)
            for level in coded.present():
                has_level = coded.codes == coded.levels.index(level)
                rows[f"{name}: {level}"] = [*format_counts(has_level), missing_count]
        elif np.isin(column, (0, 1)).all():
            rows[name] = [*format_counts(column == 1), missing_count]
        else:
            values = column.astype(float)
            cells = [format_mean_and_sd(values, weights) for weights in groups.values()]
            rows[name] = [*cells, missing_count]
    return pd.DataFrame(list(rows.values()), list(rows), pd.Index([*groups, "missing"]))
