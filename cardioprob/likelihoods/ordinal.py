"""The proportional-odds likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.likelihoods.family import Family, Params, PerRow
from cardioprob.likelihoods.special import softplus
from cardioprob.likelihoods.support import REAL, Interval, OrderedClasses


@dataclass(frozen=True)
class ProportionalOdds(Family):
    """Classes 0, 1, … with logit P(class ≤ k) = ``cuts[k] - eta``.

    `values` are the numbers that the classes stand for in the expected outcome.
    """

    values: tuple[float, ...] = (0.0, 1.0)

    @property
    def support(self) -> OrderedClasses:
        return OrderedClasses(self.values)

    @property
    def params(self) -> Mapping[str, Interval]:
        return {"cuts": REAL.repeat(len(self.values) - 1)}

    def log_prob(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        # σ(b) - σ(a) = σ(b) σ(-a) (1 - exp(a - b)) keeps its precision in both tails.
        index = outcome.astype(jnp.int32)
        log_gaps = jnp.pad(jnp.log(-jnp.expm1(-jnp.diff(params["cuts"]))), 1)
        cuts = jnp.pad(params["cuts"], 1)
        below = jnp.where(index > 0, softplus(cuts[index] - eta), 0)
        above = jnp.where(index < self.scalar_count, softplus(eta - cuts[index + 1]), 0)
        return log_gaps[index] - below - above

    def mean(self, eta: PerRow, params: Params) -> PerRow:
        increments = jnp.diff(jnp.asarray(self.values, eta.dtype))
        return self.values[0] + jax.nn.sigmoid(eta[..., None] - params["cuts"]) @ increments

    def sample(self, key: Array, eta: PerRow, params: Params) -> PerRow:
        latent = eta + jax.random.logistic(key, eta.shape, eta.dtype)
        return jnp.sum(latent[..., None] > params["cuts"], axis=-1).astype(eta.dtype)

    def get_thresholds(self, scalars: np.ndarray) -> np.ndarray:
        return scalars
