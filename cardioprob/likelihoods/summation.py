"""Sums of a smooth function over a range of counts, at a cost that is bounded for any range.

The integers at the ends of the range are summed and the interior is integrated. Euler-Maclaurin
weights on those integers correct for the difference between the sum and the integral.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from math import comb

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

NEGLIGIBLE = 40.0  # terms this far below the largest, on the log scale, are left out
INTEGERS, JOIN = 48, 40  # integers summed at one end, and the offset at which the integral starts
_NODE_COUNT = 96
_LOG2_MAX_DISTANCE, _BISECTION_STEPS = 64.0, 10

LogTerm = Callable[[Array], Array]


def sum_log_terms(log_term: LogTerm, mode: Array, first: Array, last: Array) -> Array:
    """log Σ exp(log_term(y)) over y = first … last, elementwise. An empty range gives -inf.

    `log_term` decreases away from `mode`, and accepts non-integers from `JOIN` - ½ upwards. `last`
    may be infinite. The result has a small relative error however far the range is from `mode`.
    """
    is_empty, last = last < first, jnp.maximum(first, last)
    below, above = (jnp.clip(rounded(mode), first, last) for rounded in (jnp.floor, jnp.ceil))
    peak = jnp.maximum(log_term(below), log_term(above))
    first = below - _find_cutoff(lambda step: log_term(below - step) - peak, below - first)
    last = above + _find_cutoff(lambda step: log_term(above + step) - peak, last - above)

    def compute_term(y: Array) -> Array:
        return jnp.exp(jnp.minimum(log_term(y) - peak, NEGLIGIBLE))

    total = jnp.maximum(_sum_window(compute_term, first, last), 1)  # the peak's own term is 1
    return jnp.where(is_empty | jnp.isneginf(peak), -jnp.inf, peak + jnp.log(total))


def _find_cutoff(log_ratio: LogTerm, max_distance: Array) -> Array:
    """A distance from the peak beyond which terms are negligible, by bisection on its logarithm."""

    def to_distance(exponent: Array) -> Array:
        return jnp.minimum(jnp.ceil(jnp.exp2(exponent)), max_distance)

    def bisect(step: Array, exponent: Array) -> Array:
        trial = exponent - (_LOG2_MAX_DISTANCE / 2 ** (step + 1)).astype(exponent.dtype)
        distance = to_distance(trial)
        return jnp.where(log_ratio(distance) + jnp.log1p(distance) < -NEGLIGIBLE, trial, exponent)

    step_count = jnp.where(jnp.any(max_distance > INTEGERS), _BISECTION_STEPS, 0)
    start = jnp.full_like(max_distance, _LOG2_MAX_DISTANCE)
    return to_distance(lax.fori_loop(0, step_count, bisect, start))


def _sum_window(compute_term: Callable[[Array], Array], first: Array, last: Array) -> Array:
    """Σ compute_term(y) over y = first … last. Loops that no element needs run zero times."""
    end_weights = jnp.asarray(compute_end_weights(), first.dtype)
    nodes, node_weights = jnp.asarray(compute_legendre_rule(_NODE_COUNT), first.dtype)
    length = last - first + 1
    is_long = length > 2 * INTEGERS

    def sum_end(end: Array, direction: int, term_count: Array) -> Array:
        def add_integer(index: Array, total: Array) -> Array:
            offset = index.astype(end.dtype)
            term = jnp.where(is_long, end_weights[index], 1) * compute_term(
                end + direction * offset
            )
            return total + jnp.where(offset < term_count, term, 0)

        step_count = jnp.max(jnp.nan_to_num(term_count), initial=0).clip(max=INTEGERS).astype(int)
        return lax.fori_loop(0, step_count, add_integer, jnp.zeros_like(end))

    # Integrating over log y resolves a power law as well as a narrow peak.
    join = first + JOIN - 0.5
    span = jnp.where(is_long, jnp.log1p((length - 2 * JOIN) / join), 0)

    def add_node(index: Array, total: Array) -> Array:
        y = join + join * jnp.expm1(span * nodes[index])
        return total + node_weights[index] * span * y * compute_term(y)

    node_count = jnp.where(is_long.any(), _NODE_COUNT, 0)
    interior = lax.fori_loop(0, node_count, add_node, jnp.zeros_like(first))
    return sum_end(first, 1, length) + interior + sum_end(last, -1, length - INTEGERS)


@cache
def compute_legendre_rule(node_count: int) -> np.ndarray:
    """Gauss-Legendre nodes and weights on [0, 1], stacked."""
    nodes, weights = np.polynomial.legendre.leggauss(node_count)
    return np.stack([(nodes + 1) / 2, weights / 2])


@cache
def compute_end_weights() -> np.ndarray:
    """Weights of the `INTEGERS` terms at one end of a sum whose integral starts at `JOIN` - ½.

    A sum from the join differs from the integral by Euler-Maclaurin's derivative terms. They are
    applied to the polynomial through the 16 integers round the join, in exact arithmetic.
    """
    size = 2 * (INTEGERS - JOIN)
    bernoulli = [Fraction(1)]
    for m in range(1, size + 1):
        bernoulli.append(
            -sum(comb(m + 1, k) * b for k, b in enumerate(bernoulli)) / Fraction(m + 1)
        )
    of_power = [(1 - Fraction(1, 2**k)) * bernoulli[k + 1] / (k + 1) for k in range(size)]
    points = np.array([Fraction(2 * k + 1 - size, 2) for k in range(size)])
    weights = (np.arange(INTEGERS) < JOIN).astype(float)
    for k, point in enumerate(points):
        others = np.delete(points, k)
        lagrange = np.polynomial.polynomial.polyfromroots(others) / np.prod(point - others)
        weights[k - size] += float(lagrange @ np.array(of_power))
    return weights
