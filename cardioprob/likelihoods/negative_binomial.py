"""The negative binomial likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cardioprob.likelihoods.count_sampling import sample_poisson
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.likelihoods.family import Params, PerRow
from cardioprob.likelihoods.special import cap_values, get_max_exponent, log1p_ratio, log_rising
from cardioprob.likelihoods.support import NON_NEGATIVE, Interval


@dataclass(frozen=True)
class NegativeBinomial(CountFamily):
    """Mean mu = ``exp(eta)`` and variance mu + alpha mu², before truncation and extra zeros."""

    @property
    def params(self) -> Mapping[str, Interval]:
        return {"alpha": NON_NEGATIVE}

    @property
    def pmf_equation(self) -> str:
        return "f(y) = prod(1 + j * alpha, j = 0..y-1) / y! * mu^y / (1 + alpha * mu)^(y + 1/alpha)"

    def _log_shape(self, count: Array, params: Params) -> Array:
        return log_rising(count, params["alpha"])

    def _compute_natural(self, eta: PerRow, params: Params) -> PerRow:
        eta = cap_values(eta, get_max_exponent(eta))
        return eta - jnp.log1p(params["alpha"] * jnp.exp(eta))

    def _log_total(self, eta: PerRow, params: Params) -> PerRow:
        mu = jnp.exp(cap_values(eta, get_max_exponent(eta)))
        return mu * log1p_ratio(params["alpha"] * mu)

    def _find_mode(self, eta: PerRow, params: Params) -> PerRow:
        return jnp.exp(cap_values(eta, get_max_exponent(eta))) * jnp.maximum(1 - params["alpha"], 0)

    def _sample_untruncated(self, keys: Array, eta: PerRow, params: Params) -> PerRow:
        size = 1 / jnp.maximum(params["alpha"], 1e-12)
        rate = jnp.exp(eta) * jax.random.gamma(keys[1], size, eta.shape, eta.dtype) / size
        return self._add_zeros(keys[0], sample_poisson(keys[2], rate), params)
