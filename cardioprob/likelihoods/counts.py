"""What the count families share: an exponential-family form, extra zeros and two truncations."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from cardioprob.likelihoods.count_sampling import search_quantile
from cardioprob.likelihoods.family import Family, Params, PerRow
from cardioprob.likelihoods.special import cap_values, compute_entropy_term, compute_stirling_gap
from cardioprob.likelihoods.summation import sum_log_terms
from cardioprob.likelihoods.support import Counts
from cardioprob.likelihoods.truncation import sum_truncated_range, sum_truncated_series
from cardioprob.likelihoods.zero_inflation import (
    inflate_log_prob,
    inflate_log_tails,
    inflate_variance,
)

_MAX_COUNT = 2.0**53
LARGEST_SHIFT = 1e25
"""Cap on what the mixture truncation adds to the zero logit, so that it stays finite."""


@dataclass(frozen=True)
class CountFamily(Family):
    """A count with f(y) ∝ exp(constant(y) + shape(y) + y natural), and optional extra zeros.

    A subclass defines those terms and their infinite sum. If it is `inflated`, ``zero_logit`` is
    the logit of a structural zero.

    Truncating the `mixture` equals truncating the count, with -log F(upper) added to the zero
    logit. The switch ``is_mixture`` removes that term when it is 0.
    """

    inflated: bool = False
    upper: int | None = None
    mixture: bool = False

    def _log_shape(self, count: Array, params: Params) -> Array:
        """The term that depends on the count and the dispersion alone."""
        return jnp.zeros_like(count)

    def _compute_natural(self, eta: PerRow, params: Params) -> PerRow:
        """The natural parameter."""
        return eta

    def _log_total(self, eta: PerRow, params: Params) -> PerRow:
        """The log of the sum over all counts."""
        raise NotImplementedError

    def _compute_untruncated_mean(self, eta: PerRow, params: Params) -> PerRow:
        return jnp.exp(eta)

    def _find_mode(self, eta: PerRow, params: Params) -> PerRow:
        """The untruncated mode to within 1, apart from a second mode at 0."""
        raise NotImplementedError

    def _sample_untruncated(self, keys: Array, eta: PerRow, params: Params) -> PerRow:
        """Draws with their extra zeros. The three `keys` are for zeros, rates and counts."""
        raise NotImplementedError

    @property
    def support(self) -> Counts:
        return Counts(self.upper)

    @property
    def linear_params(self) -> tuple[str, ...]:
        return ("zero_logit",) if self.inflated else ()

    @property
    def switches(self) -> tuple[str, ...]:
        return ("is_mixture",) if self.mixture else ()

    @property
    def has_scaled_eta(self) -> bool:
        """Whether `eta` is log mu times the dispersion, so that each coefficient is a ratio."""
        return False

    @property
    def pmf_equation(self) -> str:
        """The untruncated f(y) as text, in terms of mu and the dispersion."""
        raise NotImplementedError

    def log_prob(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        return self.log_kernel(outcome, eta, params) + self.log_constant(outcome)

    def log_constant(self, outcome: Array) -> PerRow:
        return compute_stirling_gap(outcome) - compute_entropy_term(outcome)

    def log_kernel(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        return self._log_kernel(outcome, self._compute_row_terms(eta, params), params)

    def zero_logit(self, eta: PerRow, params: Params) -> PerRow:
        """The logit of a structural zero among the patients that can be observed."""
        return self._compute_row_terms(eta, params)[2]

    def mean(self, eta: PerRow, params: Params) -> PerRow:
        if self.upper is None:
            mean = self._compute_untruncated_mean(eta, params)
        else:
            mean = self._sum_to_upper(self._compute_natural(eta, params), params)[1]
        return mean * jax.nn.sigmoid(-self.zero_logit(eta, params)) if self.inflated else mean

    def variance(self, eta: PerRow, params: Params) -> PerRow:
        """The variance. That of the count is the mean's derivative in the natural parameter."""
        count, ones = replace(self, inflated=False, mixture=False), (jnp.ones_like(eta),)
        mean, slope = jax.jvp(lambda eta: count.mean(eta, params), (eta,), ones)
        variance = slope / jax.jvp(lambda eta: self._compute_natural(eta, params), (eta,), ones)[1]
        if not self.inflated:
            return variance
        return inflate_variance(mean, variance, self.zero_logit(eta, params))

    def cdf(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        return jnp.exp(self.log_tails(jnp.floor(outcome) + 1, eta, params)[0])

    def log_tails(self, outcome: Array, eta: PerRow, params: Params) -> Array:
        """Each tail is summed directly, so it keeps its relative accuracy however small it is."""
        natural = self._compute_natural(eta, params)
        outcome = jnp.clip(outcome, -1, _MAX_COUNT) + jnp.zeros_like(natural)
        first = jnp.stack([jnp.zeros_like(outcome), outcome + 1])
        last = jnp.stack([outcome - 1, jnp.full_like(outcome, jnp.inf)])

        def log_term(count: Array) -> Array:
            return self.log_constant(count) + self._log_shape(count, params) + count * natural

        def sum_range(limits: tuple[Array, Array]) -> Array:
            if self.upper is None:
                return sum_log_terms(log_term, self._find_mode(eta, params), *limits)
            return sum_truncated_range(log_term, self.upper, *limits)

        tails = lax.map(sum_range, (first, last))
        is_impossible = (outcome < 0) | (outcome > (self.upper or jnp.inf))
        observed = jnp.where(is_impossible, -jnp.inf, log_term(jnp.maximum(outcome, 0)))
        tails -= jnp.logaddexp(jnp.logaddexp(*tails), observed)
        if not self.inflated:
            return tails
        return inflate_log_tails(tails, self.zero_logit(eta, params), outcome)

    def sample(self, key: Array, eta: PerRow, params: Params) -> PerRow:
        keys = jax.random.split(key, 3)
        if self.upper is None:
            return self._sample_untruncated(keys, eta, params)
        return self._sample_by_inversion(keys[2], eta, params, self.upper)

    def _sum_to_upper(self, natural: Array, params: Params) -> tuple[Array, Array]:
        """The log of the sum over the counts 0 to `upper`, and their mean."""
        dispersion_ndim = max((jnp.ndim(params[name]) for name in self.params), default=0)
        counts = jnp.arange((self.upper or 0) + 1, dtype=natural.dtype)
        counts = counts.reshape(-1, *(1,) * dispersion_ndim)
        log_coefficients = self.log_constant(counts) + self._log_shape(counts, params)
        return sum_truncated_series(log_coefficients, natural)

    def _compute_row_terms(self, eta: PerRow, params: Params) -> tuple[Array, Array, Array]:
        """The natural parameter, the log normaliser and the zero logit."""
        natural = self._compute_natural(eta, params)
        zero_logit = params["zero_logit"] if self.inflated else jnp.full_like(eta, -jnp.inf)
        if self.upper is None:
            return natural, self._log_total(eta, params), zero_logit
        normaliser = self._sum_to_upper(natural, params)[0]
        if self.mixture:
            is_mixture = params["is_mixture"] > 0
            # Where the term is not used, a tiny mean keeps the infinite sum short.
            shift = self._log_total(jnp.where(is_mixture, eta, -10), params) - normaliser
            zero_logit += jnp.where(is_mixture, cap_values(shift, LARGEST_SHIFT), 0)
        return natural, normaliser, zero_logit

    def _log_kernel(self, count: Array, row_terms: tuple[Array, ...], params: Params) -> PerRow:
        natural, normaliser, zero_logit = row_terms
        log_f = self._log_shape(count, params) + count * natural - normaliser
        if not self.inflated:
            return log_f
        return inflate_log_prob(log_f, zero_logit, (count == 0).astype(log_f.dtype))

    def _sample_by_inversion(
        self, key: Array, eta: PerRow, params: Params, last: Array | int
    ) -> PerRow:
        row_terms = self._compute_row_terms(eta, params)

        def log_prob(count: Array) -> Array:
            return self._log_kernel(count, row_terms, params) + self.log_constant(count)

        return search_quantile(log_prob, jax.random.uniform(key, eta.shape, eta.dtype), last)

    def _add_zeros(self, key: Array, counts: Array, params: Params) -> PerRow:
        if not self.inflated:
            return counts
        pi = jax.nn.sigmoid(params["zero_logit"])
        return jnp.where(jax.random.bernoulli(key, pi, counts.shape), 0, counts)
