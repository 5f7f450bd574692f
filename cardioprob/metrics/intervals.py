"""The performance of fixed predictions, with 95% intervals."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cardioprob.errors import DataError
from cardioprob.metrics.delong import compute_auc_and_variance
from cardioprob.metrics.logistic import LogisticBatch, compute_newton_step
from cardioprob.metrics.moments import (
    compute_variance_of_mean,
    compute_wald_interval,
    compute_weighted_mean,
    subtract_mean,
)
from cardioprob.metrics.recalibration import fit_recalibration
from cardioprob.metrics.score_counts import count_by_score
from cardioprob.metrics.scores import (
    Kind,
    OrderedPrediction,
    compute_binary_terms,
    compute_errors,
    compute_metrics,
    compute_ordered_terms,
    convert_arguments,
)
from cardioprob.metrics.ties import LOGIT_TOLERANCE

#: The values that each metric can take.
METRIC_RANGES = {
    "auc": (0.0, 1.0),
    "sensitivity": (0.0, 1.0),
    "specificity": (0.0, 1.0),
    "brier": (0.0, 1.0),
    "log_score": (-np.inf, 0.0),
    "rps": (0.0, np.inf),
    "rmse": (0.0, np.inf),
    "r2": (-np.inf, 1.0),
    "slope": (-np.inf, np.inf),
    "intercept": (-np.inf, np.inf),
}

# The value of each loss for perfect predictions.
PERFECT_SCORES = {"brier": 0.0, "log_score": 0.0, "rps": 0.0, "rmse": 0.0, "r2": 1.0}

Variances = dict[str, float]


def compute_metric_table(
    kind: Kind,
    outcome: ArrayLike,
    prediction: ArrayLike | OrderedPrediction,
    weights: ArrayLike | None = None,
    *,
    class_values: ArrayLike | None = None,
) -> pd.DataFrame:
    """The metrics of `compute_metrics` for one set of predictions, with 95% intervals.

    The intervals allow for the sampling of these patients, and not for any fitting: DeLong's for
    the AUC, Student's for means, Wald's for calibration, and the delta method for log RMSE and
    log(1 - R²).

    Returns
    -------
    DataFrame
        `estimate`, `lower` and `upper` by metric. The limits are NaN where the data show no
        variance, as for an AUC of exactly 1.

    Examples
    --------
    >>> from cardioprob.metrics.intervals import compute_metric_table
    >>> table = compute_metric_table("continuous", [1, 3, 2, 5, 4], [1, 2, 3, 4, 5])
    >>> table.loc["slope"].round(2).tolist()
    [0.8, -0.3, 1.9]
    """
    outcome, predicted, weights = convert_arguments(kind, outcome, prediction, weights)
    expected = predicted.expected if isinstance(predicted, OrderedPrediction) else predicted
    if weights.ndim != 1 or expected.ndim != 1:
        raise DataError("prediction and weights must have one value per row, with no batch axes.")
    is_used = weights > 0
    if not is_used.any():
        raise DataError("Cannot measure performance: no row has a positive weight.")
    outcome, weights = outcome[is_used], weights[is_used]
    if isinstance(predicted, OrderedPrediction):
        predicted = OrderedPrediction(*(part[is_used] for part in predicted))
    else:
        predicted = predicted[is_used]
    estimates = compute_metrics(kind, outcome, predicted, weights, class_values=class_values)
    scores = {metric: float(value) for metric, value in estimates.items()}
    variances = estimate_variances(kind, outcome, predicted, weights, class_values=class_values)
    rows = [
        (value, *_compute_limits(kind, metric, value, variances[metric], weights.sum()))
        for metric, value in scores.items()
    ]
    index = pd.Index(list(scores), name="metric")
    return pd.DataFrame(rows, index=index, columns=["estimate", "lower", "upper"])


def estimate_variances(
    kind: Kind,
    outcome: np.ndarray,
    prediction: np.ndarray | OrderedPrediction,
    weights: np.ndarray,
    *,
    class_values: ArrayLike | None = None,
) -> Variances:
    """Each metric's variance over samples of patients, for fixed predictions and weights > 0."""
    with np.errstate(all="ignore"):
        if not isinstance(prediction, OrderedPrediction):
            if kind == "binary":
                return _estimate_binary_variances(outcome, prediction, weights)
            return _estimate_continuous_variances(outcome, prediction, weights)
        terms = compute_ordered_terms(outcome, prediction)
        terms["rmse"] = _linearise_rmse(compute_errors(outcome, prediction, class_values), weights)
        return {
            metric: compute_variance_of_mean(values, weights) for metric, values in terms.items()
        }


