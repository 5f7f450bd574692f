"""Losses of theta on a whole cohort, with exact gradients and Hessians."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cardioprob.errors import DataError
from cardioprob.inference.arrays import ModelArrays, RowData, sum_blocks
from cardioprob.inference.derivatives import compute_row_information
from cardioprob.inference.predictors import compute_predictors
from cardioprob.inference.row_layout import RowLayout
from cardioprob.likelihoods.family import Family, Params, PerRow
from cardioprob.likelihoods.support import AnyArray

Theta = Float[Array, " theta"]
type CurvatureTerms = tuple[Array, Array, Array, Array]
"""The loss, its gradient and Hessian, and the constant: the log-likelihood is constant - loss."""


@dataclass(frozen=True)
class Objective:
    """A loss that is a sum over blocks of rows. Within a block it can be any function.

    A subclass defines `compute_block_loss`, and `arrange_rows` if its terms involve several rows.
    Derivatives, BFGS, NUTS and sharding follow from those. `family` gives the layout of theta.
    """

    family: Family

    def arrange_rows(self, outcome: np.ndarray, clusters: np.ndarray | None) -> RowLayout | None:
        """The order and grouping that the rows need, or None if they are independent."""
        return None

    def compute_block_loss(self, eta: PerRow, params: Params, block: ModelArrays) -> Array:
        """The loss of one block, to which rows of weight 0 must add nothing."""
        raise NotImplementedError

    def compute_row_information(
        self, theta: np.ndarray, rows: RowData
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score and information in its predictors and scalars, for the sandwich."""
        raise DataError(
            f"robust= and cluster= need each row's score, which {type(self).__name__} lacks."
        )

    def compute_value_and_grad(self, theta: Theta, arrays: ModelArrays) -> tuple[Array, Theta]:
        """The loss and its gradient."""
        return sum_blocks(jax.value_and_grad(self._compute_loss), theta, arrays)

    def compute_value(self, theta: Theta, arrays: ModelArrays) -> Array:
        """The loss alone, which JAX can differentiate although the loop's length is data."""

        @jax.custom_jvp
        def compute_total(theta: Theta, arrays: ModelArrays) -> Array:
            return self.compute_value_and_grad(theta, arrays)[0]

        @compute_total.defjvp
        def differentiate_total(
            primals: tuple[Theta, ModelArrays], tangents: tuple[Theta, ModelArrays]
        ) -> tuple[Array, Array]:
            value, gradient = self.compute_value_and_grad(*primals)
            return value, gradient @ tangents[0]

        return compute_total(theta, arrays)

    def compute_curvature(self, theta: Theta, arrays: ModelArrays) -> CurvatureTerms:
        """The loss and its first two derivatives, in one pass over the blocks."""
        return sum_blocks(self._compute_block_curvature, theta, arrays)

    def _compute_block_curvature(self, theta: Theta, block: ModelArrays) -> CurvatureTerms:
        value, gradient = jax.value_and_grad(self._compute_loss)(theta, block)
        return value, gradient, jax.hessian(self._compute_loss)(theta, block), jnp.zeros(())

    def _compute_loss(self, theta: Theta, block: ModelArrays) -> Array:
        coefficients, scalars = self.family.split_theta(theta)
        return self._compute_loss_at(compute_predictors(coefficients, block.x), scalars, block)

    def _compute_loss_at(
        self, predictors: list[Array], scalars: Array, block: ModelArrays
    ) -> Array:
        arguments = self.family.build_arguments(predictors, jnp.asarray(block.offsets), scalars)
        return self.compute_block_loss(*arguments, block)


@dataclass(frozen=True)
class NegativeLogLikelihood(Objective):
    """Minus the sum of the family's `log_kernel` over independent, weighted rows."""

    def compute_block_loss(self, eta: PerRow, params: Params, block: ModelArrays) -> Array:
        log_kernel = self.family.log_kernel(jnp.asarray(block.outcome), eta, params)
        return jnp.dot(-block.weights, log_kernel)

    def compute_row_information(
        self, theta: np.ndarray, rows: RowData
    ) -> tuple[np.ndarray, np.ndarray]:
        scores, information = compute_row_information(self.family, theta, rows)
        expected = self.family.compute_expected_information(self.family.split_theta(theta)[1])
        if expected is None:
            return scores, information
        return scores, np.broadcast_to(expected, information.shape)

    def _compute_block_curvature(self, theta: Theta, block: ModelArrays) -> CurvatureTerms:
        """The Hessian as Xᵀ diag(w) X, from each row's second derivatives.

        Rows are independent, so shifting one predictor of all of them at once gives every row's
        own second derivatives.
        """
        family, x, count = self.family, jnp.asarray(block.x), self.family.predictor_count
        coefficients, scalars = family.split_theta(theta)
        predictors = compute_predictors(coefficients, x)
        differentiate = jax.value_and_grad(partial(self._compute_loss_at, block=block), (0, 1))
        (value, (by_predictor, by_scalar)), apply_hessian = jax.linearize(
            differentiate, predictors, scalars
        )

        def differentiate_gradient(direction: AnyArray) -> tuple[list[Array], Array]:
            shifts = [jnp.full_like(row, direction[k]) for k, row in enumerate(predictors)]
            return apply_hessian(shifts, direction[count:])[1]

        axes = np.eye(count + len(scalars))
        weights = [differentiate_gradient(axis)[0] for axis in axes[:count]]
        mixed, scalar_block = jax.vmap(differentiate_gradient)(axes[count:][: family.scalar_count])
        # Without the barrier, XLA would compute each row's weights again for every column.
        weights, mixed = jax.lax.optimization_barrier((weights, mixed))
        upper = {(k, j): (x * weights[k][j]) @ x.T for k in range(count) for j in range(k, count)}
        coefficient_block = jnp.block(
            [[upper[min(k, j), max(k, j)] for j in range(count)] for k in range(count)]
        )
        cross = jnp.vstack([x @ row.T for row in mixed]).T
        hessian = jnp.block(
            [[coefficient_block, cross.T], [cross, scalar_block[:, : family.scalar_count]]]
        )
        gradient = jnp.concat([*(x @ row for row in by_predictor), by_scalar])
        constant = jnp.dot(block.weights, family.log_constant(jnp.asarray(block.outcome)))
        return value, gradient, jnp.pad(hessian, (0, family.switch_count)), constant
