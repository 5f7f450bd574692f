"""The linear predictors x β, under `jit` and on the host."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.likelihoods.family import Family, Params, PerRow
from cardioprob.likelihoods.support import AnyArray

_BLAS_BLOCK_ROWS = 64


def compute_predictors(coefficients: Array, x: AnyArray) -> list[Array]:
    """Each linear predictor by row, from coefficients by predictor and column."""
    # A GPU would round float32 to TF32. Float64 needs no setting, which doubles its time on a CPU.
    precision = None if coefficients.dtype == jnp.float64 else "highest"
    return [jnp.matmul(row, x, precision=precision) for row in coefficients]


def compute_arguments(
    family: Family, theta: Array, x: AnyArray, offsets: AnyArray
) -> tuple[PerRow, Params]:
    """The `eta` and `params` of a family's methods at `theta`, in the precision of `theta`."""
    coefficients, scalars = family.split_theta(theta)
    predictors = compute_predictors(coefficients, jnp.asarray(x, theta.dtype))
    return family.build_arguments(predictors, jnp.asarray(offsets, theta.dtype), scalars)


def compute_host_predictors(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Linear predictors by draw, predictor and row. Equal rows get equal values.

    BLAS rounds the last few rows of a product differently, so they are padded to a whole block. A
    single draw, which BLAS would split between threads at any row, does not use it.
    """
    if len(coefficients) == 1:
        return np.einsum("dkj,jn->dkn", coefficients, np.ascontiguousarray(x))
    row_count = x.shape[1]
    padded = pad_axis(x, row_count + -row_count % _BLAS_BLOCK_ROWS)
    return np.tensordot(coefficients, padded, 1)[..., :row_count]


def shift_predictors(
    family: Family, predictors: Array, scalars: Array, shift: Array
) -> tuple[Array, Array]:
    """Add `shift` to every row's linear predictors, and to the scalars.

    Rows are independent, so the derivative in `shift` is each row's own derivative.
    """
    count = family.predictor_count
    scalar_shift = jnp.pad(shift[count:], (0, family.switch_count))
    return predictors + shift[:count, None], scalars + scalar_shift


def pad_axis(array: np.ndarray, size: int, axis: int = -1) -> np.ndarray:
    """Extend an axis to `size` with copies of its last element, which is a valid input."""
    if array.shape[axis] == size:
        return array
    last = array.take([-1], axis)
    return np.concatenate([array, last.repeat(size - array.shape[axis], axis)], axis)
