"""Ridges of the double Poisson mixture, on which the likelihood rises and has no maximum.

The mixture adds a shift of -log F(upper), about phi mu, to the zero logit. As phi falls, mu and
that shift grow without bound in some or all patients, and the zero part falls to cancel it. BFGS
needs thousands of steps on such a curved ridge, and each sums a long series. So a run is stopped
once the cancelled shift is large, and the ridge is followed further at fixed values of phi.

On a second kind, phi and the largest phi log mu both tend to 0, where the series diverges.
"""

import numpy as np

from cardioprob.estimation.problem import Problem
from cardioprob.models.counts.mixture import compute_shifts, compute_zero_logits
from cardioprob.models.counts.spec import CountSpec, Restriction, cast_spec

_SATURATED_LOGIT = 10.0  # beyond it a patient's zero logit no longer affects the likelihood
_MAX_COUNT_DIFFERENCE = 0.1  # between standardised count coefficients on one ridge
_MIN_PHI = 1e-3
_MIN_COSINE = 0.98  # between zero parts on one ridge
_LOG_MU_STEP = 1e-6  # of a finite difference


def measure_cancelled_shift(problem: Problem, theta: np.ndarray) -> float:
    """The largest shift that the zero part cancels, which grows along a ridge; 0 with no ridges."""
    spec = cast_spec(problem.spec)
    if not _has_ridges(spec, theta):
        return 0.0
    x, offsets, _, _ = problem.screening_problem.read_rows()
    shifts = compute_shifts(spec, theta, x, offsets)
    logits = theta[spec.indices.zero_part] @ x + offsets[1] + shifts
    return float(shifts[np.abs(logits) < _SATURATED_LOGIT].max(initial=0))


def is_near_divergence(problem: Problem, theta: np.ndarray) -> bool:
    """Whether theta lies on a ridge of the second kind."""
    spec = cast_spec(problem.spec)
    if not (_has_ridges(spec, theta) and theta[spec.indices.dispersion_root] ** 2 < _MIN_PHI):
        return False
    eta: np.ndarray = theta[spec.indices.count_part] @ problem.screening_problem.read_rows().x
    return float(eta.max()) > -_MIN_PHI


def _has_ridges(spec: CountSpec, theta: np.ndarray) -> bool:
    return spec.kernel.has_cancellation_ridges and spec.indices.is_mixture_enabled(theta)


def is_same_ridge(spec: CountSpec, theta: np.ndarray, other: np.ndarray) -> bool:
    """Whether the count parts are close and the zero parts are nearly parallel."""
    count_part, zero_part = spec.indices.count_part, spec.indices.zero_part
    differences: np.ndarray = np.abs(theta[count_part] - other[count_part])
    norm, other_norm = (float(np.linalg.norm(point[zero_part])) for point in (theta, other))
    inner_product = float(theta[zero_part] @ other[zero_part])
    is_parallel = inner_product > _MIN_COSINE * (norm * other_norm)
    return is_parallel and float(differences.max()) < _MAX_COUNT_DIFFERENCE


def move_along_ridge(problem: Problem, theta: np.ndarray, phi: float) -> np.ndarray:
    """Theta at another phi, with the least change of both linear predictors, by Gauss-Newton."""
    spec, (x, offsets, _, _) = cast_spec(problem.spec), problem.screening_problem.read_rows()
    target = compute_zero_logits(spec, theta, x, offsets)
    is_unsaturated = np.abs(target) < _SATURATED_LOGIT
    x, offsets, target = x[:, is_unsaturated], offsets[:, is_unsaturated], target[is_unsaturated]
    moved = theta.copy()
    moved[spec.indices.dispersion_root] = np.sqrt(phi)
    if not is_unsaturated.any():
        return moved
    count_columns, zero_columns = (x[list(part)].T for part in spec.parts)
    penalty_rows = np.hstack([count_columns, np.zeros_like(zero_columns)])
    stepped_offsets = offsets + np.array([[_LOG_MU_STEP], [0]])
    for _ in range(3):
        logits = compute_zero_logits(spec, moved, x, offsets)
        differences = compute_zero_logits(spec, moved, x, stepped_offsets) - logits
        derivatives = differences / (_LOG_MU_STEP * phi)
        if not np.isfinite(derivatives).all():
            break
        jacobian = np.hstack([derivatives[:, None] * count_columns, zero_columns])
        residuals = np.concatenate([target - logits, np.zeros(len(target))])
        step = np.linalg.lstsq(np.vstack([jacobian, penalty_rows]), residuals)[0]
        moved[spec.list_free_indices(Restriction("ridge", is_dispersion_free=False))] += step
    return moved
