"""Which values of a design column are outliers, so that they do not set its scale.

Outliers stay in the likelihood. Only the standardisation, and so the default priors, the starts
and the optimiser's tolerances, leave them out.
"""

import math
from typing import NamedTuple

import numpy as np

_FENCE_MADS = 12.0  # median absolute deviations: 8 standard deviations of a normal column
_MIN_INLIER_FRACTION = 0.75  # a spline's column is near 0 in half of the rows, and has no outliers
SCREENING_ROWS = 512
_CLUSTER_SD = 1 / 6  # the SD of a narrow cluster, as a fraction of its column's scale


class Fences(NamedTuple):
    """By column, the median and the largest distance from it that an inlier may have."""

    median: np.ndarray
    radius: np.ndarray

    def measure_distances(self, x: np.ndarray) -> np.ndarray:
        """Each value's distance from the median, by column and row. It is over 1 for an outlier."""
        deviations: np.ndarray = x - self.median[:, None]
        distances: np.ndarray = np.abs(deviations)
        return distances / self.radius[:, None]

    def clip(self, x: np.ndarray) -> np.ndarray:
        """The design with each outlier moved to its fence."""
        lower: np.ndarray = self.median - self.radius
        upper: np.ndarray = self.median + self.radius
        return x.clip(lower[:, None], upper[:, None])

    def standardise(self, centre: np.ndarray, scale: np.ndarray) -> "Fences":
        """The fences of the standardised columns."""
        return Fences((self.median - centre) / scale, self.radius / scale)


def find_fences(
    x: np.ndarray, weights: np.ndarray | None, extremes: np.ndarray | None = None
) -> Fences | None:
    """The fences of a design by column and row, or None if it has no outlier.

    If `x` is a sample, `extremes` has each column's minimum and maximum in the whole cohort.
    """
    if extremes is None:
        extremes = np.array([x.min(axis=1), x.max(axis=1)]).T
    median, radius = np.zeros(len(x)), np.full(len(x), np.inf)
    for column in _screen_columns(x, extremes) if weights is None else range(len(x)):
        column_median, column_radius = _compute_fence(x[column], weights)
        if np.abs(extremes[column] - column_median).max() > column_radius:
            median[column], radius[column] = column_median, column_radius
    return Fences(median, radius) if np.isfinite(radius).any() else None


class Cluster(NamedTuple):
    """A range of one column that holds a tenth of the rows."""

    column: int
    start: float
    width: float


def find_narrow_cluster(x: np.ndarray) -> Cluster | None:
    """The narrowest cluster in standardised columns, if it is far narrower than their scale.

    Troponin has one in the patients without infarction, however many others there are.
    """
    sample = np.sort(x, axis=1)
    count = max(sample.shape[1] // 10, 5)
    widths = sample[:, count:] - sample[:, :-count]
    widths[widths <= 1e-14] = np.inf  # tie_counts set no scale
    # The central tenth of a normal sample is a quarter of an SD wide.
    if not widths.min(initial=np.inf) < _CLUSTER_SD / 4:
        return None
    column, index = divmod(int(widths.argmin()), widths.shape[1])
    return Cluster(column, sample[column, index], widths[column, index])


def _screen_columns(x: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """The columns that may have outliers, by a fast test on a subsample."""
    stride = math.ceil(x.shape[1] / SCREENING_ROWS)
    sample = np.sort(x[:, ::stride], axis=1)
    count = sample.shape[1]
    median = sample[:, (count - 1) // 2, None]
    deviations = np.sort(np.abs(sample - median), axis=1)
    tie_counts = np.minimum((deviations == 0).sum(axis=1), count - 1)
    mad = deviations[np.arange(len(x)), (tie_counts + count - 1) // 2]
    max_deviations: np.ndarray = np.abs(extremes - median).max(axis=1)
    return np.flatnonzero(max_deviations > 0.7 * _FENCE_MADS * mad)


def _compute_fence(values: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    """The median and the radius. Values tied with the median, as zeros often are, set no scale."""
    (median,) = _compute_quantiles(values, weights, [0.5])
    deviations = np.abs(values - median)
    min_radius, large_deviation = _compute_quantiles(
        deviations, weights, [_MIN_INLIER_FRACTION, 0.95]
    )
    is_untied = deviations > 1e-13 * max(abs(median), large_deviation)
    if not is_untied.any():
        return median, np.inf
    (mad,) = _compute_quantiles(
        deviations[is_untied], None if weights is None else weights[is_untied], [0.5]
    )
    # The factor keeps rounding from deciding on which side a value at the fence falls.
    return median, max(_FENCE_MADS * mad, min_radius) * (1 + 1e-9)


def _compute_quantiles(
    values: np.ndarray, weights: np.ndarray | None, probabilities: list[float]
) -> np.ndarray:
    """Quantiles that are observed values. `np.quantile` is far slower on a small array."""
    if weights is None:
        indices = [math.ceil(probability * len(values)) - 1 for probability in probabilities]
        return np.sort(values)[indices]
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    targets: np.ndarray = np.multiply(probabilities, cumulative[-1])
    return values[order[np.searchsorted(cumulative, targets)]]
