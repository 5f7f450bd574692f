"""Fitting a resample that lacks a level, or in which a column is constant or aliased."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, as_categories
from cardioprob.design.encoding import Encoding
from cardioprob.design.evaluation import evaluate_node
from cardioprob.design.expressions import Factor
from cardioprob.design.formula import Formula, Part, format_formula, parse_formula
from cardioprob.design.matrix import Design, learn_design
from cardioprob.design.row_order import order_levels_by_frequency, rank_levels_by_frequency
from cardioprob.errors import DataError
from cardioprob.estimation.assembly import build_problem
from cardioprob.estimation.problem import Problem
from cardioprob.models.model import Model

_ALIAS_TOLERANCE = 1e-5  # A column whose residual has a smaller relative norm is dropped.


@dataclass(frozen=True, eq=False)
class ReducedDesign(Design):
    """A design with only some columns: `kept` lists those of each part."""

    kept: tuple[tuple[int, ...], ...]

    @cached_property
    def encoding(self) -> Encoding:
        full = Design(
            self.formula, self.levels, self.factor_codings, self.state, self.ranges
        ).encoding
        columns = sorted({column for part in self.kept for column in part})
        return Encoding(
            tuple(full.names[column] for column in columns),
            tuple(full.components[column] for column in columns),
            tuple(tuple(map(columns.index, part)) for part in self.kept),
        )


def build_reduced_problem[M: Model](
    model: M, cohort: Cohort, *, tight: bool = False
) -> tuple[M, Problem]:
    """The model and its problem, without the columns that these rows cannot estimate."""
    try:
        return model, build_problem(model, cohort, tight=tight)
    except DataError:
        model = drop_constant_factors(model, cohort)
    if model.design_options.full_rank:
        # The fit is invariant to the coding, but the choice among aliased columns is not.
        cohort = order_levels_by_frequency(cohort, model.parsed)
    design, cohort = learn_design(model.parsed, cohort, model.design_options.ranges)
    x = design.build_matrix(cohort)
    kept = tuple(
        _select_columns(x, columns, part.intercept, model.design_options.full_rank)
        for part, columns in zip(design.formula.parts, design.encoding.parts, strict=True)
    )
    design = ReducedDesign(
        design.formula, design.levels, design.factor_codings, design.state, design.ranges, kept
    )
    return model, build_problem(model, cohort, tight=tight, design=design)


def drop_constant_factors[M: Model](model: M, cohort: Cohort) -> M:
    """The model without the factors that have one value in `cohort`."""
    formula = parse_formula(model.formula)
    values = {factor: _find_constant_value(factor, cohort) for factor in formula.factors}
    if all(value is None for value in values.values()):
        return model

    def reduce_part(part: Part) -> Part:
        nonzero = (term for term in part.terms if all(values[factor] != 0 for factor in term))
        terms = (tuple(factor for factor in term if values[factor] is None) for term in nonzero)
        return replace(part, terms=tuple(dict.fromkeys(terms)))

    return replace_formula(model, format_formula(formula.outcome, *map(reduce_part, formula.parts)))


def replace_formula[M: Model](model: M, formula: str) -> M:
    """The model with another formula, and with the stated ranges that still apply."""
    parsed = parse_formula(formula)
    names = {factor.text for factor in (parsed.outcome, *parsed.factors)}
    ranges = {name: bounds for name, bounds in model.design_options.ranges.items() if name in names}
    changes: dict[str, Any] = {"ranges": ranges} if model.design_options.ranges else {}
    return replace(model, formula=formula, **changes)


def replace_absent_levels(cohort: Cohort, training: Cohort, formula: Formula) -> Cohort:
    """Give the rows whose level is absent from `training` its most frequent level instead."""
    for name in formula.inputs:
        column = cohort.columns[name]
        if not (isinstance(column, Categories) or name in formula.declared_categorical):
            continue
        categories, training_column = as_categories(column), as_categories(training.columns[name])
        ranked = rank_levels_by_frequency(training_column.codes, training.counts)
        training_codes = {training_column.levels[code]: code for code in ranked}
        if not training_codes.keys() >= set(categories.present()):
            codes = np.array([training_codes.get(level, ranked[0]) for level in categories.levels])
            recoded = Categories(codes[categories.codes], training_column.levels)
            is_text = isinstance(column, Categories)
            cohort = cohort.changed(name, recoded if is_text else recoded.values().astype(float))
    return cohort


def _find_constant_value(factor: Factor, cohort: Cohort) -> float | None:
    """The factor's one value, with 1 for a single level, or None if it varies."""
    try:
        value = evaluate_node(factor.node, cohort, {}, centred=True)
    except DataError:  # Knots cannot be placed on a constant.
        inputs = (as_categories(cohort.columns[name]) for name in factor.node.variables)
        return 1.0 if all(len(column.present()) == 1 for column in inputs) else None
    if isinstance(value, Categories):
        return 1.0 if len(value.present()) == 1 else None
    columns = np.array(list(value.values()) if isinstance(value, dict) else [value], dtype=float)
    return None if np.ptp(columns, axis=1).any() else float(np.abs(columns).max())


def _select_columns(
    x: np.ndarray, columns: tuple[int, ...], intercept: bool, full_rank: bool
) -> tuple[int, ...]:
    """The columns that vary and, if `full_rank`, lie outside the span of the earlier ones."""
    first_slope = 1 if intercept else 0
    kept, basis = list(columns[:first_slope]), np.empty((0, x.shape[1]))
    for column in columns[first_slope:]:
        values = x[column]
        if intercept:
            values = values - values[0]  # A constant column must become exactly 0.
            values -= values.mean()
        residual = values - (basis @ values) @ basis
        if (norm := np.linalg.norm(residual)) > _ALIAS_TOLERANCE * np.linalg.norm(values):
            kept.append(column)
            if full_rank:
                basis = np.vstack([basis, residual / norm])
    return tuple(kept)
