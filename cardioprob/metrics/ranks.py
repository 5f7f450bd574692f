"""Rank statistics for many scores and many weightings at once."""

import numpy as np
from numpy.typing import ArrayLike

from cardioprob.metrics.moments import sum_products
from cardioprob.metrics.ties import find_tie_starts


class Ranking:
    """The ascending order of each score in a batch, to be applied to any number of weightings.

    NaN scores come last. Scores tie if they differ by rounding, or by less than `tolerance`.
    """

    def __init__(self, score: np.ndarray, tolerance: float = 0.0) -> None:
        self.shape = score.shape
        self._offsets = np.arange(0, score.size, max(score.shape[-1], 1)).reshape(
            *score.shape[:-1], 1
        )
        self._order = np.argsort(score, axis=-1)
        # Flat indices make each gather one `take`, which is far faster than take_along_axis.
        self._flat_order = self._order + self._offsets
        self.score = self.sort_values(score)
        #: True where a sorted score differs from the one before it.
        self.is_tie_start = find_tie_starts(self.score, tolerance)

    def sort_values(self, values: np.ndarray) -> np.ndarray:
        """Put per-row values in the scores' order; extra leading axes are kept."""
        if values.ndim == 1:
            return values.take(self._order)
        return self.gather_values(values, self._flat_order)

    def gather_values(self, values: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Gather by indices into the flattened batch of scores."""
        leading = values.shape[: max(values.ndim - len(self.shape), 0)]
        flat = np.broadcast_to(values, leading + self.shape).reshape(*leading, -1)
        return flat.take(indices, axis=-1)

    def sort_class_weights(
        self, outcome: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the cases and of the controls, in the scores' order."""
        weights = self.sort_values(weights)
        cases = weights * self.sort_values(outcome)
        return cases, weights - cases

    def has_weighted_nan(self, cases: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Whether a NaN score has any weight, for each batch entry."""
        if not np.isnan(self.score[..., -1]).any():
            return np.array(False)
        return (np.isnan(self.score) & (cases + controls > 0)).any(axis=-1)

    def find_tie_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """For each sorted row, the flat indices of the first and last rows tied with it."""
        run_starts = np.flatnonzero(self.is_tie_start)
        run_lengths = np.diff(run_starts, append=self.is_tie_start.size)
        first, last = (
            np.repeat(run_starts, run_lengths),
            np.repeat(run_starts + run_lengths - 1, run_lengths),
        )
        return first.reshape(self.shape), last.reshape(self.shape)


def rank_scores(score: ArrayLike, *other_arrays: np.ndarray, tolerance: float = 0.0) -> Ranking:
    """Rank scores so that their order can be applied to arrays shaped like `other_arrays`."""
    score = np.asarray(score, dtype=float)
    while score.ndim > 1 and score.shape[0] == 1:
        score = score[0]
    shape = np.broadcast_shapes(score.shape, *(other.shape for other in other_arrays))
    return Ranking(np.broadcast_to(score, shape[len(shape) - score.ndim :]), tolerance)


def compute_auc(
    outcome: ArrayLike,
    score: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    tolerance: float = 0.0,
) -> np.ndarray:
    """The area under the ROC curve: P(case's score > control's) + P(they tie) / 2.

    Parameters
    ----------
    outcome, score, weights
        Rows lie on the last axis, and leading axes broadcast. The outcome is 0 or 1. A row of
        weight w counts as w rows, so a row of weight 0 may hold any score.
    tolerance
        Scores this close tie. Those that differ by rounding alone always do.

    Returns
    -------
    ndarray
        One area per batch entry; NaN where a class is absent or a weighted score is NaN.
        A score that decreases with risk gives an area below 0.5.

    Examples
    --------
    >>> from cardioprob.metrics.ranks import compute_auc
    >>> compute_auc([0, 0, 1, 1], [[1, 2, 2, 3], [4, 3, 2, 1]])
    array([0.875, 0.   ])
    """
    outcome = np.asarray(outcome, dtype=float)
    weights = np.ones(outcome.shape[-1]) if weights is None else np.asarray(weights, dtype=float)
    shape = np.broadcast_shapes(outcome.shape, np.shape(score), weights.shape)
    if 0 in shape:
        return np.full(shape[:-1], np.nan)
    ranking = rank_scores(score, outcome, weights, tolerance=tolerance)
    cases, controls = ranking.sort_class_weights(outcome, weights)
    cumulative_controls = np.cumsum(controls, axis=-1)
    pair_count = cases.sum(axis=-1) * cumulative_controls[..., -1]
    if ranking.is_tie_start.all():
        concordant_count = sum_products(cases, cumulative_controls)
    else:
        first, last = ranking.find_tie_bounds()
        concordant_count = sum_products(cases, ranking.gather_values(cumulative_controls, last))
        cumulative_controls -= controls
        concordant_count = (
            concordant_count
            + sum_products(cases, ranking.gather_values(cumulative_controls, first))
        ) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        is_defined = (pair_count > 0) & ~ranking.has_weighted_nan(cases, controls)
        area = np.where(is_defined, concordant_count / pair_count, np.nan)
    return np.clip(area, 0, 1).reshape(shape[:-1])
