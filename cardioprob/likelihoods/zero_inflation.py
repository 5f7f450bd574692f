"""Extra zeros, mixed into a count distribution with probability pi."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cardioprob.likelihoods.special import softplus


@jax.custom_jvp
def inflate_log_prob(log_f: Array, zero_logit: Array, is_zero: Array) -> Array:
    """log(pi is_zero + (1 - pi) f), where `is_zero` is 1.0 for a count of 0 and else 0.0.

    The larger of the two terms is factored out, so nothing cancels.
    """
    log_count_term = log_f - jnp.maximum(zero_logit, 0)
    log_larger = jnp.where(
        is_zero > 0, jnp.maximum(log_count_term, jnp.minimum(zero_logit, 0)), log_count_term
    )
    ratio = is_zero * jnp.exp(-jnp.abs(zero_logit - log_f))
    odds = jnp.exp(-jnp.abs(zero_logit))
    return log_larger + jnp.log((1 + ratio) / (1 + odds))


@inflate_log_prob.defjvp
def _differentiate_inflation(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    log_f, zero_logit, is_zero = primals
    structural = is_zero * jax.nn.sigmoid(zero_logit - log_f)
    by_logit = structural - jax.nn.sigmoid(zero_logit)
    return inflate_log_prob(*primals), (1 - structural) * tangents[0] + by_logit * tangents[1]


def inflate_log_tails(log_tails: Array, zero_logit: Array, outcome: Array) -> Array:
    """The two log tails of the mixture, from those of the count."""
    includes_zero = jnp.stack([outcome > 0, outcome < 0])
    structural = jnp.where(includes_zero, -softplus(-zero_logit), -jnp.inf)
    return jnp.minimum(jnp.logaddexp(structural, log_tails - softplus(zero_logit)), 0)


def inflate_variance(mean: Array, variance: Array, zero_logit: Array) -> Array:
    """The variance of the mixture, from the count's moments."""
    return jax.nn.sigmoid(-zero_logit) * (variance + jax.nn.sigmoid(zero_logit) * mean**2)
