"""Intervals and tests from an estimate, its standard error and its degrees of freedom."""

import numpy as np
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from cardioprob.results.estimate import UNBOUNDED, Bounds, Interval

type Dof = float | np.ndarray


def compute_critical_value(dof: Dof, level: float) -> Dof:
    """The multiple of a standard error that gives an interval, for one or several `dof`."""
    probability = (1 + level) / 2
    return ndtri(probability) if np.all(np.isinf(dof)) else stdtrit(dof, probability)


def compute_wald_interval(
    estimate: np.ndarray, se: np.ndarray, dof: Dof, level: float, bounds: Bounds = UNBOUNDED
) -> Interval:
    """A symmetric interval on the scale where the bounds are at infinity, such as the logit."""
    lowest, highest = bounds
    margins: np.ndarray = np.multiply.outer([-1, 1], compute_critical_value(dof, level) * se)
    if np.isinf(lowest):
        return Interval(estimate, se, *(estimate + margins))
    with np.errstate(all="ignore"):
        distance = estimate - lowest
        if np.isinf(highest):
            limits = lowest + distance * np.exp(margins / distance)
        else:
            width = highest - lowest
            fraction = distance / width
            logit_margins = margins / (width * fraction * (1 - fraction))
            limits = lowest + width * expit(logit(fraction) + logit_margins)
    return Interval(estimate, se, *limits)


def compute_wald_p(interval: Interval, dof: Dof) -> np.ndarray:
    """Two-sided p-values for 0."""
    se = np.where(interval.se > 0, interval.se, np.nan)
    return 2 * stdtr(dof, -np.abs(interval.estimate) / se)
