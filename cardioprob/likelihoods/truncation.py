"""Sums over the counts 0 to `upper`."""

from collections.abc import Callable
from functools import reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

_MAX_UNROLLED_TERMS = 8


def sum_truncated_series(log_coefficients: Array, natural: Array) -> tuple[Array, Array]:
    """log Σ exp(log_coefficients[y] + y natural), and the mean of y under those weights."""
    counts = jnp.arange(len(log_coefficients), dtype=natural.dtype)
    if len(counts) > _MAX_UNROLLED_TERMS:
        log_terms = jnp.moveaxis(log_coefficients, 0, -1) + counts * natural[..., None]
        return jax.nn.logsumexp(log_terms, axis=-1), jax.nn.softmax(log_terms) @ counts
    # Unrolled, a short sum is a few vectorised loops over the rows.
    coefficients = lax.optimization_barrier(log_coefficients)
    logs = [coefficient + count * natural for count, coefficient in enumerate(coefficients)]
    log_largest = lax.stop_gradient(reduce(jnp.maximum, logs))
    terms = [jnp.exp(log_term - log_largest) for log_term in logs]
    total = reduce(jnp.add, terms)
    mean = sum(count * term for count, term in enumerate(terms)) / total
    return log_largest + jnp.log(total), mean


def sum_truncated_range(
    log_term: Callable[[Array], Array], upper: int, first: Array, last: Array
) -> Array:
    """log Σ exp(log_term(y)) over the counts from `first` to `last` that do not exceed `upper`."""
    counts = jnp.arange(upper + 1, dtype=first.dtype).reshape(-1, *(1,) * first.ndim)
    is_inside = (first <= counts) & (counts <= last)
    return jax.nn.logsumexp(jnp.where(is_inside, log_term(counts), -jnp.inf), axis=0)
