"""Deterministic starts for the count models. Columns are standardised.

`uninflated` is theta at the fit without extra zeros.
"""

import numpy as np

from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.starts import Start
from cardioprob.models.counts.directions import find_unit_directions
from cardioprob.models.counts.indices import INFINITE_PREDICTOR, INTERCEPT_COLUMN
from cardioprob.models.counts.mixture import enable_shift
from cardioprob.models.counts.spec import CountSpec, cast_spec

MIN_DISPERSION_ROOT = 0.1
"""Below this root of the dispersion, BFGS would stay at the stationary point at 0."""

_MAX_DIRECTIONS = 8  # of each part, that get their own starts


def build_poisson_start(problem: Problem) -> Start:
    """The Poisson with an intercept alone, and the curvature per patient there."""
    spec, mean = cast_spec(problem.spec), problem.compute_mean(problem.outcome)
    if not mean > 0:
        raise DataError("Every count is 0 in these rows. A count model needs an outcome > 0.")
    theta, indices = np.zeros(spec.size), spec.indices
    if indices.count_intercept is not None:
        theta[indices.count_intercept] = np.log(mean)
        if spec.has_count_offsets:
            offsets = spec.compute_offsets(problem.cohort)[0]
            scaled_exposure = problem.compute_mean(np.exp(offsets - offsets.max()))
            theta[indices.count_intercept] -= offsets.max() + np.log(scaled_exposure)
    if spec.has_dispersion:
        theta[indices.dispersion_root] = np.sqrt(spec.kernel.poisson_dispersion)
    return Start(indices.remove_inflation(theta), mean)


def build_dispersed_start(problem: Problem, poisson_theta: np.ndarray) -> np.ndarray:
    """A Poisson fit, with the dispersion estimated from its Pearson residuals."""
    spec, mean = cast_spec(problem.spec), problem.compute_mean(problem.outcome)
    variance_ratio = 1.0
    if spec.family.upper is None or spec.family.upper > 3 * mean + 10:
        x, offsets, outcome, weights = problem.screening_problem.read_rows()
        log_mu = poisson_theta[spec.indices.count_part] @ x + offsets[0]
        mu = np.exp(np.clip(log_mu, -INFINITE_PREDICTOR, INFINITE_PREDICTOR))
        variance = np.average((outcome - mu) ** 2, weights=weights)
        variance_ratio = max(variance / np.average(mu, weights=weights), 0.05)
    return spec.kernel.add_moment_dispersion(poisson_theta, variance_ratio, mean)


def perturb_zero_dispersion(spec: CountSpec, theta: np.ndarray, root: float) -> np.ndarray:
    """A copy of theta, in which a dispersion near 0 is replaced by the square of `root`."""
    theta, index = theta.copy(), spec.indices.dispersion_root
    if spec.has_dispersion and abs(theta[index]) < MIN_DISPERSION_ROOT:
        theta[index] = spec.kernel.scale_dispersion_root(theta, root)
    return theta


def clip_count_part(spec: CountSpec, theta: np.ndarray) -> np.ndarray:
    """A copy of theta with bounded count coefficients, which can diverge under truncation."""
    theta, upper = theta.copy(), spec.family.upper
    if upper is not None:
        theta[INTERCEPT_COLUMN] = min(theta[INTERCEPT_COLUMN], np.log(3 * upper))
        slopes = slice(INTERCEPT_COLUMN + 1, spec.indices.column_count)
        theta[slopes] = np.clip(theta[slopes], -1.5, 1.5)
    return theta


def build_inflated_starts(
    spec: CountSpec, uninflated: np.ndarray, is_dispersion_free: bool
) -> list[np.ndarray]:
    """Starts with pi = 0.5, and a higher and flatter count part to compensate."""
    indices = spec.indices
    start = indices.replace_zero_part(uninflated, 0.0)
    if spec.kernel.is_eta_scaled:
        start[indices.count_part] /= max(uninflated[indices.dispersion_root] ** 2, 0.3)
    start[indices.count_slopes] /= 2
    if indices.count_intercept is not None:
        start[indices.count_intercept] += 0.5
    return spec.kernel.list_inflated_starts(start, uninflated) if is_dispersion_free else [start]


