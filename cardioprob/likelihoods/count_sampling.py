"""Samplers of counts whose accuracy and cost do not depend on the mean."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import xlog1py
from jaxtyping import Array

from cardioprob.likelihoods.double_poisson_sum import find_window
from cardioprob.likelihoods.special import compute_stirling_gap

_MAX_FLOAT32_RATE = 500.0  # jax.random.poisson computes in float32, whatever the input's dtype
_MAX_REJECTION_ROUNDS = 1000  # acceptance is above 0.1 in each round


def sample_poisson(key: Array, rate: Array) -> Array:
    """Poisson counts in the dtype of `rate`."""
    is_small = rate <= _MAX_FLOAT32_RATE
    small = jax.random.poisson(key, jnp.where(is_small, rate, 0)).astype(rate.dtype)
    normal = jax.random.normal(jax.random.fold_in(key, 2**31), rate.shape, rate.dtype)
    return jnp.where(is_small, small, compute_poisson_quantile(normal, rate))


def compute_poisson_quantile(z: Array, rate: Array) -> Array:
    """The Poisson quantile at the normal deviate `z`, by its expansion in powers of 1/√rate.

    From a rate of 500 the error in probability is below 1e-7.
    """
    root, square = jnp.sqrt(rate), z * z
    second, third = -z * (1 / 36 + square / 72), -8 / 405 + square * (7 / 810 + square / 270)
    return jnp.floor(rate + (root * z + 1 / 3 + square / 6 + second / root + third / rate))


def sample_double_poisson(key: Array, eta: Array, phi: Array, selected: Array) -> Array:
    """Double Poisson counts where `selected`, by rejection from a uniform proposal in √y.

    The proposal's probabilities cancel exp(h(y)) to within 20%. What remains is the log-concave
    factor exp(y eta - phi t(y)), whose maximum is at an integer next to mu.
    """
    first, mu, last = find_window(eta, phi)
    reference = jnp.maximum(jnp.floor(mu), 1)
    slope = jnp.where(mu > 1, phi * jnp.log(mu / reference), eta)

    def compute_exponent(y: Array) -> Array:
        distance = y - reference  # differences from the reference avoid cancellation
        return distance * slope - phi * (xlog1py(y, distance / reference) - distance)

    peak = jnp.maximum(compute_exponent(jnp.floor(mu)), compute_exponent(jnp.ceil(mu)))
    root = jnp.sqrt(first)
    span = (last + 1 - first) / (jnp.sqrt(last + 1) + root)

    def propose(state: tuple) -> tuple:
        index, counts, pending = state
        position, level = jax.random.uniform(
            jax.random.fold_in(key, index), (2, *counts.shape), counts.dtype
        )
        y = first + jnp.floor(span * position * (2 * root + span * position))
        ratio = jnp.exp(compute_stirling_gap(y) + compute_exponent(y) - peak)
        accepted = pending & (level < ratio * (jnp.sqrt(y + 1) + jnp.sqrt(y)))
        return index + 1, jnp.where(accepted, y, counts), pending & ~accepted

    def is_pending(state: tuple) -> Array:
        return state[2].any() & (state[0] < _MAX_REJECTION_ROUNDS)

    return lax.while_loop(is_pending, propose, (0, jnp.round(mu), selected))[1]


def search_quantile(log_prob: Callable[[Array], Array], level: Array, last: Array | int) -> Array:
    """The smallest count whose cdf reaches `level`, by sequential search from 0 to `last`."""

    def is_pending(count: Array, mass: Array) -> Array:
        return (mass < level) & (count < last)

    def advance(state: tuple[Array, Array]) -> tuple[Array, Array]:
        count, mass = state
        pending = is_pending(count, mass)
        count = jnp.where(pending, count + 1, count)
        return count, jnp.where(pending, mass + jnp.exp(log_prob(count)), mass)

    zeros = jnp.zeros_like(level)
    start = (zeros, jnp.exp(log_prob(zeros)))
    return lax.while_loop(lambda state: is_pending(*state).any(), advance, start)[0]
