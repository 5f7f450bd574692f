"""Detection of scores that are equal apart from floating-point rounding.

The test is local, so neither the units nor an outlier affects it: a run of nearly equal scores is
one tie if it spans a few units in the last place, or if it is narrow and far from its neighbours.
"""

import numpy as np

#: Fitted logits that are mathematically equal agree to this absolute tolerance.
LOGIT_TOLERANCE = 1e-10
_ULP_TOLERANCE = 16 * np.finfo(float).eps
# The relative error of a difference such as 105.3 - 105.1.
_CANCELLATION_TOLERANCE = 1e-12
_MAX_WIDTH_TO_GAP = 1e-6  # The largest ratio of a run's width to its distance from the next score.


def find_tie_starts(ascending: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Mark each sorted score that differs from the one before it on the last axis.

    Scores within the absolute `tolerance` tie, as do those that differ by rounding.
    """
    starts = np.ones(ascending.shape, dtype=bool)
    previous, current = ascending[..., :-1], ascending[..., 1:]
    np.not_equal(current, previous, out=starts[..., 1:])
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = current - previous
        is_near = gaps < _CANCELLATION_TOLERANCE * np.abs(current) + (
            tolerance + _CANCELLATION_TOLERANCE
        )
        affected = (is_near & starts[..., 1:]).any(axis=-1)
        for index in map(tuple, np.argwhere(affected)):
            distinct = starts[index]
            distinct[distinct.copy()] = _find_run_starts(ascending[index][distinct], tolerance)
    return starts


def merge_ties(score: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Replace each score in one column by the lowest score that ties with it."""
    ascending = np.sort(score)
    starts = find_tie_starts(ascending, tolerance)
    if (starts[1:] == (ascending[1:] != ascending[:-1])).all():
        return score
    lowest = ascending[starts]
    return lowest[np.searchsorted(lowest, score, side="right") - 1]


def _find_run_starts(distinct: np.ndarray, tolerance: float) -> np.ndarray:
    """`find_tie_starts` for strictly increasing scores."""
    values = np.where(_find_cancelled_zeros(distinct), 0, distinct)
    gaps, is_integer = np.diff(values), values == np.floor(values)
    is_near = gaps < _CANCELLATION_TOLERANCE * np.abs(values[1:]) + tolerance
    is_near &= ~(is_integer[1:] & is_integer[:-1])  # Distinct integers are exact, however large.
    first = np.flatnonzero(np.append(True, ~is_near))
    last = np.append(first[1:], len(values)) - 1
    width, magnitude = values[last] - values[first], np.abs(values[first])
    padded_gaps = np.pad(gaps, 1, constant_values=np.nan)
    is_isolated = width < _MAX_WIDTH_TO_GAP * np.fmin(padded_gaps[first], padded_gaps[last + 1])
    # Distinct risks near 1 differ only in their last digits.
    is_saturated = (magnitude < 1) & (magnitude > 1 - _CANCELLATION_TOLERANCE)
    relative_tolerance = np.where(
        is_isolated & ~is_saturated, _CANCELLATION_TOLERANCE, _ULP_TOLERANCE
    )
    is_tied = np.repeat(width <= relative_tolerance * magnitude + tolerance, last - first + 1)
    return np.append(True, ~((is_near & is_tied[1:]) | (gaps == 0)))


def _find_cancelled_zeros(values: np.ndarray) -> np.ndarray:
    """Residues such as 0.1 + 0.2 - 0.3, which unlike a small risk have few significant bits."""
    magnitude = np.abs(values)
    scale = min(magnitude.max(where=np.isfinite(values), initial=0), 1)
    return (magnitude < _CANCELLATION_TOLERANCE * scale) & (np.frexp(values)[0] * 256 % 1 == 0)
