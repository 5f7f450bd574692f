"""Whether a likelihood's supremum lies at infinity, and which parameters go there.

Where the predictors are linear, their signs decide it, and not how far the optimiser ran.
"""

import numpy as np
from scipy.special import expit

from cardioprob.design.transform import SLOPE, ParameterTransform
from cardioprob.estimation.limits import Supremum, name_limits, resolve_nonlinear_limit
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import require_converged
from cardioprob.inference import cones
from cardioprob.inference.divergence import Divergence
from cardioprob.inference.optimisation import (
    LOOSE_TOLERANCE,
    Maximum,
    is_curved,
    maximise,
    orthonormalise,
    refine_concave,
)

SURROGATE_MARGIN = 40.0
"""The log odds that a finite theta gives to the outcomes of separated patients, at least."""

_MAX_NAMING_WORK = 2e9  # rows × dimensions² over all the programs that narrow down the terms


def resolve_class_separation(
    problem: Problem, transform: ParameterTransform, found: Maximum
) -> Supremum:
    """Decide whether binary or ordered classes are separated, and finish the maximisation."""
    loss_function = problem.loss_function
    variances = np.sum(
        found.covariance_factor * (loss_function.metric @ found.covariance_factor), axis=0
    )
    if (
        found.converged
        and not found.flat_directions.shape[1]
        and is_curved(1 / variances, LOOSE_TOLERANCE).all()
    ):
        return Supremum(found, None, {})
    rows, multipliers = _build_class_inequalities(problem, found.theta)
    free = np.linalg.qr(transform.basis)[0]
    overlapping = cones.certify_overlap(rows @ free, multipliers)
    span = cones.find_cone_span(
        rows[~overlapping], cones.restrict_subspace(free, rows[overlapping])
    )
    rows = rows[cones.select_moving_rows(rows, span)]
    if not len(rows):
        # The maximum is finite, though float64 may not locate it, as for a cut point in a wide gap.
        found, divergence, limits = resolve_nonlinear_limit(
            problem, transform, refine_concave(loss_function, found)
        )
        return Supremum(found, divergence, dict.fromkeys(limits, np.nan))

    divergence = build_divergence(problem, rows, span)
    finite = found.theta - span @ (found.theta @ span)
    distance = np.max((SURROGATE_MARGIN - rows @ finite) / (rows @ divergence.direction))
    distance += np.abs(problem.spec.compute_offsets(problem.cohort)).max()
    rest = cones.restrict_subspace(free, span.T @ loss_function.metric)
    polished = maximise(loss_function, finite + distance * divergence.direction, rest)
    polished = refine_concave(loss_function, polished)
    found = polished._replace(
        flat_directions=np.hstack([orthonormalise(loss_function, span), polished.flat_directions]),
        free_directions=found.free_directions,
    )
    undetermined = dict.fromkeys(
        name_limits(problem, transform, found._replace(flat_directions=polished.flat_directions)),
        np.nan,
    )
    return Supremum(
        found, divergence, undetermined | name_divergent_params(transform, rows, divergence)
    )


def _build_class_inequalities(problem: Problem, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The linear forms of theta that raise a patient's likelihood, and their derivatives in it.

    A class has one for the cut point above it and one for that below. A binary outcome has a single
    cut point, fixed at 0.
    """
    x, offsets, outcome, weights = problem.read_rows()
    cut_count, index = problem.spec.family.scalar_count, outcome.astype(int)
    cuts = np.concatenate(
        [[-np.inf], problem.spec.family.get_thresholds(theta[len(x) :]), [np.inf]]
    )
    axes = np.eye(len(cuts), cut_count, -1)
    eta = theta[: len(x)] @ x + offsets[0]
    with np.errstate(over="ignore"):
        narrowness = 1 / np.expm1(np.diff(cuts))[index]
    rows, multipliers = [], []
    for sign, cut in ((1, index), (-1, index + 1)):
        bounded = np.isfinite(cuts[cut])
        rows.append(sign * np.hstack([x.T, -axes[cut]])[bounded])
        multipliers.append((weights * (expit(sign * (cuts[cut] - eta)) + narrowness))[bounded])
    return np.concatenate(rows), np.concatenate(multipliers)


def build_divergence(problem: Problem, rows: np.ndarray, span: np.ndarray) -> Divergence:
    """The direction of maximum margin. The metric makes it independent of units and coding."""
    if not len(rows):
        return Divergence(np.zeros(len(span)), span)
    axes = orthonormalise(problem.loss_function, span)
    direction = cones.find_separating_direction(rows @ axes)
    if direction is None:  # the margin is at the limit of precision, and only `span` resolves it
        axes, direction = span, cones.find_separating_direction(rows @ span)
    require_converged(direction is not None)
    return Divergence(axes @ np.asarray(direction), span)


def name_divergent_params(
    transform: ParameterTransform, rows: np.ndarray, divergence: Divergence
) -> dict[str, float]:
    """±infinity for the parameters that separation needs, and NaN for the others that it frees.

    Under complete separation every parameter can move. Each in turn is held fixed if the rest still
    separate the same patients: first the slopes, from the least involved, and then the intercepts.
    """
    span, direction = divergence.span, divergence.direction
    forms = transform.forward / np.linalg.norm(transform.forward, axis=1, keepdims=True)
    loose = np.flatnonzero(cones.select_moving_rows(forms, span))
    order = sorted(loose, key=lambda i: (transform.roles[i] != SLOPE, abs(forms[i] @ direction)))
    if len(rows):
        rows = rows[np.unique((rows @ span).round(10), axis=0, return_index=True)[1]]
        for index in order[: int(_MAX_NAMING_WORK / (len(rows) * span.shape[1] ** 2))]:
            smaller = cones.restrict_subspace(span, forms[[index]])
            if cones.select_moving_rows(rows, smaller).all():
                other = cones.find_separating_direction(rows @ smaller)
                span, direction = (span, direction) if other is None else (smaller, smaller @ other)
    speeds = forms @ direction
    diverges = np.abs(speeds) > cones.TOLERANCE * np.linalg.norm(direction)
    ends = np.where(diverges, np.copysign(np.inf, speeds), np.nan)
    return {transform.names[index]: float(ends[index]) for index in loose}
