"""A family's quantities for each row, in tiles of a few fixed shapes."""

from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.inference.devices import float64
from cardioprob.inference.predictors import compute_host_predictors, pad_axis, shift_predictors
from cardioprob.likelihoods import Family

type QuantityName = Literal[
    "predictors", "mean", "log_prob", "log_tails", "sample", "zero_logit", "memberships"
]
"""The completed linear predictors, or the name of a method of the family."""

_DRAWS_PER_BATCH = 100
_SMALL_TILE_ROWS = 1024


def _evaluate_draw(
    family: Family,
    name: QuantityName,
    given: Array,
    predictors: Array,
    offsets: Array,
    scalars: Array,
) -> Array:
    """A quantity at one theta, by value and row."""
    eta, params = family.build_arguments(predictors, offsets, scalars)
    match name:
        case "predictors":
            return jnp.stack([eta, *(params[other] for other in family.linear_params)])
        case "sample":
            key = jax.random.key(given[0, 0].astype(jnp.int64))
            return family.sample(key, eta, params).astype(eta.dtype)[None]
        case "log_prob":
            return family.log_prob(given, eta, params)
        case "log_tails":
            return family.log_tails(given[0], eta, params)
    return jnp.atleast_2d(getattr(family, name)(eta, params))


@partial(jax.jit, static_argnums=(0, 1))
def _evaluate_draws(
    family: Family,
    name: QuantityName,
    given: Array,
    predictors: Array,
    offsets: Array,
    scalars: Array,
) -> Array:
    def evaluate_one(draw: tuple[Array, Array, Array]) -> Array:
        index, draw_predictors, draw_scalars = draw
        draw_given = given + index if name == "sample" else given
        return _evaluate_draw(family, name, draw_given, draw_predictors, offsets, draw_scalars)

    return jax.lax.map(evaluate_one, (jnp.arange(len(predictors)), predictors, scalars))


@partial(jax.jit, static_argnums=(0, 1))
def _differentiate_draw(
    family: Family,
    name: QuantityName,
    given: Array,
    predictors: Array,
    offsets: Array,
    scalars: Array,
) -> Array:
    def evaluate_shifted(shift: Array) -> tuple[Array, Array]:
        shifted, shifted_scalars = shift_predictors(family, predictors[0], scalars[0], shift)
        values = _evaluate_draw(family, name, given, shifted, offsets, shifted_scalars)
        return values, values

    origin = jnp.zeros(family.predictor_count + family.scalar_count)
    jacobian, values = jax.jacfwd(evaluate_shifted, has_aux=True)(origin)
    return jnp.concat([values[None], jnp.moveaxis(jacobian, -1, 0)])


def choose_tile_rows(draw_count: int) -> int:
    """The number of rows to pass at a time."""
    return 32768 if draw_count == 1 else 512


@float64
def evaluate(
    family: Family,
    name: QuantityName,
    thetas: np.ndarray,
    x: np.ndarray,
    offsets: np.ndarray,
    given: np.ndarray | None = None,
    *,
    derivatives: bool = False,
) -> np.ndarray:
    """A quantity by draw of theta, value and row.

    `given` holds outcomes by value and row, or by value alone in one column. For "sample" it holds
    a seed for each row. With `derivatives` there is one theta, and the first axis has the quantity
    followed by its derivatives in each predictor and scalar.
    """
    draw_count, row_count = len(thetas), x.shape[1]
    coefficients, scalars = family.split_theta(thetas)
    if name == "predictors" and not derivatives and _adds_plain_offsets(family):
        return compute_host_predictors(coefficients, x) + offsets  # needs no compilation
    size = choose_tile_rows(draw_count)
    if draw_count == 1 and row_count <= _SMALL_TILE_ROWS:
        size = _SMALL_TILE_ROWS
    given = np.zeros((1, 1)) if given is None else given.astype(float)
    is_shared = given.shape[1] == 1
    if row_count > size:
        evaluate_tile = partial(evaluate, family, name, thetas, derivatives=derivatives)
        chunks = [slice(start, start + size) for start in range(0, row_count, size)]
        tiles = [
            evaluate_tile(x[:, rows], offsets[:, rows], given if is_shared else given[:, rows])
            for rows in chunks
        ]
        return np.concatenate(tiles, axis=-1)
    given, offsets = given if is_shared else pad_axis(given, size), pad_axis(offsets, size)
    program = _differentiate_draw if derivatives else _evaluate_draws
    batch_size, batches = 1 if draw_count == 1 else _DRAWS_PER_BATCH, []
    for first in range(0, draw_count, batch_size):
        draws = slice(first, first + batch_size)
        predictors = pad_axis(compute_host_predictors(coefficients[draws], x), size)
        batch_given = given + first if name == "sample" else given
        batch_scalars = pad_axis(scalars[draws], batch_size, 0)
        predictors = pad_axis(predictors, batch_size, 0)
        batches.append(program(family, name, batch_given, predictors, offsets, batch_scalars))
    if draw_count == 1:
        return np.asarray(batches[0])[..., :row_count]
    return np.concatenate([np.asarray(batch)[..., :row_count] for batch in batches])[:draw_count]


def _adds_plain_offsets(family: Family) -> bool:
    methods = type(family).build_arguments, type(family).add_offsets
    return methods == (Family.build_arguments, Family.add_offsets)


def compute_gradients(family: Family, derivatives: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each row's gradient in theta, from its derivatives in the predictors and scalars."""
    by_coefficient = [derivative * x for derivative in derivatives[: family.predictor_count]]
    by_switch = np.zeros((family.switch_count, x.shape[1]))
    return np.concatenate([*by_coefficient, derivatives[family.predictor_count :], by_switch])
