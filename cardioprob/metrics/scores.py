"""The performance of predictions, for whole batches of predictions and weightings at once."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from cardioprob.errors import DataError
from cardioprob.metrics.moments import compute_weighted_mean, subtract_mean, sum_products
from cardioprob.metrics.ranks import compute_auc
from cardioprob.metrics.recalibration import fit_recalibration
from cardioprob.metrics.ties import LOGIT_TOLERANCE
from cardioprob.options import check_choice

Kind = Literal["binary", "continuous", "ordered"]


class OrderedPrediction(NamedTuple):
    """What a model predicts for a count, or for an ordinal outcome coded 0, 1, 2 and so on.

    Attributes
    ----------
    expected, log_probability
        The expected value and the log-probability of the observed one, each (..., rows).
    probabilities
        Those of the values 0 to K - 1, as (..., rows, K). For a count with no upper limit, K
        must be so large that the probability beyond it is negligible.
    """

    expected: np.ndarray
    log_probability: np.ndarray
    probabilities: np.ndarray


def compute_metrics(
    kind: Kind,
    outcome: ArrayLike,
    prediction: ArrayLike | OrderedPrediction,
    weights: ArrayLike | None = None,
    *,
    class_values: ArrayLike | None = None,
) -> dict[str, np.ndarray]:
    """Score predictions against one outcome.

    Parameters
    ----------
    kind
        ``"binary"``: the prediction is the logit of the risk. Gives `auc`, `brier`, `log_score`,
        `slope` and `intercept`.
        ``"continuous"``: it is the expected value. Gives `r2`, `rmse`, `slope` and `intercept`.
        ``"ordered"``: it is an `OrderedPrediction`. Gives `log_score`, `rps` and `rmse`.
    outcome
        One value per row.
    prediction, weights
        Rows lie on the last axis, and leading axes broadcast. A row of weight w counts as w
        rows, so a row of weight 0 may hold any prediction.
    class_values
        For an ordinal outcome, the number that each class represents in the expected value, and
        so in `rmse`. The default is the class's index.

    Returns
    -------
    dict
        For each metric, an array over the leading axes, NaN where the metric does not exist.
        `log_score` is the mean log-probability of the outcome, so higher is better. `intercept`
        is calibration-in-the-large, with the slope fixed at 1. A logit may be infinite. If the
        outcome contradicts it, `log_score` is -inf and `slope` does not exist. A NaN prediction
        of positive weight makes every metric NaN.

    Examples
    --------
    >>> from cardioprob.metrics.scores import compute_metrics
    >>> scores = compute_metrics("binary", [0, 0, 1, 1], [[0, 0, 0, 0], [-1, 1, 0, 2]])
    >>> scores["auc"], scores["slope"].round(3)
    (array([0.5 , 0.75]), array([  nan, 0.908]))
    """
    outcome, predicted, weights = convert_arguments(kind, outcome, prediction, weights)
    with np.errstate(all="ignore"):
        if isinstance(predicted, OrderedPrediction):
            metrics = _compute_ordered_metrics(outcome, predicted, weights, class_values)
        elif kind == "binary":
            metrics = _compute_binary_metrics(outcome, predicted, weights)
        else:
            metrics = _compute_continuous_metrics(outcome, predicted, weights)
    return {metric: np.asarray(value) for metric, value in metrics.items()}


def convert_arguments(
    kind: Kind,
    outcome: ArrayLike,
    prediction: ArrayLike | OrderedPrediction,
    weights: ArrayLike | None,
) -> tuple[np.ndarray, np.ndarray | OrderedPrediction, np.ndarray]:
    """The arguments of `compute_metrics`, validated and in float64."""
    check_choice("kind", kind, get_args(Kind))
    outcome = np.asarray(outcome, dtype=float)
    weights = np.ones(len(outcome)) if weights is None else np.asarray(weights, dtype=float)
    predicted: np.ndarray | OrderedPrediction
    if kind != "ordered":
        predicted = np.asarray(prediction, dtype=float)
    elif isinstance(prediction, tuple):
        predicted = OrderedPrediction(*(np.asarray(part, dtype=float) for part in prediction))
    else:
        raise DataError("With kind='ordered', prediction must be an OrderedPrediction.")
    # A row whose weight is always 0 may have a missing outcome too.
    is_unweighted = ~weights.any(axis=tuple(range(weights.ndim - 1)))
    outcome = np.where(is_unweighted, 0, outcome)
    is_valid = np.isfinite(outcome)
    if kind != "continuous":
        is_valid &= outcome == np.clip(np.floor(outcome), 0, 1 if kind == "binary" else None)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise DataError(f"{outcome[row]:g}, at index {row}, cannot be a {kind} outcome.")
    return outcome, predicted, weights


def compute_binary_terms(outcome: np.ndarray, logit: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's Brier score and log score."""
    margin = logit * (2 * outcome - 1)
    odds = np.exp(-np.abs(margin))
    error_probability = np.where(margin > 0, odds, 1)
    error_probability /= 1 + odds
    log_score = np.minimum(margin, 0, out=margin)
    log_score -= np.log1p(odds, out=odds)
    return {"brier": np.square(error_probability, out=error_probability), "log_score": log_score}


