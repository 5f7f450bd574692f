"""Observed against predicted risk: a smooth curve with its band, and grouped bins."""

__lazy_modules__ = ["scipy.interpolate"]

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from cardioprob.errors import ConvergenceError, DataError
from cardioprob.metrics.input_validation import count_by_risk
from cardioprob.metrics.logistic import LogisticBatch, compute_derivatives, fit_logistic
from cardioprob.metrics.moments import Z95, compute_wilson_interval
from cardioprob.metrics.score_counts import ScoreCounts

# The knots' quantiles, by the minimum number of patients in the smaller class.
_KNOT_QUANTILES = {
    200: (0.05, 0.275, 0.5, 0.725, 0.95),
    50: (0.05, 0.35, 0.65, 0.95),
    10: (0.1, 0.5, 0.9),
    0: (0.1, 0.9),
}
_MAX_UNSMOOTHED_RISKS = 5  # Up to this many distinct risks are not smoothed.
# Nor are up to _MAX_LARGE_GROUPS of them, with a median of _MIN_LARGE_GROUP_SIZE patients.
_MAX_LARGE_GROUPS, _MIN_LARGE_GROUP_SIZE = 20, 50
_MAX_LOGIT_GAP = 2.0  # Between adjacent risks of one segment of the curve, in logits.
_MIN_KNOT_SPACING = 0.01  # Between knots, in logits.
_LOGIT_STEP_TOLERANCE = 1e-5
_GRID_SIZE = 100
_COLUMNS = ["predicted", "observed", "lower", "upper"]


def calibration_bins(
    outcome: ArrayLike, risk: ArrayLike, *, weights: ArrayLike | None = None, bins: int = 10
) -> pd.DataFrame:
    """The observed risk in groups of about equal size. Equal risks always share a group.

    Parameters
    ----------
    outcome, risk, weights
        Per row: 0 or 1, the predicted probability of 1, and the number of patients.
    bins
        The maximum number of groups.

    Returns
    -------
    DataFrame
        `n`, `events`, the mean `predicted` risk, and the `observed` one with Wilson's 95% interval
        as `lower` and `upper`.

    Examples
    --------
    >>> from cardioprob.metrics.calibration import calibration_bins
    >>> calibration_bins([0, 1], [0.3, 0.3]).round(3)
       n  events  predicted  observed  lower  upper
    0  2       1        0.3       0.5  0.095  0.905
    """
    if not isinstance(bins, Integral) or bins < 1:
        raise DataError(f"bins must be an integer >= 1; got {bins!r}.")
    counts = count_by_risk(outcome, risk, weights)
    sizes = counts.cases + counts.controls
    bin_indices = (np.cumsum(sizes) - sizes / 2) * bins // sizes.sum()
    return _summarise_groups(counts, np.flatnonzero(np.diff(bin_indices, prepend=-1)))


def _summarise_groups(counts: ScoreCounts, starts: np.ndarray) -> pd.DataFrame:
    _, events, non_events = counts.merge_runs(starts)
    patient_count = events + non_events
    expected = np.add.reduceat(counts.values * (counts.cases + counts.controls), starts)
    lower, upper = compute_wilson_interval(events / patient_count, patient_count)
    return pd.DataFrame(
        {
            "n": patient_count.astype(int),
            "events": events.astype(int),
            "predicted": expected / patient_count,
            "observed": events / patient_count,
            "lower": lower,
            "upper": upper,
        }
    )


def calibration_curve(
    outcome: ArrayLike, risk: ArrayLike, *, weights: ArrayLike | None = None
) -> pd.DataFrame:
    """The observed risk as a smooth function of the predicted one, with a pointwise 95% band.

    The curve is a logistic regression on a natural cubic spline of logit(risk), with 2 to 5 knots
    as the number of events allows. Half an event and half a non-event at each knot keep it finite
    when events are few. A gap of over 2 in logit(risk) divides the curve into segments that are
    fitted separately, so a risk of 0 or 1 does not affect the others. With five distinct risks or
    fewer, or up to 20 with a median of 50 patients, each gets one row with its observed proportion
    and Wilson's interval; with one class, all patients share one such row.

    Parameters
    ----------
    outcome, risk, weights
        Per row: 0 or 1, the predicted probability of 1, and the number of patients.

    Returns
    -------
    DataFrame
        `predicted`, `observed`, `lower` and `upper`, from the lowest risk to the highest.

    Examples
    --------
    >>> from cardioprob.metrics.calibration import calibration_curve
    >>> calibration_curve([0, 1, 0, 1], [0.2, 0.2, 0.6, 0.6], weights=[8, 2, 5, 5]).round(2)
       predicted  observed  lower  upper
    0        0.2       0.2   0.06   0.51
    1        0.6       0.5   0.24   0.76
    """
    counts = count_by_risk(outcome, risk, weights)
    if not counts.has_both_classes and len(counts.values) > _MAX_UNSMOOTHED_RISKS:
        return _pool_risks(counts)
    # On the logit scale an outlying risk would dominate the curve, so each segment has its own fit.
    breaks = np.flatnonzero(np.diff(logit(counts.values)) > _MAX_LOGIT_GAP) + 1
    split_columns = [np.split(column, breaks) for column in counts]
    segments = [ScoreCounts(*columns) for columns in zip(*split_columns, strict=True)]
    return pd.concat(map(_smooth_risks, segments), ignore_index=True)


