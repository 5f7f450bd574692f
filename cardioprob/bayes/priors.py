"""Default priors, as transformations of standard normal coordinates."""

from dataclasses import dataclass, field
from itertools import product
from typing import Protocol

import jax
import numpy as np

from cardioprob.bayes.warps import Warps
from cardioprob.design.encoding import Component
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.estimation.problem import Problem
from cardioprob.likelihoods import REAL


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Prior:
    """Theta is ``origin + basis @ u``, with u standard normal, mapped by each of the `warps`.

    Coordinates marked in `shared` are jointly Student's t, which is a normal prior with one unknown
    scale, integrated out. If the posterior `is_non_gaussian`, it gets a multi-start search for
    modes and a long warm-up.
    """

    origin: np.ndarray
    basis: np.ndarray
    shared: np.ndarray
    warps: Warps = field(default=(), metadata={"static": True})
    is_non_gaussian: bool = field(default=False, metadata={"static": True})


class BayesianModel(Protocol):
    """What the sampler needs of a model, as `cardioprob.models.model.Model` documents it."""

    def build_transform(self, spec: DesignSpec) -> ParameterTransform: ...

    def build_prior(self, problem: Problem) -> Prior: ...


def build_normal_prior(
    basis: np.ndarray,
    origin: np.ndarray,
    sd: np.ndarray,
    *,
    warps: Warps = (),
    is_non_gaussian: bool = False,
) -> Prior:
    """Normals along the columns of `basis`. `sd` is a vector, or a covariance's Cholesky factor."""
    scaled_basis = basis * sd if sd.ndim == 1 else basis @ sd
    return Prior(origin, scaled_basis, np.zeros(len(sd)), warps, is_non_gaussian)


def build_default_prior(problem: Problem, null_theta: np.ndarray, eta_unit: float = 1.0) -> Prior:
    """Normal priors for any family, centred on a fit with no slopes.

    `eta_unit` is the scale of the first linear predictor.
    """
    spec, start = problem.spec, 0
    indices = [k * len(spec.names) + column for k, part in enumerate(spec.parts) for column in part]
    indices += range(spec.coefficient_count, spec.size)
    factor = np.zeros((len(indices), len(indices)))
    for part, columns in enumerate(spec.parts):
        block, start = slice(start, start + len(columns)), start + len(columns)
        factor[block, block] = compute_coefficient_factor(problem, 5.0, 2.5, 5.0, part)
    factor[: len(spec.parts[0])] *= eta_unit
    for index, interval in enumerate(spec.family.params.values(), start):
        magnitude = abs(null_theta[indices[index]])
        factor[index, index] = 2.5 * max(magnitude, 1) if interval == REAL else 2.0
    return build_normal_prior(np.eye(spec.size)[:, indices], null_theta, factor)


def _compute_coefficient_sds(
    problem: Problem, intercept_sd: float, per_sd: float, per_step: float
) -> np.ndarray:
    """Prior standard deviations of the standardised coefficients, by design column.

    A binary column is scaled by its range. By its standard deviation, a rare level would get
    an uninformative prior.
    """
    ranges, is_binary = problem.extent
    sd = np.where(is_binary, per_step / np.where(ranges > 0, ranges, 1), per_sd)
    return np.where(ranges > 0, sd, intercept_sd)


def compute_coefficient_factor(
    problem: Problem, intercept_sd: float, per_sd: float, per_step: float, part: int = 0
) -> np.ndarray:
    """The Cholesky factor of the prior covariance of one part's standardised coefficients.

    A factor's levels get exchangeable effects, and an interaction is a product of centred
    predictors. So the prior depends on no reference level, contrast or origin of a scale.
    """
    spec, columns = problem.spec, np.array(problem.spec.parts[part])
    variances = _compute_coefficient_sds(problem, intercept_sd, per_sd, per_step)[columns] ** 2
    covariance = np.zeros((len(columns), len(columns)))
    terms: dict[tuple[int, ...], list[int]] = {}
    for index, column in enumerate(columns):
        components = spec.design.encoding.components[column]
        if len(components) > 1 or any(component.table is not None for component in components):
            terms.setdefault(tuple(component.factor for component in components), []).append(index)
    # A single indicator needs no centring.
    terms = {key: term for key, term in terms.items() if len(key) > 1 or len(term) > 1}
    if terms:
        x = problem.read_rows()[0][columns]
        row_scale = 1 / np.abs(x).max(axis=0, initial=1)  # bounds the leverage of outliers
        x *= row_scale
        projector = np.linalg.pinv(x)
    for term in terms.values():
        if (expanded := _expand_term(problem, columns[term], per_sd, per_step)) is None:
            continue
        expanded *= row_scale
        loadings = expanded @ projector
        if np.abs(loadings @ x - expanded).max() > 1e-6 * np.abs(expanded).max():
            continue  # the formula lacks a lower-order term, so the origin is part of the model
        if spec.centre.any():
            loadings[:, 0] = 0  # the intercept's prior stays at the average patient
        loadings[np.abs(loadings) < 1e-10 * np.abs(loadings).max()] = 0
        covariance += loadings.T @ loadings
        variances[term] = 0
    return np.linalg.cholesky(covariance + np.diag(variances))


def _expand_term(
    problem: Problem, columns: np.ndarray, per_sd: float, per_step: float
) -> np.ndarray | None:
    """A term's centred columns, with one for every level, scaled for standard normal effects.

    None if a factor has a column for each level already.
    """
    design, cohort = problem.spec.design, problem.cohort
    factor_columns, sd = [], per_step
    for components in zip(*(design.encoding.components[column] for column in columns), strict=True):
        distinct = list({component.name: component for component in components}.values())
        if (table := distinct[0].table) is None:
            numeric = [_standardise_component(problem, component) for component in distinct]
            factor_columns.append([values for values, _ in numeric])
            sd = sd if all(is_binary for _, is_binary in numeric) else per_sd
            continue
        if len(distinct) == len(table):
            return None
        codes = design.compute_component(
            distinct[0]._replace(table=np.arange(len(table))), cohort, {}
        )
        indicators = (codes == level for level in range(len(table)))
        # The difference between two levels then has unit variance.
        factor_columns.append(
            [(values - problem.compute_mean(values)) / np.sqrt(2) for values in indicators]
        )
    return sd * np.array([np.prod(parts, axis=0) for parts in product(*factor_columns)])


def _standardise_component(problem: Problem, component: Component) -> tuple[np.ndarray, bool]:
    """A numeric predictor, centred and divided by its SD or range, and whether it is binary."""
    spec = problem.spec
    values = spec.design.compute_component(component, problem.cohort, {}).astype(float)
    if ((values == values.min()) | (values == values.max())).all():
        return (values - problem.compute_mean(values)) / (np.ptp(values) or 1), True
    if component.name in spec.names and spec.centre.any():
        column = spec.names.index(component.name)
        return (values - spec.centre[column]) / spec.scale[column], False
    values -= problem.compute_mean(values)
    return values / np.sqrt(problem.compute_mean(values**2)), False
