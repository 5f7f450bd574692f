"""Efron's double Poisson likelihood, normalised exactly."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cardioprob.likelihoods.count_sampling import sample_double_poisson
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.likelihoods.double_poisson_sum import find_window, log_total
from cardioprob.likelihoods.family import Params, PerRow, Predictors
from cardioprob.likelihoods.special import compute_entropy_term, compute_stirling_gap
from cardioprob.likelihoods.support import NON_NEGATIVE, AnyArray, Interval, get_namespace

_MAX_SEQUENTIAL_SEARCH = 400


@dataclass(frozen=True)
class DoublePoisson(CountFamily):
    """The double Poisson with `eta` = phi log mu, which stays finite as phi → 0.

    Its coefficients are reported for log mu, or for `eta` if `reports_natural`.
    """

    reports_natural: bool = False

    @property
    def params(self) -> Mapping[str, Interval]:
        return {"phi": NON_NEGATIVE}

    @property
    def has_scaled_eta(self) -> bool:
        return True

    @property
    def pmf_equation(self) -> str:
        return (
            "f(y) = k(y) / sum(k(j), j = 0, 1, 2, ...)\n"
            "k(y) = exp(-y) * y^y / y! * (e * mu / y)^(phi * y), with 0^0 = 1"
        )

    def log_constant(self, outcome: Array) -> PerRow:
        return compute_stirling_gap(outcome)

    def add_offsets(self, predictors: Predictors, offsets: Array, params: Params) -> list[Array]:
        """The first offset is one of log mu, so it is multiplied by phi."""
        eta, *others = predictors
        return [eta + params["phi"] * offsets[0], *(other + offsets[1] for other in others)]

    def constrain_params[A: AnyArray](self, theta: A) -> A:
        constrained = super().constrain_params(theta)
        if self.reports_natural:
            return constrained
        count_part, rest, phi = self._split_count_part(constrained)
        return get_namespace(theta).concat([count_part / phi, rest], axis=-1)

    def unconstrain_params[A: AnyArray](self, constrained: A) -> A:
        if not self.reports_natural:
            count_part, rest, phi = self._split_count_part(constrained)
            constrained = get_namespace(constrained).concat([count_part * phi, rest], axis=-1)
        return super().unconstrain_params(constrained)

    def _split_count_part(self, constrained: AnyArray) -> tuple[AnyArray, AnyArray, AnyArray]:
        """The count part's coefficients, all that follows them, and phi."""
        coefficients, scalars = self.split_theta(constrained)
        return coefficients[..., 0, :], constrained[..., coefficients.shape[-1] :], scalars[..., :1]

    def _log_shape(self, count: Array, params: Params) -> Array:
        return -params["phi"] * compute_entropy_term(count)

    def _log_total(self, eta: PerRow, params: Params) -> PerRow:
        return log_total(eta, params["phi"])

    def _compute_untruncated_mean(self, eta: PerRow, params: Params) -> PerRow:
        return jax.grad(lambda eta: self._log_total(eta, params).sum())(eta)

    def _find_mode(self, eta: PerRow, params: Params) -> PerRow:
        return find_window(eta, params["phi"])[1]

    def _sample_untruncated(self, keys: Array, eta: PerRow, params: Params) -> PerRow:
        last = find_window(eta, params["phi"])[2]
        is_large = last > _MAX_SEQUENTIAL_SEARCH
        small = self._sample_by_inversion(keys[2], eta, params, jnp.where(is_large, 0, last))
        large = sample_double_poisson(keys[1], eta, params["phi"], is_large)
        return jnp.where(is_large, self._add_zeros(keys[0], large, params), small)