def compute_ordered_terms(
    outcome: np.ndarray, prediction: OrderedPrediction
) -> dict[str, np.ndarray]:
    """Each row's log score and ranked probability score, Σₖ (P(Y ≤ k) - [y ≤ k])²."""
    class_count = prediction.probabilities.shape[-1]
    cdf_errors = np.cumsum(prediction.probabilities, axis=-1)
    cdf_errors -= outcome[:, None] <= np.arange(class_count)
    # An outcome beyond the listed values also adds an error at each threshold below it.
    tail_error = np.maximum(outcome - class_count, 0) * cdf_errors[..., -1] ** 2
    return {
        "log_score": prediction.log_probability,
        "rps": sum_products(cdf_errors, cdf_errors) + tail_error,
    }


def compute_errors(
    outcome: np.ndarray, prediction: OrderedPrediction, class_values: ArrayLike | None
) -> np.ndarray:
    """Each row's observed value minus its expected value, in the units of `class_values`."""
    if class_values is not None:
        outcome = np.asarray(class_values, dtype=float)[outcome.astype(int)]
    return outcome - prediction.expected


def _compute_means(terms: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, np.ndarray]:
    return {metric: compute_weighted_mean(values, weights) for metric, values in terms.items()}


def _compute_binary_metrics(
    outcome: np.ndarray, logit: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    area = compute_auc(outcome, logit, weights, tolerance=LOGIT_TOLERANCE)
    slope = fit_recalibration(outcome, logit, weights, free_slope=True)[..., 1]
    intercept = fit_recalibration(outcome, logit, weights, free_slope=False)[..., 0]
    return {
        "auc": area,
        **_compute_means(compute_binary_terms(outcome, logit), weights),
        "slope": slope.reshape(area.shape),
        "intercept": intercept.reshape(area.shape),
    }


def _compute_continuous_metrics(
    outcome: np.ndarray, expected: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    error = outcome - expected
    mse = compute_weighted_mean(error**2, weights)
    centred_outcome = subtract_mean(outcome, weights)
    centred_prediction = subtract_mean(expected, weights)
    outcome_variance = compute_weighted_mean(centred_outcome**2, weights)
    prediction_variance = compute_weighted_mean(centred_prediction**2, weights)
    covariance = compute_weighted_mean(centred_prediction * centred_outcome, weights)
    # Centring a constant leaves rounding error, which must not be divided by.
    rounding_variance = 1e-24 * compute_weighted_mean(outcome**2, weights)
    prediction_varies = prediction_variance > rounding_variance + 1e-24 * compute_weighted_mean(
        expected**2, weights
    )
    return {
        "r2": np.where(outcome_variance > rounding_variance, 1 - mse / outcome_variance, np.nan),
        "rmse": np.sqrt(mse),
        "slope": np.where(prediction_varies, covariance / prediction_variance, np.nan),
        "intercept": compute_weighted_mean(error, weights),
    }


def _compute_ordered_metrics(
    outcome: np.ndarray,
    prediction: OrderedPrediction,
    weights: np.ndarray,
    class_values: ArrayLike | None,
) -> dict[str, np.ndarray]:
    metrics = _compute_means(compute_ordered_terms(outcome, prediction), weights)
    error = compute_errors(outcome, prediction, class_values)
    metrics["rmse"] = np.sqrt(compute_weighted_mean(error**2, weights))
    return metrics
