"""Matching the rows of a contrast's two tables, where they describe the same patients."""

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories
from cardioprob.errors import DataError


def pair_cohorts(first: Cohort, second: Cohort) -> tuple[Cohort, Cohort]:
    """If two tables describe the same patients, each without the rows incomplete in the other."""
    if first.source is None or second.source is None:
        return first, second
    if first.incomplete is None and second.incomplete is None:
        return first, second
    if (order := _match_labels(first.source, second.source)) is None:
        return first, second
    is_complete = np.ones(len(order), bool)
    # For each table, every patient's position among the rows that were read, or NaN.
    positions = np.empty((2, len(order)))
    orders = np.arange(len(order)), order
    for row, cohort, indices in zip(positions, (first, second), orders, strict=True):
        row[:] = cohort.restore(np.arange(len(cohort), dtype=float))[0][indices]
        if cohort.incomplete is not None:
            is_complete &= ~cohort.incomplete[indices]

    def select_patients(mask: np.ndarray) -> tuple[Cohort, Cohort]:
        kept = [row[mask & ~np.isnan(row)].astype(int) for row in positions]
        return first.take(kept[0]), second.take(kept[1])

    has_labels = not first.source.equals(pd.RangeIndex(len(order)))
    is_in_both = np.isfinite(positions[0]) & np.isfinite(positions[1])
    if has_labels or _share_patients(*select_patients(is_in_both)):
        return select_patients(is_complete)
    if np.array_equal(*np.isnan(positions)):
        return first, second
    raise DataError(
        "The two tables have the same default index but no predictor in common, and different rows "
        "of them have missing values. Drop the incomplete rows first: from both tables if they "
        "describe the same patients, or from each separately if they are two groups."
    )


def _match_labels(first: pd.Index, second: pd.Index) -> np.ndarray | None:
    """The position in `second` of each label of `first`; None unless they match one to one."""
    if first.equals(second):
        return np.arange(len(first))
    if len(first) != len(second) or not (first.is_unique and second.is_unique):
        return None
    order = second.get_indexer(first)
    return None if (order < 0).any() else order


def _share_patients(first: Cohort, second: Cohort) -> bool:
    """Whether tables with a default index can be versions of one, and not two groups of one size.

    They may be two groups if several columns vary in both and none of those is the same.
    """
    is_same = []
    for name in first.columns:
        columns = first.columns[name], second.columns[name]
        arrays = [column.codes if isinstance(column, Categories) else column for column in columns]
        if all(np.any(array != array[:1]) for array in arrays):
            is_same.append(np.array_equal(arrays[0], arrays[1]))
    return len(is_same) < 2 or any(is_same)
