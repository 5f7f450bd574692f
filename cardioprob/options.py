"""Validation of user options, with uniform error messages."""

from numbers import Integral, Real

import numpy as np

from cardioprob.errors import DataError

_MAX_INTEGER = 2**62


def check_integer(name: str, value: object, minimum: int, maximum: float = _MAX_INTEGER) -> None:
    """Raise `DataError` unless `value` is an integer in [minimum, maximum]."""
    if (
        isinstance(value, Integral)
        and not isinstance(value, bool)
        and minimum <= int(value) <= maximum
    ):
        return
    bounds = f"from {minimum} to {maximum:,}" if maximum < _MAX_INTEGER else f">= {minimum}"
    raise DataError(f"`{name}` must be an integer {bounds}; got {value!r}.")


def check_choice(name: str, value: object, choices: tuple[str | bool, ...]) -> None:
    """Raise `DataError` unless `value` is one of `choices`."""
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise DataError(f"`{name}` must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_level(level: object) -> None:
    """Raise `DataError` unless the confidence level is in (0, 1)."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise DataError(
            f"An interval's level must be between 0 and 1, such as 0.95; got {level!r}."
        )
