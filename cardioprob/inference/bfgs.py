"""jaxopt's BFGS, driven so that it is safe at a limit. No other module imports jaxopt.

`BFGS.run` stops on NaN as on success, spends thousands of evaluations on failed line searches and
may return a worse point than it has passed. So `update` runs in a loop of ours, which keeps the
best point and stops on a stall. Whether that point is a maximum is decided by `maximise`.
"""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

# This import can run in any thread. `warnings.catch_warnings` would swap the process's whole list
# of filters, so one filter is added and then removed.
_DEPRECATION_FILTER = ("ignore", re.compile("JAXopt is no longer maintained"), Warning, None, 0)
_filters: Any = warnings.filters
_filters.insert(0, _DEPRECATION_FILTER)
try:
    import jaxopt
finally:
    with suppress(ValueError):  # another thread may have reset the filters
        _filters.remove(_DEPRECATION_FILTER)


class BfgsSettings(NamedTuple):
    """One run of BFGS over z in ``start + directions @ z``.

    The directions whiten the problem. They also state it: a parameter whose row is zero is
    frozen, so nested models, profiles and padded columns all share one compiled program.
    """

    start: Float[Array, " theta"]
    directions: Float[Array, "theta z"]
    penalty_mean: Float[Array, " theta"]
    penalty_precision: Float[Array, " theta"]  # of a quadratic penalty around penalty_mean
    tolerance: Array  # on the Newton decrement, as BFGS estimates it
    steps: Array
    max_step: Array  # the furthest that a parameter near 0 may move in one step


@dataclass(eq=False)
class _Backtracking(jaxopt.BacktrackingLineSearch):
    """jaxopt's steps, in a loop that compiles the objective once and starts within `max_step`."""

    compute_initial_step: Callable[[Array, Array], Array] | None = None

    def run(
        self, _: object, params: Array, value: Array, grad: Array, direction: Array, **__: object
    ) -> Any:
        first = self.compute_initial_step(params, direction)  # type: ignore[misc]
        return lax.while_loop(
            lambda step: ~(step[1].done | step[1].failed),
            lambda step: tuple(self.update(*step, params, value, grad, direction)),
            (first, self.init_state(first, params, value, grad)),
        )


def run_bfgs(
    value_and_grad: Callable[[Array], tuple[Array, Array]], settings: BfgsSettings
) -> tuple[Array, Array, Array]:
    """Minimise, and return the best point with its value and its gradient in z."""

    @jax.jit
    def compute_objective(z: Array) -> tuple[Array, Array]:
        theta = settings.start + settings.directions @ z
        value, gradient = value_and_grad(theta)
        penalty_gradient = settings.penalty_precision * (theta - settings.penalty_mean)
        return value + penalty_gradient @ (theta - settings.penalty_mean) / 2, (
            gradient + penalty_gradient
        ) @ settings.directions

    def compute_initial_step(z: Array, direction: Array) -> Array:
        max_changes = settings.max_step + jnp.abs(settings.start + settings.directions @ z) / 2
        return 1 / jnp.maximum(1, jnp.max(jnp.abs(settings.directions @ direction) / max_changes))

    # Shrinking a step cannot meet Wolfe's curvature condition, so c2 turns it off.
    options = {"fun": compute_objective, "value_and_grad": True, "unroll": False}
    line_search = _Backtracking(
        **options,
        maxiter=30,
        decrease_factor=0.4,
        c2=1e12,
        compute_initial_step=compute_initial_step,
    )
    solver = jaxopt.BFGS(
        **options, linesearch=line_search, linesearch_init="max", implicit_diff=False
    )

    def take_step(carry: tuple) -> tuple:
        z, state, _ = carry
        next_z, next_state = solver.update(z, state)
        is_improved = next_state.value < state.value
        is_convex = (next_z - z) @ (next_state.grad - state.grad) > 0
        next_state = next_state._replace(H=jnp.where(is_convex, next_state.H, state.H))
        threshold = jnp.maximum(settings.tolerance, 4e-15 * jnp.abs(next_state.value))
        continues = (
            is_improved
            & (next_state.grad @ next_state.H @ next_state.grad > threshold)
            & (next_state.iter_num <= settings.steps)
        )
        best = {
            name: jnp.where(is_improved, getattr(next_state, name), getattr(state, name))
            for name in _BEST_FIELDS
        }
        return jnp.where(is_improved, next_z, z), next_state._replace(**best), continues

    # With no gradient the first step has length 0 and evaluates the start, so the objective appears
    # in the program only once.
    z = jnp.zeros(settings.directions.shape[1])
    state = jax.tree.map(jnp.zeros_like, jax.eval_shape(solver.init_state, z))
    state = state._replace(value=jnp.array(jnp.inf), H=jnp.eye(len(z)))
    z, state, _ = lax.while_loop(lambda carry: carry[2], take_step, (z, state, jnp.array(True)))
    return settings.start + settings.directions @ z, state.value, state.grad


_BEST_FIELDS = ("value", "grad")
