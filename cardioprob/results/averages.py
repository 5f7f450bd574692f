"""Averages of a quantity over patients, with a variable set to a value or differentiated."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, Column
from cardioprob.design.differentiation import Differentiator
from cardioprob.design.matrix import iterate_chunks
from cardioprob.design.outcome import Level
from cardioprob.design.spec import DesignSpec
from cardioprob.inference import derivatives, devices
from cardioprob.inference.derivatives import Tangent
from cardioprob.inference.divergence import SATURATED, Divergence, NonlinearDivergence
from cardioprob.inference.predictors import compute_host_predictors
from cardioprob.likelihoods import Family
from cardioprob.results.quantity import Quantity

_THETAS_PER_BATCH = 32
_SATURATED_SLOPE = 1e-7
_INFINITE = 1e50  # an average above this is a likelihood's cap on an infinite mean


class Setting(NamedTuple):
    """Every patient with `variable` set to `value`, or the derivative in it, if `is_derivative`.

    The derivative at 0 is one-sided if `is_non_negative`. With no `variable`, rows are unchanged.
    """

    variable: str | None = None
    value: Level = 0.0
    is_derivative: bool = False
    is_non_negative: bool = False


class Average(NamedTuple):
    """Means over patients: `values` by theta and quantity, and their `gradients` in theta.

    `design` is the mean design row, or its derivative. `saturated_fraction` is that of the
    patients whose quantity does not respond to their linear predictors, at the first theta.
    """

    values: np.ndarray
    gradients: np.ndarray
    design: np.ndarray
    saturated_fraction: float


class _Limit(NamedTuple):
    """At a separated fit: which predictors are `finite`, and what saturates the others."""

    finite: np.ndarray
    eta_shift: np.ndarray
    scalar_shift: np.ndarray


class _Design(NamedTuple):
    """A design under one setting, as three blocks of columns that are never joined.

    Rows of `x` stand for the `shared` columns. `block` has the `changed` columns by row, and
    `constant` has a value for the columns that no longer differ between rows. For a derivative,
    `x` is the whole design and `block` is the derivative of the changed columns.
    """

    x: np.ndarray
    shared: np.ndarray
    block: np.ndarray
    changed: np.ndarray
    constant: np.ndarray
    offsets: np.ndarray
    offset_tangent: np.ndarray | None = None
    limit: _Limit | None = None


def compute_averages(
    spec: DesignSpec,
    quantity: Quantity,
    cohort: Cohort,
    thetas: Mapping[Setting, np.ndarray],
    *,
    gradients: bool,
) -> dict[Setting, Average]:
    """The average under each setting at its own thetas, in one pass over a conformed cohort."""
    by_variable, patient_count = defaultdict(list), cohort.patient_count
    for setting in thetas:
        by_variable[setting.variable].append(setting)
    sum_rows, divergence = _sum_with_gradients if gradients else _sum_values, spec.divergence
    ranker = None
    # A non-linear limit is evaluated at its surrogate; gradients along flat directions reveal it.
    if divergence is not None and not isinstance(divergence, NonlinearDivergence):
        ranker, span = _LimitRanker(spec.family, divergence), divergence.span
        thetas = {setting: draws - draws @ span @ span.T for setting, draws in thetas.items()}

    def sum_design(design: _Design, draws: np.ndarray, weights: np.ndarray) -> Average:
        if ranker is None:
            return sum_rows(spec, quantity, design, draws, weights)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = [
                sum_rows(spec, quantity, design._replace(limit=limit), draws, weights)
                for limit in ranker.find_limits(design)
            ]
        values = np.where(sums[0].values > _INFINITE, np.inf, sums[0].values)
        is_determined = np.isclose(sums[0].values, sums[-1].values, rtol=1e-12, atol=0)
        return sums[0]._replace(values=np.where(is_determined, values, np.nan))

    def sum_chunk(chunk: Cohort) -> dict[Setting, Average]:
        x, weights = spec.build_matrix(chunk), chunk.counts / patient_count
        return {
            setting: sum_design(design, thetas[setting], weights)
            for settings in by_variable.values()
            for setting, design in zip(
                settings, _build_designs(spec, chunk, x, settings), strict=True
            )
        }

    draw_count = 1 if gradients else max(map(len, thetas.values()), default=1)
    chunks = [chunk for _, chunk in iterate_chunks(cohort, derivatives.get_tile_rows(draw_count))]
    sums = devices.map_threads(sum_chunk, chunks, worthwhile=len(chunks) > 3 or not gradients)
    return {
        setting: Average._make(map(sum, zip(*(part[setting] for part in sums), strict=True)))
        for setting in thetas
    }


class _LimitRanker:
    """Finds the predictors that diverge, in the few coordinates that a divergence involves."""

    def __init__(self, family: Family, divergence: Divergence) -> None:
        vectors = np.column_stack([divergence.direction, divergence.span]).T
        coefficients, scalars = family.split_theta(vectors)
        self.basis = np.linalg.qr(coefficients[1:].reshape(-1, coefficients.shape[-1]).T)[0].T
        reduced = np.hstack([(coefficients @ self.basis.T).reshape(len(vectors), -1), scalars])
        self.family = family
        self.divergence = replace(divergence, direction=reduced[0], span=reduced[1:].T)

    def find_limits(self, design: _Design) -> list[_Limit]:
        """The limit of a design; or two, with its undetermined predictors at either infinity."""
        blocks = [(design.shared, design.x)]
        if design.offset_tangent is None:
            blocks.append((design.changed, design.block))
        x = (self.basis @ design.constant)[:, None]
        for columns, rows in blocks:
            involved = np.abs(self.basis[:, columns]).max(axis=0, initial=0) > 1e-12
            is_constant = not np.ptp(rows[involved], axis=1).any()
            x = x + self.basis[:, columns[involved]] @ rows[involved, : 1 if is_constant else None]
        ranks, scalar_ranks, finite, undetermined = self.divergence.rank_predictors(self.family, x)
        max_rank = np.abs(scalar_ranks).max(initial=0) + 1
        scale = SATURATED[: self.family.predictor_count, None]
        return [
            _Limit(
                finite, np.where(undetermined, fill_rank, ranks) * scale, scalar_ranks * scale[0]
            )
            for fill_rank in ((-max_rank, max_rank) if undetermined.any() else (0,))
        ]


def _build_designs(
    spec: DesignSpec, cohort: Cohort, x: np.ndarray, settings: list[Setting]
) -> Iterator[_Design]:
    """The design under each of one variable's settings."""
    name, columns = settings[0].variable, np.arange(len(x))
    if name is None:
        yield _Design(
            x, columns, x[:0], columns[:0], np.zeros(len(x)), spec.compute_offsets(cohort)
        )
        return
    changed = spec.design.find_columns_of(name)
    if settings[0].is_derivative:
        differentiator = Differentiator(spec, cohort, name, settings[0].is_non_negative)
        block, offsets = differentiator.differentiate_columns(changed), spec.compute_offsets(cohort)
        tangent = differentiator.differentiate_offsets()
        yield _Design(x, columns, block, np.array(changed), np.zeros(len(x)), offsets, tangent)
        return
    factors, components = spec.design.formula.factors, spec.design.encoding.components
    exclusive = [
        column
        for column in changed
        if all(
            factors[component.factor].node.variables == [name] for component in components[column]
        )
    ]
    mixed, shared = np.setdiff1d(changed, exclusive).astype(int), np.delete(columns, changed)
    levels = _build_column(cohort.columns[name], [setting.value for setting in settings])
    constants = np.zeros((len(x), len(settings)))
    spec.fill_columns(constants, Cohort({name: levels}, pd.RangeIndex(len(settings))), exclusive)
    shared_x, buffer = x[shared], np.empty_like(x)
    for index, constant in enumerate(constants.T):
        counterfactual = cohort.changed(name, levels[np.full(len(cohort), index)])
        spec.fill_columns(buffer, counterfactual, mixed)
        offsets = spec.compute_offsets(counterfactual)
        yield _Design(shared_x, shared, buffer[mixed], mixed, constant, offsets)


