"""Intervals and tests for non-linear functions of theta, from the Wald confidence region.

With theta = estimate + covariance_factor @ u, the interval of f is its range over the ball |u| ≤ z,
and its test statistic is the least |u| at which f is 0. For a linear f this is the delta method.
For any monotone function of one coefficient it is that coefficient's own interval and test. Neither
depends on how the model is parametrised linearly, so neither depends on units or level names.
"""

from collections.abc import Callable

import numpy as np

from cardioprob.estimation.satterthwaite import normalise_rows

type Functions = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From function indices and one point u for each, their values and gradients in u."""

_MAX_ITERATIONS = 25
_TOLERANCE = 1e-3  # in standard errors


def maximise_over_ball(
    evaluate: Functions,
    indices: np.ndarray,
    signs: np.ndarray,
    radii: np.ndarray,
    starts: list[np.ndarray],
) -> np.ndarray:
    """The maximum of ``signs × f`` over |u| ≤ `radii`, by Frank-Wolfe steps with backtracking.

    Each of `starts` has a unit vector for every problem, or zeros for no start.
    """
    points, gradients = np.zeros((2, *starts[0].shape))
    best, step = np.full(len(indices), -np.inf), np.ones(len(indices))

    def try_points(rows: np.ndarray, trials: np.ndarray) -> np.ndarray:
        values, trial_gradients = evaluate(indices[rows], trials)
        is_better = (signs[rows] * values > best[rows]) & np.isfinite(trial_gradients).all(axis=1)
        improved = rows[is_better]
        best[improved], points[improved] = signs[improved] * values[is_better], trials[is_better]
        gradients[improved] = signs[improved, None] * trial_gradients[is_better]
        return is_better

    for start in starts:
        rows = np.flatnonzero(start.any(axis=1))
        try_points(rows, radii[rows, None] * start[rows])
    for _ in range(_MAX_ITERATIONS):
        directions = normalise_rows(gradients)
        moves = radii[:, None] * directions - points
        rows = np.flatnonzero(step * np.sum(moves * directions, axis=1) > _TOLERANCE)
        if not len(rows):
            break
        is_better = try_points(rows, points[rows] + step[rows, None] * moves[rows])
        step[rows] = np.where(is_better, np.minimum(1.5 * step[rows], 1), step[rows] / 4)
    return best


def find_zero_distances(evaluate: Functions, indices: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The least |u| at which each function is 0, near its start; inf if no zero is found.

    This is the Hasofer-Lind iteration, which steps to the nearest zero of the linearisation.
    """
    points, distances, rows = starts.copy(), np.full(len(indices), np.inf), np.arange(len(indices))
    for iteration in range(_MAX_ITERATIONS):
        if not len(rows):
            break
        values, gradients = evaluate(indices[rows], points[rows])
        with np.errstate(all="ignore"):
            norms = np.linalg.norm(gradients, axis=1)
            residuals, normals = values / norms, gradients / norms[:, None]
            targets = normals * (np.sum(normals * points[rows], axis=1) - residuals)[:, None]
            moves = targets - points[rows]
            lengths, radii = np.linalg.norm(moves, axis=1), np.linalg.norm(points[rows], axis=1)
            is_zero = np.abs(residuals) < 10 * _TOLERANCE
            projected_radii = np.linalg.norm(points[rows] - residuals[:, None] * normals, axis=1)
            distances[rows] = np.minimum(
                distances[rows], np.where(is_zero, projected_radii, np.inf)
            )
            # Damping stops oscillation where the set of zeros is strongly curved.
            points[rows] += moves * np.minimum(0.9**iteration, (1 + radii / 2) / lengths)[:, None]
        has_converged = is_zero & (lengths**2 < _TOLERANCE * (1 + radii))
        rows = rows[~has_converged & np.isfinite(lengths)]
    return distances
