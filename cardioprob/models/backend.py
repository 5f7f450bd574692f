"""A model's likelihood as a pure function of its named parameters, for users' JAX code."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from cardioprob.design.transform import ParameterTransform
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.inference.arrays import RowData
from cardioprob.inference.devices import float64, pin_settings
from cardioprob.inference.predictors import compute_arguments
from cardioprob.likelihoods.family import Family, Params
from cardioprob.likelihoods.support import AnyArray

type ParamsFunction = Callable[[Mapping[str, ArrayLike]], AnyArray]
type _RowTerm = Callable[[Family, Array, Array, Params], Array]


@partial(jax.jit, static_argnums=(0, 1))
def _sum_rows(
    family: Family,
    term: _RowTerm,
    transform: ParameterTransform,
    backward: np.ndarray,
    rows: RowData,
    values: Array,
) -> Array:
    transform, backward, (x, offsets, outcome, weights) = jax.tree.map(
        lambda array: jnp.asarray(array, values.dtype), (transform, backward, rows)
    )
    with jax.default_matmul_precision("highest"):
        theta = transform.unconstrain(values, backward)
    return jnp.sum(weights * term(family, outcome, *compute_arguments(family, theta, x, offsets)))


def _compute_log_prob(family: Family, outcome: Array, eta: Array, params: Params) -> Array:
    return family.log_prob(outcome, eta, params)


def _compute_squared_error(family: Family, outcome: Array, eta: Array, params: Params) -> Array:
    return (outcome - eta) ** 2


def _build_row_sum(
    problem: Problem, transforms: Sequence[ParameterTransform], term: _RowTerm
) -> ParamsFunction:
    """The sum of `term`, as a function of the parameters of any of the `transforms`."""
    rows, by_names = problem.read_rows(), {frozenset(one.names): one for one in transforms[::-1]}

    def sum_term(params: Mapping[str, ArrayLike]) -> AnyArray:
        if (transform := by_names.get(frozenset(params))) is None:
            raise DataError(
                f"The parameters must be {list(transforms[0].names)}, not {list(params)}."
            )
        values, backward = (
            [params[name] for name in transform.names],
            transform.invert_linear_part(),
        )
        sum_at = partial(_sum_rows, problem.spec.family, term, transform, backward, rows)
        if any(isinstance(value, jax.Array) for value in values):
            return sum_at(jnp.array(values, jnp.result_type(float, *values)))
        # NumPy in, NumPy out: a JAX float64 would be truncated by the user's next operation.
        return np.asarray(float64(sum_at)(np.array(values, np.result_type(*values, 1.0))))[()]

    return sum_term


def build_log_likelihood(
    problem: Problem, transforms: Sequence[ParameterTransform]
) -> ParamsFunction:
    """The log-likelihood, in the outcome's units."""
    sum_log_probs = _build_row_sum(problem, transforms, _compute_log_prob)
    log_jacobian = problem.patient_count * float(np.log(problem.spec.outcome.scale))
    return pin_settings(lambda params: sum_log_probs(dict(params)) - log_jacobian)


def build_squared_loss(
    problem: Problem, transform: ParameterTransform, scale: float
) -> ParamsFunction:
    """The sum of squared residuals, with the standardised outcome multiplied by `scale`."""
    sum_squares = _build_row_sum(problem, [transform], _compute_squared_error)
    return pin_settings(lambda params: sum_squares({"sigma": 1.0, **params}) * scale**2)
