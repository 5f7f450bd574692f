"""Start values for any family, from a derivative-free search of its likelihood with no slopes."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from cardioprob.inference.devices import float64
from cardioprob.likelihoods import REAL, Family

_GRID_POINTS, _REFINEMENTS, _SWEEPS = 15, 6, 2
_MAX_COORDINATE = 25.0  # beyond exp(25), differences of log-gammas are rounding error
_PENALTY = 0.5  # per unit of a coordinate, so that a plateau is left at its near end


@partial(jax.jit, static_argnums=0)
def _search(family: Family, outcome: Array, offsets: Array, guesses: Array) -> Array:
    count = family.predictor_count
    # Unbounded quantities are searched on the asinh scale, since their unit is unknown.
    is_unbounded = np.array(
        [True, *[False] * (count - 1), *(interval == REAL for interval in family.params.values())]
    )

    def decode(point: Array) -> Array:
        values = jnp.where(is_unbounded, jnp.sinh(point), point)
        return jnp.where(jnp.isnan(guesses), values, guesses)

    def compute_score(point: Array) -> Array:
        values = decode(point)
        predictors = values[:count, None] + jnp.zeros_like(outcome)
        arguments = family.build_arguments(predictors, offsets, values[count:])
        score = family.log_kernel(outcome, *arguments).sum() - _PENALTY * jnp.abs(point).sum()
        return jnp.where(jnp.isfinite(score), score, -jnp.inf)

    def refine_coordinate(step: Array, point: Array) -> Array:
        index, refinement = step // _REFINEMENTS % len(point), step % _REFINEMENTS
        radius = _MAX_COORDINATE * (2 / (_GRID_POINTS - 1)) ** refinement
        grid = point[index] + radius * jnp.linspace(-1, 1, _GRID_POINTS)
        grid = jnp.clip(grid, -_MAX_COORDINATE, _MAX_COORDINATE)
        scores = lax.map(lambda value: compute_score(point.at[index].set(value)), grid)
        return jnp.where(scores.max() > -jnp.inf, point.at[index].set(grid[scores.argmax()]), point)

    step_count = _SWEEPS * len(guesses) * _REFINEMENTS
    return decode(lax.fori_loop(0, step_count, refine_coordinate, jnp.zeros(len(guesses))))


@float64
def search_coordinates(
    family: Family, outcome: np.ndarray, offsets: np.ndarray, guesses: np.ndarray
) -> np.ndarray:
    """A constant for each linear predictor, then the scalars. NaN `guesses` are searched for."""
    return np.asarray(_search(family, outcome, offsets, guesses))
