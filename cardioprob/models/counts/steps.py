"""Spurious maxima, at which the zero part is a step function of a continuous covariate.

If the few youngest patients all have a count of 0, a zero logit of infinite slope fits them
exactly. Such maxima are common, often the highest, and usually predict worse.
"""

import numpy as np
from scipy.special import expit

from cardioprob.estimation.problem import Problem
from cardioprob.inference.optimisation import Maximum
from cardioprob.models.counts.directions import find_discrete_columns
from cardioprob.models.counts.mixture import compute_zero_logits
from cardioprob.models.counts.spec import cast_spec

_MAX_REGULAR_SLOPE = 10.0  # log odds per standard deviation
_MIN_TRANSITION_PATIENTS = 5  # whose pi lies between 0.05 and 0.95


def find_step_covariates(problem: Problem, maximum: Maximum) -> tuple[str, ...]:
    """The continuous columns in which the zero part is a step function.

    Its slope is then infinite, or so large that almost no patient lies in the transition.
    """
    spec, theta = cast_spec(problem.spec), maximum.theta
    indices, is_continuous = spec.indices, ~find_discrete_columns(problem)
    if spec.kernel.can_saturate:
        # Its mu can likewise be a step from 0 to infinity.
        is_step = (np.abs(theta[indices.count_part]) > _MAX_REGULAR_SLOPE) & is_continuous
        if is_step.any():
            return tuple(spec.names[column] for column in np.flatnonzero(is_step))
    is_mixture, slopes = indices.is_mixture_enabled(theta), np.abs(theta[indices.zero_part])
    has_large_slope = slopes[1:].max(initial=0) > _MAX_REGULAR_SLOPE
    if not (is_mixture or maximum.flat_directions.shape[1] or has_large_slope):
        return ()
    x, offsets, _, weights = problem.read_rows()
    logits = compute_zero_logits(spec, theta, x, offsets)
    if is_mixture:
        slopes = np.abs(np.linalg.lstsq(x.T, np.clip(logits, -1e3, 1e3))[0])
    flat_norms = np.linalg.norm(maximum.flat_directions[indices.zero_part], axis=1)
    free_norms = np.linalg.norm(maximum.free_directions[indices.zero_part], axis=1)
    is_flat = flat_norms > 1e-3 * free_norms
    transition_count = weights @ (np.abs(expit(logits) - 0.5) < 0.45)
    has_empty_transition = transition_count < _MIN_TRANSITION_PATIENTS
    is_step = (slopes > _MAX_REGULAR_SLOPE) & (has_empty_transition | is_flat)
    if logits.max() > 10:
        is_step |= is_flat & (slopes > 1)
    return tuple(spec.names[column] for column in np.flatnonzero(is_step & is_continuous))
