"""Penalties that are added to an objective."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.inference.arrays import ModelArrays, sum_blocks
from cardioprob.inference.objective import CurvatureTerms, NegativeLogLikelihood, Theta
from cardioprob.inference.predictors import compute_arguments


class Penalty(NamedTuple):
    """½ Σ precision (theta - mean)²."""

    precision: np.ndarray
    mean: np.ndarray


@dataclass(frozen=True)
class Firth(NegativeLogLikelihood):
    """The logistic loss less half the log determinant of the information (Jeffreys' prior)."""

    def compute_value_and_grad(self, theta: Theta, arrays: ModelArrays) -> tuple[Array, Theta]:
        return self.compute_curvature(theta, arrays)[:2]

    def compute_curvature(self, theta: Theta, arrays: ModelArrays) -> CurvatureTerms:
        """The Hessian is approximated by the information with leverages added to the weights."""
        value, gradient, information, constant = super().compute_curvature(theta, arrays)
        padding = jnp.diag(jnp.diag(information) == 0) * (jnp.arange(len(theta)) > 0)
        cholesky = jnp.linalg.cholesky(information + padding)
        inverse = jax.scipy.linalg.solve_triangular(cholesky, jnp.eye(len(theta)), lower=True)
        by_theta, added = sum_blocks(self._differentiate_penalty, (theta, inverse), arrays)
        value -= jnp.log(jnp.diag(cholesky)).sum()
        return value, gradient + by_theta, information + added, constant

    def _differentiate_penalty(
        self, shared: tuple[Array, Array], block: ModelArrays
    ) -> tuple[Array, Array]:
        (theta, inverse_cholesky), x = shared, jnp.asarray(block.x)
        log_odds, _ = compute_arguments(self.family, theta, x, block.offsets)
        risk = jax.nn.sigmoid(log_odds)
        variance = risk * jax.nn.sigmoid(-log_odds)
        leverage = variance * block.weights * jnp.sum((inverse_cholesky @ x) ** 2, axis=0)
        return x @ (leverage * (risk - 0.5)), (x * leverage * variance) @ x.T
