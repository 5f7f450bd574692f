"""Piecewise-linear memberships, for NumPy and JAX arrays alike."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from cardioprob.likelihoods.special import softplus


def high(x: ArrayLike, lower: ArrayLike, upper: ArrayLike, *, rounding: float = 0.0) -> Array:
    """Membership of "high": 0 up to `lower`, 1 from `upper`, and a straight line between.

    Parameters
    ----------
    x, lower, upper
        Values and knots. JAX differentiates with respect to all three.
    rounding
        The scale, in the units of `x`, of a softplus that replaces each corner.

    Examples
    --------
    >>> high(np.array([0.0, 5.0, 30.0]), 0, 20).tolist()
    [0.0, 0.25, 1.0]
    """
    values, start, end = map(_promote_integers, (x, lower, upper))
    if rounding:
        rise = softplus((values - start) / rounding) - softplus((values - end) / rounding)
        return rise * rounding / (end - start)
    fraction = (values - start) / (end - start)
    return (jnp if isinstance(fraction, jax.Array) else np).clip(fraction, 0.0, 1.0)


def low(x: ArrayLike, lower: ArrayLike, upper: ArrayLike, *, rounding: float = 0.0) -> Array:
    """Membership of "low": 1 up to `lower` and 0 from `upper`. See `high`.

    Examples
    --------
    >>> low(np.array([8.0, 35.0, 60.0]), 30, 50).tolist()
    [1.0, 0.75, 0.0]
    """
    return 1 - high(x, lower, upper, rounding=rounding)


def _promote_integers(values: Any) -> Any:
    """Integer and Boolean arrays as floats, since their differences overflow."""
    is_integer = hasattr(values, "dtype") and values.dtype.kind in "biu"
    return values.astype(float) if is_integer else values
