"""A canonical order of rows, so that seeded random draws select the same patients.

The order depends on the ranks of numbers and on which rows share a level. It does not depend on
the order of the table, on units or on the names of levels and clusters.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, as_categories
from cardioprob.design.formula import Formula


def find_canonical_order(cohort: Cohort, formula: Formula) -> np.ndarray:
    """Row indices sorted by a hash of the formula's variables, the weights and the clusters."""
    key, groupings = np.zeros(len(cohort), np.uint64), []
    for name in dict.fromkeys(formula.variables):
        column = cohort.columns[name]
        if isinstance(column, Categories) or name in formula.declared_categorical:
            groupings.append(as_categories(column).codes)
            continue
        values, ranks = np.unique(column, return_inverse=True)
        if len(values) > 2:
            key = _combine_hashes(key, ranks)
        else:
            groupings.append(ranks)  # 0/1 is coded arbitrarily, as text is.
    if cohort.weights is not None:
        key = _combine_hashes(key, cohort.weights)
    if cohort.clusters is not None:
        groupings.append(cohort.clusters)
    # Two passes of colour refinement: a level is identified by its rows, and a row by its levels.
    for codes in (*groupings, *groupings):
        key = _combine_hashes(key, _hash_levels(key, codes)[codes])
    # Levels that are still indistinguishable are interchangeable, so their codes may order them.
    for codes in groupings:
        ranks = np.argsort(np.argsort(_hash_levels(key, codes), kind="stable"))
        key = _combine_hashes(key, ranks[codes])
    return np.argsort(key, kind="stable")


def sort_cohort(cohort: Cohort, formula: Formula) -> Cohort:
    """The cohort in canonical order, with its record of dropped rows."""
    ordered = cohort.take(find_canonical_order(cohort, formula))
    return replace(
        ordered,
        source=cohort.source,
        incomplete=cohort.incomplete,
        missing=cohort.missing,
        notes=cohort.notes,
        stated_missing=cohort.stated_missing,
    )


def number_clusters(clusters: np.ndarray) -> np.ndarray:
    """Each row's cluster as 0, 1, … in order of first appearance, whatever its name."""
    return pd.factorize(clusters)[0]


def rank_levels_by_frequency(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The codes of positive weight, most frequent first; ties in order of first appearance."""
    present, first_rows = np.unique(codes[weights > 0], return_index=True)
    return present[np.lexsort((first_rows, -np.bincount(codes, weights)[present]))]


def order_levels_by_frequency(cohort: Cohort, formula: Formula) -> Cohort:
    """Make the most frequent level of each unordered categorical input its reference level."""
    for name in formula.inputs:
        if isinstance(cohort.columns[name], Categories) or name in formula.declared_categorical:
            column = as_categories(cohort.columns[name])
            if column.ordered:
                continue
            ranked = rank_levels_by_frequency(column.codes, cohort.counts)
            new_codes = np.empty(len(column.levels), int)
            new_codes[ranked] = np.arange(len(ranked))
            levels = tuple(column.levels[code] for code in ranked)
            cohort = cohort.changed(name, Categories(new_codes[column.codes], levels))
    return cohort


def _combine_hashes(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(key * np.uint64(1_000_003) + values.astype(np.uint64) + np.uint64(1))


def _hash_levels(key: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each level, a hash of the multiset of its rows' keys."""
    totals = np.zeros(codes.max(initial=0) + 1, np.uint64)
    np.add.at(totals, codes, _combine_hashes(key, np.zeros_like(key)))
    return totals