def build_moderate_slope_starts(
    problem: Problem, uninflated: np.ndarray, screened: list[np.ndarray], is_dispersion_free: bool
) -> list[np.ndarray]:
    """Starts with moderate slopes in the zero part, for the regular maxima near a step."""
    spec = cast_spec(problem.spec)
    indices, slope_sets = spec.indices, _list_signed_slopes(problem, 1)
    starts = [indices.replace_zero_part(uninflated, -6.0, slopes) for slopes in slope_sets]
    starts += build_inflated_starts(spec, uninflated, is_dispersion_free)
    for theta in screened[:3]:
        shrinkage = min(1.0, 2.5 / np.abs(theta[indices.zero_slopes]).max())
        shrunken = shrinkage * theta
        intercept = min(shrunken[indices.zero_intercept].item() - 1, -2)
        starts.append(
            indices.replace_zero_part(uninflated, intercept, shrunken[indices.zero_slopes])
        )
    if spec.family.mixture and is_dispersion_free:
        reversed_starts = build_reversed_starts(spec, uninflated, is_dispersion_free)
        starts += [
            indices.replace_zero_part(theta, -4.0, slopes)
            for theta in (reversed_starts[0], reversed_starts[-1])
            for slopes in slope_sets[:2]
        ]
    return starts


def build_saturated_starts(problem: Problem, theta: np.ndarray) -> list[np.ndarray]:
    """Starts at which mu is far above `upper` in some patients, for a kernel that can saturate.

    There is a maximum for each such group of patients. The starts keep the zero part of `theta`,
    scaled down if it is steep.
    """
    spec, base, starts = cast_spec(problem.spec), theta.copy(), []
    indices = spec.indices
    base[indices.zero_part] /= max(1.0, np.abs(base[indices.zero_part]).max() / 6)
    base[indices.count_part], base[indices.dispersion_root] = 0, 0.8
    if indices.count_intercept is not None:
        base[indices.count_intercept] = np.log(_get_upper(spec)) + 3
    for slopes in _list_signed_slopes(problem, 0):
        start = base.copy()
        start[indices.count_slopes] = slopes
        starts.append(start)
    return starts


def build_reversed_starts(
    spec: CountSpec, uninflated: np.ndarray, is_dispersion_free: bool
) -> list[np.ndarray]:
    """Starts at which a covariate raises mu but, through the mixture's shift, lowers the mean."""
    indices = spec.indices
    start = indices.replace_zero_part(uninflated, -1.5)
    start[indices.count_slopes] *= -0.03 if is_dispersion_free else -0.3
    if indices.count_intercept is not None:
        start[indices.count_intercept] = np.log(_get_upper(spec)) + 1
    if not is_dispersion_free:
        return [start]
    start[indices.dispersion_root] = 0.5
    return spec.kernel.list_reversed_starts(start, uninflated)


def build_merged_start(spec: CountSpec) -> np.ndarray:
    """A start at the mixture's merged limit."""
    theta, limit = np.zeros(spec.size), spec.kernel.merged_limit
    theta[INTERCEPT_COLUMN] = limit.start_intercept
    theta[spec.indices.dispersion_root] = limit.start_dispersion_root
    return spec.indices.replace_zero_part(theta, -1.5)


def adapt_to_truncation(problem: Problem, starts: list[np.ndarray]) -> list[np.ndarray]:
    """Convert starts of the count truncation to the model's own truncation."""
    spec = cast_spec(problem.spec)
    if not spec.family.mixture:
        return starts
    limited = [spec.kernel.limit_start_means(problem, theta, _get_upper(spec)) for theta in starts]
    return enable_shift(problem, limited)


def _list_signed_slopes(problem: Problem, part: int) -> list[np.ndarray]:
    """A part's slopes at +3 and -3 along each of its directions."""
    directions = find_unit_directions(problem, part)[:_MAX_DIRECTIONS]
    return [length * direction for direction in directions for length in (3.0, -3.0)]


def _get_upper(spec: CountSpec) -> int:
    assert spec.family.upper is not None, "only a truncated family has this start"
    return spec.family.upper
