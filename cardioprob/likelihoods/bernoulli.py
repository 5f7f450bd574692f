"""The logistic likelihood."""

import jax
from jaxtyping import Array

from cardioprob.likelihoods.family import Family, Params, PerRow
from cardioprob.likelihoods.special import softplus
from cardioprob.likelihoods.support import BINARY


class Bernoulli(Family):
    """An event whose log odds are `eta`."""

    support = BINARY
    link = "logit"

    def log_prob(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        return -softplus((1 - 2 * outcome) * eta)

    def mean(self, eta: PerRow, params: Params) -> PerRow:
        return jax.nn.sigmoid(eta)

    def sample(self, key: Array, eta: PerRow, params: Params) -> PerRow:
        return jax.random.bernoulli(key, self.mean(eta, params)).astype(eta.dtype)