def _pool_risks(counts: ScoreCounts) -> pd.DataFrame:
    return _summarise_groups(counts, np.array([0]))[_COLUMNS]


def _smooth_risks(counts: ScoreCounts) -> pd.DataFrame:
    """The curve over one segment of the risks."""
    sizes, logits = counts.cases + counts.controls, logit(counts.values)
    has_large_groups = (
        len(logits) <= _MAX_LARGE_GROUPS and np.median(sizes) >= _MIN_LARGE_GROUP_SIZE
    )
    if len(logits) <= _MAX_UNSMOOTHED_RISKS or has_large_groups:
        return _summarise_groups(counts, np.arange(len(logits)))[_COLUMNS]
    if logits[-1] - logits[0] < _MIN_KNOT_SPACING or not counts.has_both_classes:
        return _pool_risks(counts)
    knots = _choose_knots(logits, counts)
    coefficients, covariance = _fit_spline(logits, counts, knots)
    grid = np.linspace(counts.values[0], counts.values[-1], _GRID_SIZE)
    basis = _compute_spline_basis(logit(grid), knots)
    centre = basis @ coefficients
    half_width = Z95 * np.sqrt(np.vecdot(basis @ covariance, basis))
    columns = grid, expit(centre), expit(centre - half_width), expit(centre + half_width)
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _choose_knots(logits: np.ndarray, counts: ScoreCounts) -> np.ndarray:
    """Knots at quantiles of the patients, with heavily tied risks down-weighted."""
    minority_count = min(counts.cases.sum(), counts.controls.sum())
    quantiles = next(
        levels for min_count, levels in _KNOT_QUANTILES.items() if minority_count >= min_count
    )
    sizes = counts.cases + counts.controls
    # Risks within _MIN_KNOT_SPACING cannot hold two knots, so they share one weight limit.
    starts = np.flatnonzero(np.diff(logits // _MIN_KNOT_SPACING, prepend=-np.inf))
    values, sizes = logits[starts], np.add.reduceat(sizes, starts)
    max_weight_fraction = max(np.diff(quantiles).min() / 2, 1 / len(sizes))
    while sizes.max() > 1.01 * max_weight_fraction * sizes.sum():
        sizes = np.minimum(sizes, max_weight_fraction * sizes.sum())
    knots = np.unique(np.quantile(values, quantiles, weights=sizes, method="inverted_cdf"))
    knots = knots[np.diff(knots, prepend=-np.inf) >= _MIN_KNOT_SPACING]
    return knots if len(knots) > 1 else logits[[0, -1]]


def _compute_spline_basis(logits: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A natural cubic spline basis whose coefficients are the curve's values at the knots.

    The first column is replaced by the intercept, so the others are relative to the first knot.
    """
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    clipped = np.clip(logits, knots[0], knots[-1])
    basis = spline(clipped) + (logits - clipped)[:, None] * spline(clipped, 1)
    basis[:, 0] = 1
    return basis


def _fit_spline(
    logits: np.ndarray, counts: ScoreCounts, knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The spline's coefficients and covariance, with half a case and half a control per knot."""
    basis = _compute_spline_basis(np.append(logits, knots), knots)
    pseudocounts = np.full(len(knots), 0.5)
    cases, controls = (
        np.append(counts.cases, pseudocounts),
        np.append(counts.controls, pseudocounts),
    )
    case_rows, control_rows = np.flatnonzero(cases), np.flatnonzero(controls)
    sign = np.repeat([1.0, -1.0], [len(case_rows), len(control_rows)])
    covariates = basis.T[1:].take(np.append(case_rows, control_rows), axis=1)
    weights = np.append(cases[case_rows], controls[control_rows])
    batch = LogisticBatch(sign, covariates[:, None], weights[None])
    # At perfect calibration the curve's value at each knot is the knot itself.
    initial = np.append(knots[0], knots[1:] - knots[0])[None]
    with np.errstate(all="ignore"):
        fitted = fit_logistic(batch, initial, damped=False, logit_tolerance=_LOGIT_STEP_TOLERANCE)
        if np.isnan(fitted).any():
            initial[0, 0], initial[0, 1:] = np.log(cases.sum() / controls.sum()), 0
            fitted = fit_logistic(
                batch,
                initial,
                damped=True,
                logit_tolerance=_LOGIT_STEP_TOLERANCE,
                decrement_tolerance=1e-10,
            )
        information = compute_derivatives(batch, fitted)[:, :-1, 0]
    if np.isnan(fitted).any():
        raise ConvergenceError(
            "The calibration curve did not converge. Use calibration_bins or bins= instead."
        )
    return fitted[0], np.linalg.inv(information)
