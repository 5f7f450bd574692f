"""Dividing patients into a training group and a hold-out group."""

from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from cardioprob.data.cohort import Cohort, Data, read_cohort, require_patients
from cardioprob.data.columns import Categories, as_categories
from cardioprob.design.evaluation import evaluate_node
from cardioprob.design.formula import Formula
from cardioprob.design.matrix import Design
from cardioprob.design.row_order import order_levels_by_frequency, sort_cohort
from cardioprob.errors import DataError
from cardioprob.validation.reduction import replace_absent_levels


class Split(NamedTuple):
    """Both groups in canonical order, and the number of incomplete rows."""

    training: Cohort
    holdout: Cohort
    dropped_count: int


def split_cohort(formula: Formula, data: Data, holdout: "float | str | Data", seed: int) -> Split:
    """Split by a fraction, a 0/1 column or a second table. Each reference level is the mode."""
    holdout_columns = [holdout] if isinstance(holdout, str) else []
    cohort = read_cohort(data, [*formula.variables, *holdout_columns])
    require_patients(cohort)
    dropped_count = len(cohort.dropped)
    if isinstance(holdout, str | float | Real):
        cohort = sort_cohort(cohort, formula)
        is_held_out = _select_holdout(cohort, formula, holdout, seed)
        training = replace(cohort.take(~is_held_out), notes=cohort.notes)
        held_out = cohort.take(is_held_out)
    else:
        training, held_out = cohort, read_cohort(holdout, formula.variables)
        require_patients(held_out)
        dropped_count += len(held_out.dropped)
    training = order_levels_by_frequency(sort_cohort(training, formula), formula)
    return Split(training, sort_cohort(held_out, formula), dropped_count)


def conform_holdout(design: Design, split: Split) -> tuple[Cohort, list[str]]:
    """The hold-out group with no level that the training group lacks, and a note if it had one."""
    try:
        design.build_matrix(design.conform_cohort(split.holdout))
    except DataError:
        held_out = replace_absent_levels(split.holdout, split.training, design.formula)
        original = split.holdout.columns
        changed = {
            name: as_categories(column).values() != as_categories(original[name]).values()
            for name, column in held_out.columns.items()
            if column is not original[name]
        }
        count = np.any(list(changed.values()), axis=0).sum()
        # If most rows have an unknown level, the hold-out group is coded differently.
        if not 0 < count <= len(held_out) / 2:
            raise
        return held_out, [
            f"Hold-out patients with a level of {', '.join(changed)} that the training group "
            f"lacks: {count}. They are predicted at its most frequent level."
        ]
    return split.holdout, []


def _select_holdout(
    cohort: Cohort, formula: Formula, holdout: float | str | Real, seed: int
) -> np.ndarray:
    if isinstance(holdout, str):
        column = cohort.columns[holdout]
        if isinstance(column, Categories) or not np.isin(column, (0, 1)).all():
            raise DataError(f"The hold-out column {holdout!r} must be 0/1 or True/False.")
        is_held_out = column == 1
    else:
        keys = np.random.default_rng(seed).random(len(cohort)) + _find_rare_rows(cohort, formula)
        is_held_out = np.argsort(np.argsort(keys)) < np.round(float(holdout) * len(cohort))
    if min(is_held_out.sum(), (~is_held_out).sum()) < 2:
        raise DataError(f"holdout={holdout!r} must leave at least two patients in each group.")
    return is_held_out


def _find_rare_rows(cohort: Cohort, formula: Formula) -> np.ndarray:
    """Rows whose level is so rare that its products could not be estimated without them."""
    is_rare = np.zeros(len(cohort), bool)
    for factor in formula.factors:
        value = evaluate_node(factor.node, cohort, {}, centred=True)
        if isinstance(value, dict):
            continue
        codes = as_categories(value).codes
        counts = np.bincount(codes)
        if isinstance(value, Categories) or len(counts) == 2:
            is_rare |= counts[codes] < 2 * len(formula.factors)
    return is_rare