def _build_column(template: Column, values: list[Level]) -> Column:
    if not isinstance(template, Categories):
        return np.array(values, dtype=float)
    codes = {level: code for code, level in enumerate(template.levels)}
    return Categories(np.array([codes[value] for value in values]), template.levels)


def _compute_predictors(
    family: Family, design: _Design, thetas: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Linear predictors by theta, predictor and row; the scalars; and a derivative's tangents."""
    (coefficients, scalars), tangent = family.split_theta(thetas), None
    eta = compute_host_predictors(coefficients[..., design.shared], design.x)
    eta += (coefficients @ design.constant)[..., None]
    if design.offset_tangent is not None:
        tangent = compute_host_predictors(coefficients[..., design.changed], design.block)
    elif len(design.changed):
        eta += compute_host_predictors(coefficients[..., design.changed], design.block)
    if (limit := design.limit) is None:
        return eta, scalars, tangent
    tangent = None if tangent is None else tangent * limit.finite
    return eta * limit.finite + limit.eta_shift, scalars + limit.scalar_shift, tangent


def _convert_units(
    spec: DesignSpec, quantity: Quantity, sums: np.ndarray, constant_weight: float
) -> np.ndarray:
    """From the family's means or probabilities, on the last axis, to the quantity's.

    `constant_weight` multiplies the additive constant, and is 0 for a derivative.
    """
    if quantity.values is None:
        return sums * spec.outcome.scale + spec.outcome.centre * constant_weight
    mixed = sums if quantity.mix is None else sums @ quantity.mix.T
    return mixed + quantity.constant * constant_weight


def _get_values(quantity: Quantity) -> np.ndarray | None:
    return None if quantity.values is None else quantity.values.astype(float)


def _build_tangent(design: _Design, eta_tangent: np.ndarray | None) -> Tangent | None:
    if eta_tangent is None or design.offset_tangent is None:
        return None
    return Tangent(eta_tangent, design.offset_tangent)


def _sum_values(
    spec: DesignSpec, quantity: Quantity, design: _Design, thetas: np.ndarray, weights: np.ndarray
) -> Average:
    eta, scalars, eta_tangent = _compute_predictors(spec.family, design, thetas)
    tangent = _build_tangent(design, eta_tangent)
    sums = derivatives.sum_quantity(
        spec.family, _get_values(quantity), eta, design.offsets, scalars, tangent, weights
    )
    constant_weight = weights.sum() if tangent is None else 0.0
    values = _convert_units(spec, quantity, sums, constant_weight)
    return Average(values, np.zeros(0), np.zeros(0), 0.0)


def _sum_with_gradients(
    spec: DesignSpec, quantity: Quantity, design: _Design, thetas: np.ndarray, weights: np.ndarray
) -> Average:
    family, is_derivative = spec.family, design.offset_tangent is not None
    values: list[np.ndarray] = []
    count, gradients, saturated = family.predictor_count, [], 0.0
    for start in range(0, len(thetas), _THETAS_PER_BATCH):
        batch = thetas[start : start + _THETAS_PER_BATCH]
        eta, scalars, eta_tangent = _compute_predictors(family, design, batch)
        for index in range(len(eta)):
            tangent = _build_tangent(design, None if eta_tangent is None else eta_tangent[index])
            rows = derivatives.differentiate_quantity(
                family, _get_values(quantity), eta[index], design.offsets, scalars[index], tangent
            )
            by_tangent, by_eta = rows[1 : 1 + count], rows[1 + count : 1 + 2 * count]
            by_block = by_tangent if is_derivative else by_eta
            if not values:
                saturated = weights @ (np.abs(by_block).max(axis=(0, 1)) < _SATURATED_SLOPE)
            sums = rows @ weights
            by_column = sums[1 + count : 1 + 2 * count, :, None] * design.constant
            by_column[..., design.shared] = (by_eta * weights) @ design.x.T
            if len(design.changed):
                by_column[..., design.changed] += (by_block * weights) @ design.block.T
            switches = np.zeros((family.switch_count, sums.shape[1]))
            values.append(sums[0])
            gradients.append(np.vstack([*by_column.mT, sums[1 + 2 * count :], switches]))
    mean_design = design.constant * weights.sum()
    mean_design[design.shared] = 0 if is_derivative else design.x @ weights
    mean_design[design.changed] = design.block @ weights
    return Average(
        _convert_units(spec, quantity, np.array(values), 0.0 if is_derivative else weights.sum()),
        _convert_units(spec, quantity, np.array(gradients), 0.0).mT,
        mean_design,
        float(saturated),
    )
