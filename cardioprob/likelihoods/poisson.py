"""The Poisson likelihood."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array

from cardioprob.likelihoods.count_sampling import sample_poisson
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.likelihoods.family import Params, PerRow
from cardioprob.likelihoods.special import cap_values, get_max_exponent


@dataclass(frozen=True)
class Poisson(CountFamily):
    """Poisson with mean ``exp(eta)``, before truncation and extra zeros."""

    def _log_total(self, eta: PerRow, params: Params) -> PerRow:
        return jnp.exp(cap_values(eta, get_max_exponent(eta)))

    @property
    def pmf_equation(self) -> str:
        return "f(y) = exp(-mu) * mu^y / y!"

    def _find_mode(self, eta: PerRow, params: Params) -> PerRow:
        return self._log_total(eta, params)

    def _sample_untruncated(self, keys: Array, eta: PerRow, params: Params) -> PerRow:
        return self._add_zeros(keys[0], sample_poisson(keys[2], jnp.exp(eta)), params)
