"""Logistic regressions of an outcome on its predicted logit, thousands at a time.

Arrays are (fits, rows) and coefficients are (fits, 2): the intercept, then the slope. The outcome
appears as `sign`: 1 for an event and -1 for none.
"""

import numpy as np

from cardioprob.metrics.logistic import LogisticBatch, fit_logistic
from cardioprob.metrics.moments import compute_weighted_mean, sum_products

_LOGIT_STEP_TOLERANCE = 1e-3
# Logits closer than this, relative to their size, differ by rounding error alone.
_OVERLAP_TOLERANCE = 1e-9
_SATURATED_LOGIT = 1e3  # Its risk is exactly 0 or 1 in float64.
_BLOCK_SIZE = 2**16  # Logits per block, so that the temporaries stay in the CPU cache.


def fit_recalibration(
    outcome: np.ndarray, logit: np.ndarray, weights: np.ndarray, *, free_slope: bool
) -> np.ndarray:
    """Fit logit P(event) = a + b × logit, or the same with b fixed at 1.

    Leading axes of `logit` and `weights` broadcast, and (a, b) is on the result's last axis. It
    is NaN where there is no finite maximum, where a logit of positive weight is NaN, and where
    logits in the hundreds leave the likelihood flat to machine precision. With infinite logits it
    is the limit of the fit as they grow, unless that limit has a slope of 0.
    """
    sign = 2.0 * outcome - 1
    logit, weights = np.broadcast_arrays(np.atleast_2d(logit), weights)
    fitted = np.empty((*logit.shape[:-1], 2))
    fits_per_block = max(_BLOCK_SIZE // max(len(sign), 1), 1)
    with np.errstate(all="ignore"):
        for leading_index in np.ndindex(logit.shape[:-2]):
            for start in range(0, logit.shape[-2], fits_per_block):
                block = (*leading_index, slice(start, start + fits_per_block))
                is_finite = np.isfinite(logit[block]).all()
                fit_block = _fit_finite_logits if is_finite else _fit_nonfinite_logits
                fitted[block] = fit_block(sign, logit[block], weights[block], free_slope)
    return fitted


def _fit_nonfinite_logits(
    sign: np.ndarray, logit: np.ndarray, weights: np.ndarray, free_slope: bool
) -> np.ndarray:
    """The limit of the fit for logits that may be infinite or NaN."""
    logit = np.where(weights > 0, logit, 0)
    infinite = np.isinf(logit)
    contradicted = infinite & (sign * logit < 0)
    if free_slope:
        finite_logit = np.where(infinite, 0, logit)
        fitted = _fit_finite_logits(sign, finite_logit, weights * ~infinite, free_slope)
        fitted[contradicted.any(axis=-1) | (infinite.any(axis=-1) & (fitted[:, 1] < 0))] = np.nan
        return fitted
    # The intercept equates expected and observed events, so a contradicted row keeps its weight.
    saturated = np.where(infinite, np.copysign(_SATURATED_LOGIT, logit), logit)
    fitted = _fit_finite_logits(sign, saturated, weights * (contradicted | ~infinite), free_slope)
    remaining_events = weights @ (sign > 0) - sum_products(weights, logit == np.inf)
    fitted[(remaining_events <= 0) | (remaining_events >= sum_products(weights, ~infinite))] = (
        np.nan
    )
    return fitted


def _fit_finite_logits(
    sign: np.ndarray, logit: np.ndarray, weights: np.ndarray, free_slope: bool
) -> np.ndarray:
    """Undamped steps from perfect calibration solve most fits, and damped ones the rest."""
    batch = LogisticBatch(sign, logit[None], weights, free_slope)
    initial = np.tile([0.0, 1.0], (len(logit), 1))
    fitted = fit_logistic(batch, initial, damped=False, logit_tolerance=_LOGIT_STEP_TOLERANCE)
    failed = np.flatnonzero(np.isnan(fitted[:, 0]))
    if len(failed):
        retried = failed[_has_finite_maximum(sign, logit[failed], weights[failed], free_slope)]
        fitted[retried] = _fit_centred_logits(sign, logit[retried], weights[retried], free_slope)
    return fitted


def _has_finite_maximum(
    sign: np.ndarray, logit: np.ndarray, weights: np.ndarray, free_slope: bool
) -> np.ndarray:
    """An intercept needs both classes; a slope needs their ranges of logits to overlap."""
    class_masks = (weights > 0) & (sign > 0), (weights > 0) & (sign < 0)
    minima = [logit.min(axis=-1, where=mask, initial=np.inf) for mask in class_masks]
    maxima = [logit.max(axis=-1, where=mask, initial=-np.inf) for mask in class_masks]
    if not free_slope:
        return np.isfinite(minima).all(axis=0)
    overlaps = np.subtract(maxima, minima[::-1]) > _OVERLAP_TOLERANCE * (1 + np.abs(maxima))
    return overlaps.all(axis=0)


def _fit_centred_logits(
    sign: np.ndarray, logit: np.ndarray, weights: np.ndarray, free_slope: bool
) -> np.ndarray:
    """Damped steps from the log odds of the prevalence, on centred logits."""
    mean_logit = compute_weighted_mean(logit, weights)
    centred = np.where(weights > 0, logit - mean_logit[:, None], 0)
    log_odds = np.log(weights @ (sign > 0) / (weights @ (sign < 0)))
    initial = np.column_stack([log_odds, np.full(len(logit), 0.0 if free_slope else 1.0)])
    batch = LogisticBatch(sign, centred[None], weights, free_slope)
    fitted = fit_logistic(batch, initial, damped=True, logit_tolerance=_LOGIT_STEP_TOLERANCE)
    fitted[:, 0] -= fitted[:, 1] * mean_logit
    return fitted
