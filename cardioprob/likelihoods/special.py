"""Special functions that keep their digits, and their derivatives, at the limits."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

_TABLED = 32
_GAPS = np.array([y * math.log(max(y, 1)) - y - math.lgamma(y + 1) for y in range(_TABLED)])


def get_max_exponent(like: Array) -> float:
    """The largest exponent whose exponential can still be raised to the fourth power."""
    return math.log(float(jnp.finfo(like.dtype).max)) / 4.5


def cap_values(x: Array, cap: float) -> Array:
    """min(x, cap), with a cheaper derivative than `jnp.minimum`, which allows for ties."""
    return jnp.where(x > cap, cap, x)


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """log(1 + exp(x))."""
    return jnp.maximum(x, 0) + jnp.log1p(jnp.exp(-jnp.abs(x)))


@softplus.defjvp
def _differentiate_softplus(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return softplus(*primals), jax.nn.sigmoid(*primals) * tangents[0]


def compute_entropy_term(y: Array) -> Array:
    """t(y) = y log y - y, with t(0) = 0."""
    return y * jnp.log(jnp.maximum(y, 1)) - y


def _compute_stirling_tail(inverse: Array) -> Array:
    """log Γ(x) - (x - ½) log x + x - ½ log 2π at x = 1/inverse, for x ≥ 32."""
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))


def compute_stirling_gap(y: Array) -> Array:
    """h(y) = t(y) - log y!, for whole y below 32 and any y above."""
    large = jnp.maximum(y, _TABLED)
    series = -0.5 * jnp.log(2 * math.pi * large) - _compute_stirling_tail(1 / large)
    return jnp.where(y < _TABLED, _look_up(jnp.asarray(_GAPS, y.dtype), y), series)


def log1p_ratio(x: Array) -> Array:
    """log(1 + x) / x, smooth through x = 0."""
    near = x < 2e-3
    small, large = jnp.where(near, x, 0), jnp.where(near, 1, x)
    series = 1 - small * (1 / 2 - small * (1 / 3 - small * (1 / 4 - small * (0.2 - small / 6))))
    return jnp.where(near, series, jnp.log1p(large) / large)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def log_rising(y: Array, alpha: Array, order: int = 0) -> Array:
    """Σ log(1 + j alpha) over j < y, for one alpha; or its derivative of that order in alpha.

    This is log Γ(y + 1/alpha) - log Γ(1/alpha) + y log alpha without the cancellation that ruins
    that form as alpha → 0. A table serves the first terms and Stirling's series the rest. Each
    derivative has a table of its own, which is far cheaper than differentiating a look-up.
    """

    def table(alpha: Array) -> Array:
        steps = jnp.log1p(alpha * np.arange(_TABLED, dtype=alpha.dtype))
        return np.tri(_TABLED + 1, _TABLED, -1, dtype=alpha.dtype) @ steps

    def rest(alpha: Array) -> Array:
        more, base = jnp.maximum(y - _TABLED, 0), 1 + alpha * _TABLED
        inverse = alpha / base
        growth = more * inverse
        tails = _compute_stirling_tail(inverse / (1 + growth)) - _compute_stirling_tail(inverse)
        return more * (log1p_ratio(growth) * (1 + growth - inverse / 2) - 1 + jnp.log(base)) + tails

    def differentiate(
        function: Callable[[Array], Array], derivative_order: int, at: Array
    ) -> Array:
        if not derivative_order:
            return function(at)
        return jax.jvp(
            partial(differentiate, function, derivative_order - 1), (at,), (jnp.ones_like(at),)
        )[1]

    large = lax.cond(
        jnp.max(y) > _TABLED, lambda: differentiate(rest, order, alpha), lambda: jnp.zeros_like(y)
    )
    return _look_up(differentiate(table, order, alpha), y) + large


@log_rising.defjvp
def _differentiate_log_rising(order: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    return log_rising(*primals, order), log_rising(*primals, order + 1) * tangents[1]


def _look_up(table: Array, y: Array) -> Array:
    return table.at[jnp.clip(y, 0, len(table) - 1).astype(jnp.int32)].get(mode="promise_in_bounds")
