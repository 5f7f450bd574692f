"""The normal likelihood, whose kernel at sigma = 1 is half the squared loss."""

import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr, ndtr
from jaxtyping import Array

from cardioprob.likelihoods.family import Family, Params, PerRow
from cardioprob.likelihoods.support import POSITIVE, REAL, AnyArray, Interval


class Gaussian(Family):
    """Normal with mean `eta` and standard deviation `sigma`."""

    support = REAL
    link = "identity"

    @property
    def params(self) -> Mapping[str, Interval]:
        return {"sigma": POSITIVE}

    def log_prob(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        return self.log_kernel(outcome, eta, params) + self.log_constant(outcome)

    def log_kernel(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        return -0.5 * _standardise(outcome, eta, params) ** 2 - jnp.log(params["sigma"])

    def log_constant(self, outcome: Array) -> PerRow:
        return jnp.full_like(outcome, -0.5 * math.log(2 * math.pi))

    def mean(self, eta: PerRow, params: Params) -> PerRow:
        return eta

    def sample(self, key: Array, eta: PerRow, params: Params) -> PerRow:
        return eta + params["sigma"] * jax.random.normal(key, eta.shape, eta.dtype)

    def cdf(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        return ndtr(_standardise(outcome, eta, params))

    def log_tails(self, outcome: Array, eta: PerRow, params: Params) -> Array:
        z = _standardise(outcome, eta, params)
        return log_ndtr(jnp.stack([z, -z]))

    def compute_expected_information(self, scalars: AnyArray) -> AnyArray:
        return np.diag([float(self.name_scalars(scalars)["sigma"]) ** -2, 2])


def _standardise(outcome: Array, eta: PerRow, params: Params) -> PerRow:
    return (outcome - eta) * jnp.exp(-jnp.log(params["sigma"]))
