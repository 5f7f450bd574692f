"""A scan of candidate zero parts, which selects starts for the search.

With the count part fixed at its fit without inflation, a patient's log-likelihood rises by
log(1 + pi d), where the score d is 1 / f(0) - 1 at a zero and -1 elsewhere. That needs no
optimiser, so many zero parts can be scored at once.
"""

from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from cardioprob.estimation.problem import Problem
from cardioprob.inference import pointwise
from cardioprob.inference.arrays import RowData
from cardioprob.models.counts.directions import find_directions
from cardioprob.models.counts.spec import CountSpec, cast_spec

_CONTINUOUS_SLOPES = (1.5, 3.5, 7.0)  # per standard deviation
_LEVEL_LOG_ODDS = 7.0  # confines the extra zeros to one level of a factor
_MAX_SLOPE_SETS, _MAX_MATRIX_SIZE, _MAX_STARTS = 1000, 2_000_000, 5
_MAX_COSINE = 0.75  # between the pi of two starts; above it they would reach the same maximum


class ScreenedStart(NamedTuple):
    """A start, and its gain in log-likelihood over the fit without inflation."""

    gain: float
    theta: np.ndarray


def screen_starts(problem: Problem, uninflated: np.ndarray) -> list[ScreenedStart]:
    """Dissimilar starts, in decreasing order of gain."""
    spec = cast_spec(problem.spec)
    if not spec.indices.zero_slopes or spec.indices.zero_intercept is None:
        return []
    rows = problem.screening_problem.read_rows()
    scores, weights = _compute_pi_scores(spec, uninflated, rows), rows.weights
    slope_sets = _build_slope_sets(problem)[: max(_MAX_MATRIX_SIZE // len(scores), 50)]
    logits = slope_sets @ rows.x[spec.get_slope_columns(1)] + rows.offsets[1]
    max_logits = logits.max(axis=1)
    odds = np.exp(logits - max_logits[:, None], out=logits)
    # One Newton step from pi = 0, with scores clipped so that no single zero dominates it.
    clipped = np.minimum(scores, 30)
    gradients, curvatures = odds @ (weights * clipped), odds**2 @ (weights * clipped * clipped)
    newton_steps = gradients / (curvatures + 1e-300)
    improving = np.flatnonzero(newton_steps > 0)
    odds_scales = 1.5 * newton_steps[improving]
    pi = odds[improving] * odds_scales[:, None]
    pi /= 1 + pi
    gains = np.log1p(pi * scores) @ weights
    starts = []
    for index in _select_dissimilar_rows(pi, np.argsort(-gains)):
        intercept = np.log(odds_scales[index]) - max_logits[improving[index]]
        theta = spec.indices.replace_zero_part(uninflated, intercept, slope_sets[improving[index]])
        starts.append(ScreenedStart(gains[index], theta))
    return starts


def _compute_pi_scores(spec: CountSpec, uninflated: np.ndarray, rows: RowData) -> np.ndarray:
    """Each row's derivative of the log-likelihood in pi, at pi = 0."""
    family, indices = replace(spec.family, inflated=False, mixture=False), spec.indices
    dispersion = uninflated[indices.dispersion_root : indices.mixture_switch]
    theta = np.concatenate([uninflated[indices.count_part], dispersion])
    log_zero = pointwise.evaluate(family, "log_prob", theta[None], rows.x, rows.offsets[:1])[0, 0]
    return np.where(rows.outcome == 0, np.expm1(np.minimum(-log_zero, 20)), -1)


def _select_dissimilar_rows(pi: np.ndarray, order: np.ndarray) -> list[int]:
    """The first rows in `order` that are not nearly parallel to an earlier selected one."""
    normalised = pi / np.linalg.norm(pi, axis=1, keepdims=True)
    selected: list[int] = []
    for index in order:
        if len(selected) == _MAX_STARTS:
            break
        if not np.any(normalised[selected] @ normalised[index] > _MAX_COSINE):
            selected.append(index)
    return selected


def _build_slope_sets(problem: Problem) -> np.ndarray:
    """Slopes of the zero part, one set a row: along one direction, or the sum of two."""
    axes, levels = find_directions(problem, 1)
    continuous = [
        sign * slope * axis for axis in axes for slope in _CONTINUOUS_SLOPES for sign in (1, -1)
    ]
    discrete = [sign * _LEVEL_LOG_ODDS * level for level in levels for sign in (1, -1)]
    slope_sets = continuous + discrete
    if len(slope_sets) < _MAX_SLOPE_SETS:
        moderate = [3.0 * sign * axis for axis in axes for sign in (1, -1)]
        pairs = list(product(continuous, discrete))
        pairs += [*combinations(discrete, 2), *combinations(moderate, 2)]
        order = np.random.default_rng(0).permutation(len(pairs))
        for index in order[: _MAX_SLOPE_SETS - len(slope_sets)]:
            first, second = pairs[index]
            if (slopes := first + second).any():
                slope_sets.append(slopes)
    return np.array(slope_sets)
