"""DeLong's variance of an AUC, and of the difference between two on the same patients."""

import numpy as np

from cardioprob.metrics.moments import compute_variance_of_mean, compute_weighted_mean
from cardioprob.metrics.score_counts import ScoreCounts


def compute_placements(counts: ScoreCounts) -> tuple[np.ndarray, np.ndarray]:
    """At each score, the proportion of controls that score lower, and of cases that score higher.

    Ties count as halves. Either placement averages to the AUC over its own class.
    """
    controls, cases = np.cumsum(counts.controls), np.cumsum(counts.cases)
    return (
        (controls - counts.controls / 2) / controls[-1],
        (cases[-1] - cases + counts.cases / 2) / cases[-1],
    )


def compute_auc_and_variance(counts: ScoreCounts) -> tuple[float, float]:
    """The AUC and its variance, which is NaN where a class has one patient."""
    case_placements, control_placements = compute_placements(counts)
    variance = compute_variance_of_mean(case_placements, counts.cases)
    variance += compute_variance_of_mean(control_placements, counts.controls)
    return float(compute_weighted_mean(case_placements, counts.cases)), variance


def compute_row_placements(
    counts: ScoreCounts, outcome: np.ndarray, score: np.ndarray
) -> np.ndarray:
    """Each row's placement among the other class, for the rows summarised in `counts`."""
    case_placements, control_placements = compute_placements(counts)
    distinct, inverse = np.unique(score, return_inverse=True)
    indices = (np.searchsorted(counts.values, distinct, side="right") - 1)[inverse]
    return np.where(outcome == 1, case_placements[indices], control_placements[indices])


def compute_paired_variance(
    differences: np.ndarray, outcome: np.ndarray, weights: np.ndarray
) -> float:
    """The variance of a difference in AUC, from each row's difference in placement."""
    return sum(
        compute_variance_of_mean(differences, weights * (outcome == label)) for label in (0, 1)
    )