def compute_log_interval(
    metric: str, estimate: np.ndarray, half_width: float
) -> tuple[np.ndarray, np.ndarray]:
    """A Wald interval on the log of the distance from a perfect score, if the metric has one."""
    if metric not in PERFECT_SCORES:
        return estimate - half_width, estimate + half_width
    loss = estimate - PERFECT_SCORES[metric]
    lower, upper = (
        PERFECT_SCORES[metric] + loss * np.exp(sign * half_width / loss) for sign in (-1, 1)
    )
    return lower, upper


def _compute_limits(
    kind: Kind, metric: str, estimate: float, variance: float, patient_count: float
) -> tuple[float, float]:
    """The limits within the metric's range. NaN for zero width, which would imply certainty."""
    is_normal = kind == "binary" and metric not in PERFECT_SCORES
    df = None if is_normal else patient_count - (2 if metric == "slope" else 1)
    with np.errstate(all="ignore"):
        _, half_width = compute_wald_interval(0, variance, df=df)
        limits: ArrayLike = estimate - half_width, estimate + half_width
        if metric in ("rmse", "r2"):
            limits = compute_log_interval(metric, np.asarray(estimate), half_width)
        lower, upper = np.clip(limits, *METRIC_RANGES[metric])
        return (lower, upper) if upper - lower > 1e-12 * abs(upper) else (np.nan, np.nan)


def _linearise_rmse(error: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Terms whose mean varies as the RMSE does."""
    return error**2 / (2 * np.sqrt(compute_weighted_mean(error**2, weights)))


def _estimate_binary_variances(
    outcome: np.ndarray, logit: np.ndarray, weights: np.ndarray
) -> Variances:
    variances = {
        metric: compute_variance_of_mean(values, weights)
        for metric, values in compute_binary_terms(outcome, logit).items()
    }
    counts = count_by_score(outcome, logit, weights, tolerance=LOGIT_TOLERANCE)
    variances["auc"] = compute_auc_and_variance(counts)[1]
    is_finite = np.isfinite(logit)  # A risk of exactly 0 or 1 carries no information.
    sign = 2 * outcome[is_finite] - 1
    for metric, free_slope in ("slope", True), ("intercept", False):
        fitted = fit_recalibration(outcome, logit, weights, free_slope=free_slope)
        batch = LogisticBatch(
            sign, logit[None, None, is_finite], weights[None, is_finite], free_slope
        )
        _, _, variance = compute_newton_step(batch, fitted)
        variances[metric] = variance[0]
    return variances


def _estimate_continuous_variances(
    outcome: np.ndarray, expected: np.ndarray, weights: np.ndarray
) -> Variances:
    error = outcome - expected
    centred_outcome = subtract_mean(outcome, weights)
    centred_prediction = subtract_mean(expected, weights)
    mse = compute_weighted_mean(error**2, weights)
    outcome_variance = compute_weighted_mean(centred_outcome**2, weights)
    prediction_variance = compute_weighted_mean(centred_prediction**2, weights)
    covariance = compute_weighted_mean(centred_prediction * centred_outcome, weights)
    residual = centred_outcome - covariance / prediction_variance * centred_prediction
    residual_variance = compute_weighted_mean(residual**2, weights)
    r2_terms = (error**2 - centred_outcome**2 * mse / outcome_variance) / outcome_variance
    return {
        "r2": compute_variance_of_mean(r2_terms, weights),
        "rmse": compute_variance_of_mean(_linearise_rmse(error, weights), weights),
        "slope": float(residual_variance / (weights.sum() - 2) / prediction_variance),
        "intercept": compute_variance_of_mean(error, weights),
    }
