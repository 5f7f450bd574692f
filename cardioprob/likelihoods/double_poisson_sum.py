"""The double Poisson's normalising sum, at a cost that is bounded for any mean.

In natural coordinates, eta = phi log mu, the terms are exp(h(y) + y eta - phi t(y)): an
exponential family, so the derivatives of the log sum are the moments of (y, -t(y)). Three methods
cover the plane: a power series for the usual small means, quadrature over the window where the
terms matter, and an asymptotic series for very large means.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from cardioprob.likelihoods.special import (
    cap_values,
    compute_entropy_term,
    compute_stirling_gap,
    get_max_exponent,
)
from cardioprob.likelihoods.summation import (
    INTEGERS,
    JOIN,
    NEGLIGIBLE,
    compute_end_weights,
    compute_legendre_rule,
)

_SERIES_TERMS, _SERIES_CHUNK = 512, 16
_NODES = 56


def log_total(eta: Array, phi: Array) -> Array:
    """log Σ exp(h(y) + y eta - phi t(y)) over y = 0, 1, 2, …"""
    phi = _floor_phi(phi)
    large = eta > phi * jnp.log(jnp.maximum(1000 / phi, jnp.maximum(1000, 4 * phi)))
    log_mu = cap_values(jnp.where(large, eta, phi) / phi, get_max_exponent(eta))
    size = phi * jnp.exp(log_mu)
    inverse, first = 1 / jnp.where(large, size, 1), (1 - phi) / 12
    third = 2 * first + first**2 / 2 - (1 - phi**3) / 360
    asymptotic = size - jnp.log(phi) / 2 + inverse * (first + inverse * (first + inverse * third))
    return jnp.where(large, asymptotic, _log_sum(jnp.where(large, -10, eta), phi))


def find_window_start(eta: Array, phi: Array) -> Array:
    """A count below which the terms are negligible."""
    mu, radius = _find_mode_and_radius(eta, _floor_phi(phi))
    return jnp.maximum(jnp.floor(mu - radius) - 1, 0)


def find_window(eta: Array, phi: Array) -> tuple[Array, Array, Array]:
    """The first count whose term matters, mu, and the last such count."""
    phi = _floor_phi(phi)
    first, (mu, radius) = find_window_start(eta, phi), _find_mode_and_radius(eta, phi)
    # Newton's method loses its precision at a large mean, where the terms are nearly normal.
    last = jnp.where(radius < mu / 100, mu + 1.01 * radius, _find_window_end(eta, phi))
    return first, mu, jnp.ceil(last)


def _floor_phi(phi: Array) -> Array:
    return jnp.maximum(phi, jnp.finfo(phi.dtype).eps ** 1.5)


def _find_mode_and_radius(eta: Array, phi: Array) -> tuple[Array, Array]:
    mu = jnp.exp(jnp.minimum(eta / phi, get_max_exponent(eta)))
    return mu, jnp.sqrt(2 * NEGLIGIBLE * mu / phi)


@jax.custom_jvp
def _log_sum(eta: Array, phi: Array) -> Array:
    return _compute_first_moments(eta, phi)[0]


@_log_sum.defjvp
def _differentiate_log_sum(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple:
    value, mean_y, mean_t = _compute_first_moments(*primals)
    return value, mean_y * tangents[0] - mean_t * tangents[1]


@jax.custom_jvp
def _compute_first_moments(eta: Array, phi: Array) -> tuple[Array, ...]:
    return _compute_moments(eta, phi, 3)


@_compute_first_moments.defjvp
def _differentiate_first_moments(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple:
    value, mean_y, mean_t, yy, yt, tt = _compute_moments(*primals, 6)
    pairs = ((mean_y, mean_t), (yy, yt), (yt, tt))
    return (value, mean_y, mean_t), tuple(y * tangents[0] - t * tangents[1] for y, t in pairs)


def _compute_moments(eta: Array, phi: Array, count: int) -> tuple[Array, ...]:
    """The first `count` of: the log sum, E y, E t, var y, cov(y, t), var t."""

    def general() -> tuple[Array, ...]:
        return _integrate_moments(*jnp.broadcast_arrays(eta, phi))[:count]

    if phi.ndim:
        return general()
    suffices, series = _sum_power_series(eta, phi, count)
    return lax.cond(suffices, series, general)


def _sum_power_series(eta: Array, phi: Array, count: int) -> tuple[Array, Callable[[], tuple]]:
    """Whether a short sum serves every row, and that sum, by Horner's rule in exp(eta).

    The row with the largest eta has the heaviest tail. Past the last term, h falls and t is
    convex, so its terms shrink at least geometrically, by the ratio that is checked here.
    """
    y = np.arange(_SERIES_TERMS, dtype=eta.dtype)
    t = y * np.log(np.maximum(y, 1)) - y
    top = jnp.max(eta)
    log_terms = compute_stirling_gap(jnp.asarray(y)) + y * top - phi * t
    peak = jnp.max(log_terms)
    needed = jnp.max(jnp.where(log_terms > peak - NEGLIGIBLE, y, 0)).astype(jnp.int32) + 1
    shrinking = top - phi * float(np.log(_SERIES_TERMS - 1)) < -0.05
    suffices = (needed < _SERIES_TERMS) & shrinking & (peak < 3 * get_max_exponent(eta))

    def series() -> tuple[Array, ...]:
        table = np.stack([np.ones_like(y), y, t, y * y, y * t, t * t][:count])
        table = (table * jnp.exp(log_terms - peak)).reshape(count, -1, _SERIES_CHUNK)
        x, iterate_chunks = jnp.exp(eta - top).reshape(-1), (needed - 1) // _SERIES_CHUNK + 1

        def horner(done: Array, sums: Array) -> Array:
            chunk = lax.dynamic_index_in_dim(table, iterate_chunks - 1 - done, 1, keepdims=False)
            for power in reversed(range(_SERIES_CHUNK)):
                sums = sums * x + chunk[:, power, None]
            return sums

        sums = lax.fori_loop(0, iterate_chunks, horner, jnp.zeros((count, x.size), x.dtype))
        total, *raw = sums.reshape(count, *eta.shape)
        mean_y, mean_t, *second = (moment / total for moment in raw)
        squares = (mean_y * mean_y, mean_y * mean_t, mean_t * mean_t)
        central = (moment - square for moment, square in zip(second, squares, strict=False))
        return (peak + jnp.log(total), mean_y, mean_t, *central)

    return suffices, series


def _integrate_moments(eta: Array, phi: Array) -> tuple[Array, ...]:
    """Sum the window's first integers and integrate the rest, by Gauss-Legendre in y^¼."""
    integer_weights = compute_end_weights().astype(eta.dtype)
    nodes, node_weights = compute_legendre_rule(_NODES).astype(eta.dtype)
    eta, phi = eta[..., None], phi[..., None]
    start = find_window_start(eta, phi)
    join = start + JOIN - 0.5
    low = jnp.sqrt(jnp.sqrt(join))
    span = jnp.sqrt(jnp.sqrt(jnp.maximum(_find_window_end(eta, phi), join))) - low
    root = low + span * nodes
    y = jnp.concat([start + np.arange(INTEGERS, dtype=eta.dtype), root**4], axis=-1)
    whole = jnp.broadcast_to(integer_weights, (*eta.shape[:-1], INTEGERS))
    weights = jnp.concat([whole, 4 * root**3 * span * node_weights], axis=-1)

    t = compute_entropy_term(y)
    log_terms = compute_stirling_gap(y) + y * eta - phi * t
    peak = jnp.max(log_terms, axis=-1, keepdims=True)
    terms = weights * jnp.exp(log_terms - peak)
    total = terms.sum(axis=-1)

    def average(values: Array) -> Array:
        return jnp.sum(terms * values, axis=-1) / total

    mean_y, mean_t = average(y), average(t)
    dy, dt = y - mean_y[..., None], t - mean_t[..., None]
    return peak[..., 0] + jnp.log(total), mean_y, mean_t, *map(average, (dy * dy, dy * dt, dt * dt))


def _find_window_end(eta: Array, phi: Array) -> Array:
    """Where the terms become negligible above the mode. Newton's steps approach from above."""
    mu, radius = _find_mode_and_radius(eta, phi)

    def newton(_: int, y: Array) -> Array:
        slope = phi * jnp.log(y) - eta
        return y - (y * slope - phi * (y - mu) - NEGLIGIBLE) / slope

    return lax.fori_loop(0, 6, newton, mu + radius + 1)
