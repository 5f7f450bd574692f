"""The default knots of a fuzzy membership. The rule is ours: the paper gives none."""

from collections.abc import Sequence

import numpy as np


def compute_ramp_knots(
    values: np.ndarray, stated: Sequence[float], *, is_rising: bool
) -> tuple[float, float]:
    """The two knots of a membership.

    Two stated knots are used as they are. With none, the ramp runs between the quartiles. One is a
    critical value: the ramp is centred on it and as wide as the quartiles are apart, but narrowed
    if it would extend beyond the smallest or largest value.

    Examples
    --------
    >>> compute_ramp_knots(np.array([0, 0, 0, 0, 0, 0, 0, 4, 90.0]), (), is_rising=True)
    (0.0, 47.0)
    """
    if len(stated) == 2:
        return float(stated[0]), float(stated[1])
    lower, upper = _compute_quartiles(values, is_rising)
    if not stated:
        return lower, upper
    critical, half_width = float(stated[0]), (upper - lower) / 2
    distance_to_extreme = float(min(critical - values.min(), values.max() - critical))
    half_width = min(half_width, distance_to_extreme) if distance_to_extreme > 0 else half_width
    return critical - half_width, critical + half_width


def _compute_quartiles(values: np.ndarray, is_rising: bool) -> tuple[float, float]:
    """The quartiles; where they are one tied value, that and the median of the values beyond it."""
    lower, upper = np.quantile(values, [0.25, 0.75]).tolist()
    if lower < upper:
        return lower, upper
    above, below = values[values > upper], values[values < lower]
    if len(above) and (is_rising or not len(below)):
        return lower, float(np.median(above))
    if len(below):
        return float(np.median(below)), upper
    raise ValueError(f"its values are all {lower:g}")
