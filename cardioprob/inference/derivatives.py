"""Second derivatives of a family's quantities for each row, in tiles of a few fixed shapes."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.inference.arrays import RowData
from cardioprob.inference.devices import float64
from cardioprob.inference.predictors import compute_host_predictors, pad_axis, shift_predictors
from cardioprob.likelihoods import Family
from cardioprob.likelihoods.support import AnyArray

MAX_TILE_ROWS = 16384
_SMALL_TILE_ROWS = 1024
_DRAWS_PER_BATCH = 50


class Tangent(NamedTuple):
    """Derivatives of the linear predictors and of the offsets with respect to one variable."""

    eta: AnyArray
    offsets: AnyArray


def get_tile_rows(draw_count: int) -> int:
    """The largest number of rows that one call of `sum_quantity` accepts."""
    return MAX_TILE_ROWS if draw_count == 1 else _SMALL_TILE_ROWS


def _choose_tile_size(row_count: int) -> int:
    return _SMALL_TILE_ROWS if row_count <= _SMALL_TILE_ROWS else MAX_TILE_ROWS


@partial(jax.jit, static_argnums=0)
def _differentiate_log_prob(
    family: Family, outcome: Array, eta: Array, offsets: Array, scalars: Array
) -> tuple[Array, Array]:
    def compute_log_kernel(shift: Array) -> Array:
        shifted_eta, shifted_scalars = shift_predictors(family, eta, scalars, shift)
        arguments = family.build_arguments(shifted_eta, offsets, shifted_scalars)
        return family.log_kernel(outcome, *arguments)

    def compute_scores(shift: Array) -> tuple[Array, Array]:
        scores = jax.jacfwd(compute_log_kernel)(shift)
        return scores, scores

    origin = jnp.zeros(family.predictor_count + family.scalar_count)
    hessians, scores = jax.jacfwd(compute_scores, has_aux=True)(origin)
    return scores, -hessians


@float64
def compute_row_information(
    family: Family, theta: np.ndarray, rows: RowData
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score and observed information, in its linear predictors and the scalars."""
    coefficients, scalars = family.split_theta(theta)
    x, offsets, outcome, _ = rows
    eta = compute_host_predictors(coefficients[None], x)[0]
    size, tiles = _choose_tile_size(len(outcome)), []
    for start in range(0, len(outcome), size):
        arrays = (pad_axis(a[..., start : start + size], size) for a in (outcome, eta, offsets))
        tiles.append(_differentiate_log_prob(family, *arrays, scalars))
    scores, information = (
        np.concatenate(part)[: len(outcome)] for part in zip(*tiles, strict=True)
    )
    return scores, information


def _evaluate_quantity(
    family: Family,
    values: Array | None,
    eta: Array,
    offsets: Array,
    scalars: Array,
    tangent: Tangent,
    is_derivative: Array,
) -> Array:
    """The mean, or the probability of each of `values`; or its derivative along `tangent`.

    `is_derivative` is data, so that both share one compiled program.
    """

    def compute(eta: Array, offsets: Array) -> Array:
        arguments = family.build_arguments(eta, offsets, scalars)
        if values is None:
            return family.mean(*arguments)[None]
        return jnp.exp(family.log_prob(values[:, None], *arguments))

    quantity, derivative = jax.jvp(compute, (eta, offsets), tuple(map(jnp.asarray, tangent)))
    return jnp.where(is_derivative, derivative, quantity)


@partial(jax.jit, static_argnums=0)
def _sum_draws(
    family: Family,
    values: Array | None,
    eta: Array,
    offsets: Array,
    scalars: Array,
    tangent: Tangent,
    is_derivative: Array,
    weights: Array,
) -> Array:
    def sum_draw(draw: tuple[Array, Array, Array]) -> Array:
        own_tangent = Tangent(draw[2], tangent.offsets)
        arguments = (draw[0], offsets, draw[1], own_tangent, is_derivative)
        return _evaluate_quantity(family, values, *arguments) @ weights

    return jax.lax.map(sum_draw, (eta, scalars, tangent.eta))


@partial(jax.jit, static_argnums=0)
def _differentiate_quantity(
    family: Family,
    values: Array | None,
    eta: Array,
    offsets: Array,
    scalars: Array,
    tangent: Tangent,
    is_derivative: Array,
) -> Array:
    count = family.predictor_count

    def evaluate_shifted(shift: Array) -> tuple[Array, Array]:
        shifted_eta, shifted_scalars = shift_predictors(family, eta, scalars, shift[count:])
        shifted_tangent = Tangent(tangent.eta + shift[:count, None], tangent.offsets)
        quantity = _evaluate_quantity(
            family, values, shifted_eta, offsets, shifted_scalars, shifted_tangent, is_derivative
        )
        return quantity, quantity

    origin = jnp.zeros(2 * count + family.scalar_count)
    jacobian, quantity = jax.jacfwd(evaluate_shifted, has_aux=True)(origin)
    return jnp.concat([quantity[None], jnp.moveaxis(jacobian, -1, 0)])


def _pad_inputs(
    eta: np.ndarray, offsets: np.ndarray, tangent: Tangent | None
) -> tuple[np.ndarray, np.ndarray, Tangent]:
    size = _choose_tile_size(eta.shape[-1])
    eta, offsets = pad_axis(eta, size), pad_axis(offsets, size)
    if tangent is None:
        return eta, offsets, Tangent(np.zeros(eta.shape), np.zeros(offsets.shape))
    return eta, offsets, Tangent(*(pad_axis(np.asarray(part), size) for part in tangent))


@float64
def sum_quantity(
    family: Family,
    values: np.ndarray | None,
    eta: np.ndarray,
    offsets: np.ndarray,
    scalars: np.ndarray,
    tangent: Tangent | None,
    weights: np.ndarray,
) -> np.ndarray:
    """Weighted sums over rows, by draw and value. `eta` is by draw, predictor and row.

    The quantity is the mean if `values` is None, or else the probability of each value. With a
    `tangent` it is the derivative of that quantity.
    """
    is_derivative, draw_count, sums = tangent is not None, len(eta), []
    eta, offsets, tangent = _pad_inputs(eta, offsets, tangent)
    weights = np.pad(weights, (0, eta.shape[-1] - len(weights)))
    for start in range(0, draw_count, _DRAWS_PER_BATCH):
        batch_eta, batch_scalars, batch_tangent = (
            pad_axis(array[start : start + _DRAWS_PER_BATCH], _DRAWS_PER_BATCH, 0)
            for array in (eta, scalars, np.asarray(tangent.eta))
        )
        arguments = (batch_eta, offsets, batch_scalars, Tangent(batch_tangent, tangent.offsets))
        sums.append(_sum_draws(family, values, *arguments, is_derivative, weights))
    return np.concatenate(sums)[:draw_count]


@float64
def differentiate_quantity(
    family: Family,
    values: np.ndarray | None,
    eta: np.ndarray,
    offsets: np.ndarray,
    scalars: np.ndarray,
    tangent: Tangent | None,
) -> np.ndarray:
    """The quantity of `sum_quantity` at one theta, by value and row, with its derivatives.

    The first axis has the quantity, then its derivative in each element of `tangent.eta`, in each
    linear predictor and in each scalar.
    """
    is_derivative, row_count = tangent is not None, eta.shape[-1]
    eta, offsets, tangent = _pad_inputs(eta, offsets, tangent)
    result = _differentiate_quantity(family, values, eta, offsets, scalars, tangent, is_derivative)
    return np.asarray(result)[..., :row_count]
