"""Counts of cases and controls at each distinct score: the sufficient statistics of a curve."""

from typing import NamedTuple

import numpy as np

from cardioprob.metrics.ties import find_tie_starts


class ScoreCounts(NamedTuple):
    """The distinct scores in ascending order, with the cases and controls at each."""

    values: np.ndarray
    cases: np.ndarray
    controls: np.ndarray

    @property
    def has_both_classes(self) -> bool:
        """Whether there is at least one case and one control."""
        return bool(self.cases.any() and self.controls.any())

    def merge_runs(self, starts: np.ndarray) -> "ScoreCounts":
        """Pool the runs of scores that begin at the indices `starts`, under their lowest score."""
        cases = np.add.reduceat(self.cases, starts)
        controls = np.add.reduceat(self.controls, starts)
        return ScoreCounts(self.values[starts], cases, controls)


def count_by_score(
    outcome: np.ndarray,
    score: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    tolerance: float = 0.0,
) -> ScoreCounts:
    """Count 0/1 outcomes by score. Weights must be positive, and no score NaN.

    Scores that differ by rounding, or by less than `tolerance`, count under the lowest of them.
    """
    if weights is None:
        # Sorting values is several times faster than argsort, and the stable argsort that
        # follows only merges two runs.
        is_case = outcome == 1
        sorted_classes = np.sort(score.compress(~is_case)), np.sort(score.compress(is_case))
        score = np.concatenate(sorted_classes)
        order = np.argsort(score, kind="stable")
        cases = (order >= len(sorted_classes[0])).astype(float)
        row_counts = ScoreCounts(score[order], cases, 1 - cases)
    else:
        order = np.argsort(score)
        cases = weights * outcome
        row_counts = ScoreCounts(score[order], cases[order], (weights - cases)[order])
    is_tie_start = find_tie_starts(row_counts.values, tolerance)
    return row_counts if is_tie_start.all() else row_counts.merge_runs(np.flatnonzero(is_tie_start))


def count_at_or_above(counts: np.ndarray) -> np.ndarray:
    """For counts in ascending order of score, the number classified positive at each cut-off."""
    return np.cumsum(counts[..., ::-1], axis=-1)[..., ::-1]
