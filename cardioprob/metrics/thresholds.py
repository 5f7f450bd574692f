"""The rules that choose a threshold, for one sample or a batch of resamples."""

from collections.abc import Callable

import numpy as np

from cardioprob.metrics.moments import compute_weighted_mean
from cardioprob.metrics.ranks import rank_scores
from cardioprob.metrics.score_counts import ScoreCounts, count_at_or_above
from cardioprob.metrics.ties import LOGIT_TOLERANCE

#: The value to maximise, from each cut-off's true and false positives; -inf excludes a cut-off.
Criterion = Callable[[np.ndarray, np.ndarray], np.ndarray]


def compute_youden_criterion(true_positives: np.ndarray, false_positives: np.ndarray) -> np.ndarray:
    """Youden's J times the number of pairs: an integer, so that ties are exact."""
    return true_positives * false_positives[..., :1] - false_positives * true_positives[..., :1]


def compute_ppv_criterion(
    true_positives: np.ndarray, false_positives: np.ndarray, *, target: float
) -> np.ndarray:
    """The true positives of each cut-off whose PPV reaches the target."""
    return np.where(
        _compute_proportion(true_positives, true_positives + false_positives) >= target,
        true_positives,
        -np.inf,
    )


def _compute_proportion(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return numerator / denominator


def _evaluate_criterion(
    criterion: Criterion, cases: np.ndarray, true_positives: np.ndarray, false_positives: np.ndarray
) -> np.ndarray:
    """Evaluate only the scores of cases: any other cut-off adds only false positives.

    Scores ascend, so argmax resolves a tie to the most sensitive cut-off.
    """
    return np.where(
        (cases > 0) & (false_positives[..., :1] > 0),
        criterion(true_positives, false_positives),
        -np.inf,
    )


def compute_operating_points(counts: ScoreCounts, sign: int) -> dict[str, np.ndarray]:
    """Every cut-off with its accuracy. `sign` restores the direction of the user's score."""
    true_positives, false_positives = (
        count_at_or_above(counts.cases),
        count_at_or_above(counts.controls),
    )
    false_negatives, true_negatives = (
        true_positives[..., :1] - true_positives,
        false_positives[..., :1] - false_positives,
    )
    return {
        "threshold": np.broadcast_to(sign * counts.values, true_positives.shape),
        "sensitivity": _compute_proportion(true_positives, true_positives[..., :1]),
        "specificity": _compute_proportion(true_negatives, false_positives[..., :1]),
        "ppv": _compute_proportion(true_positives, true_positives + false_positives),
        "npv": _compute_proportion(true_negatives, true_negatives + false_negatives),
    }


def select_best_point(
    counts: ScoreCounts, sign: int, criterion: Criterion
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The best cut-off of each batch entry, and the number tied with it: 0 if there is none."""
    criterion_values = _evaluate_criterion(
        criterion, counts.cases, count_at_or_above(counts.cases), count_at_or_above(counts.controls)
    )
    best_index = criterion_values.argmax(axis=-1, keepdims=True)
    is_best = criterion_values == criterion_values.max(axis=-1, keepdims=True)
    tie_count = (is_best & (criterion_values > -np.inf)).sum(axis=-1)
    points = compute_operating_points(counts, sign)
    best_point = {
        name: np.take_along_axis(values, best_index, axis=-1)[..., 0]
        for name, values in points.items()
    }
    return best_point, tie_count


def compute_youden_accuracy(
    outcome: np.ndarray, score: np.ndarray, train_weights: np.ndarray, test_weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Choose Youden's cut-off under one weighting, and score it under another.

    Parameters
    ----------
    outcome, score, train_weights, test_weights
        Rows lie on the last axis, and leading axes broadcast. The score is a logit of the risk.

    Returns
    -------
    dict
        `sensitivity` and `specificity`. Each is NaN where the training rows lack a class, the
        test rows lack the class it needs, or a score that it needs is NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from cardioprob.metrics.thresholds import compute_youden_accuracy
    >>> outcome, train = np.array([0, 1, 0, 1]), np.array([1, 0, 1, 1])
    >>> compute_youden_accuracy(outcome, np.array([[1, 2, 3, 4]]), train, np.ones(4))
    {'sensitivity': array([0.5]), 'specificity': array([1.])}
    """
    threshold = _select_youden_threshold(outcome, score, train_weights)
    positive = np.where(np.isnan(score) | np.isnan(threshold), np.nan, score >= threshold)
    return {
        "sensitivity": compute_weighted_mean(positive, test_weights * outcome),
        "specificity": compute_weighted_mean(1 - positive, test_weights * (1 - outcome)),
    }


def _select_youden_threshold(
    outcome: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    ranking = rank_scores(score, outcome, weights, tolerance=LOGIT_TOLERANCE)
    cases, controls = ranking.sort_class_weights(outcome, weights)
    true_positives, false_positives = count_at_or_above(cases), count_at_or_above(controls)
    scores = ranking.score
    if not ranking.is_tie_start.all():
        first, _ = ranking.find_tie_bounds()
        true_positives, false_positives, scores = (
            ranking.gather_values(values, first)
            for values in (true_positives, false_positives, scores)
        )
    criterion_values = _evaluate_criterion(
        compute_youden_criterion, cases, true_positives, false_positives
    )
    scores = np.broadcast_to(scores, criterion_values.shape)
    threshold = np.take_along_axis(scores, criterion_values.argmax(axis=-1, keepdims=True), axis=-1)
    is_defined = (criterion_values.max(axis=-1) > -np.inf) & ~ranking.has_weighted_nan(
        cases, controls
    )
    return np.where(is_defined[..., None], threshold, np.nan)
