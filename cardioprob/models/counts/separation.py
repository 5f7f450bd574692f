"""Separation in a count model: flat directions along which only linear predictors diverge."""

import numpy as np

from cardioprob.design.transform import ParameterTransform
from cardioprob.estimation.limits import Supremum, name_limits
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.separation import build_divergence, name_divergent_params
from cardioprob.inference import cones
from cardioprob.inference.optimisation import Maximum

_SATURATED_PREDICTOR = 8.0  # beyond it a predictor barely affects the likelihood


def resolve_count_separation(
    problem: Problem, transform: ParameterTransform, maximum: Maximum, predictors: np.ndarray
) -> Supremum | None:
    """The separation that explains all flat directions, or None if there is none.

    The likelihood is not concave, so the signs are those of `predictors`, by predictor and row,
    at the end point of the search.
    """
    spec, x, predictors = problem.spec, problem.read_rows().x, predictors.ravel()
    coefficient_rows = np.kron(np.eye(spec.family.predictor_count), x.T)
    rows = np.pad(coefficient_rows, ((0, 0), (0, spec.size - spec.coefficient_count)))
    scalar_rows = np.eye(spec.size)[spec.coefficient_count :]
    # A dispersion may be flat too, if the separation leaves no patient to inform it.
    scalar_components = scalar_rows @ maximum.flat_directions * np.sqrt(problem.patient_count)
    _, singular_values, axes = np.linalg.svd(scalar_components)
    flat = maximum.flat_directions @ axes[np.count_nonzero(singular_values > 1e-4) :].T
    flat_norms: np.ndarray = np.linalg.norm(rows @ flat, axis=1)
    free_norms: np.ndarray = np.linalg.norm(rows @ maximum.free_directions, axis=1)
    is_moving = flat_norms > 1e-4 * free_norms
    free_basis = np.linalg.qr(maximum.free_directions)[0]
    span = cones.restrict_subspace(free_basis, np.vstack([rows[~is_moving], scalar_rows]))
    is_saturated = np.abs(predictors) > _SATURATED_PREDICTOR
    rows = (rows * np.sign(predictors)[:, None])[is_moving & is_saturated]
    span = cones.find_cone_span(rows, span)
    limits = name_limits(problem, transform, maximum)
    dispersion_limits = {name: limits[name] for name in spec.family.params if name in limits}
    if not 0 < span.shape[1] == flat.shape[1] or np.inf in dispersion_limits.values():
        return None
    # A fixed parameter may hold a huge surrogate, which rounding error in `span` would propagate.
    span[~maximum.free_directions.any(axis=1)] = 0
    rows = rows[cones.select_moving_rows(rows, span)]
    divergence = build_divergence(problem, rows, span)
    limits = name_divergent_params(transform, rows, divergence) | dispersion_limits
    return Supremum(maximum, divergence, limits)
