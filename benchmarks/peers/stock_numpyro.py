"""Plain NumPyro models under our default priors, and a sampler that is compiled once."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS
from scipy import special


def observe_logit(theta, designs, y):
    numpyro.sample("y", dist.Bernoulli(logits=theta @ designs[0]), obs=y)


def observe_linear(theta, designs, y):
    numpyro.sample("y", dist.Normal(theta[:-1] @ designs[0], jnp.exp(theta[-1])), obs=y)


def observe_tzidp(theta, designs, y):
    """The last coordinate is log(phi - 0.05)."""
    (x, z), counts = designs, np.arange(4.0)
    t = special.xlogy(counts, counts) - counts
    base = t - special.gammaln(counts + 1) - (0.05 + jnp.exp(theta[-1])) * t
    eta, zero_logit = theta[: len(x)] @ x, theta[len(x) : -1] @ z
    log_total = jax.nn.logsumexp(base[:, None] + counts[:, None] * eta, axis=0)
    log_f = base[y.astype(int)] + y * eta - log_total
    mixed = jnp.where(y == 0, jnp.logaddexp(zero_logit, log_f), log_f)
    numpyro.factor("y", jnp.sum(mixed - jax.nn.softplus(zero_logit)))


def build_sampler(
    observe: Callable, prior_mean, prior_sd, designs, y, *, dense_mass: bool
) -> Callable[[int], np.ndarray]:
    """From a seed to 4 chains of 1,000 draws after 1,000 of warm-up, with a thread for each core.

    `MCMC.run` compiles again on each call, so one chain's run is compiled here instead.
    """

    def model():
        observe(numpyro.sample("theta", dist.Normal(prior_mean, prior_sd)), designs, y)

    def run_chain(key):
        kernel = NUTS(model, dense_mass=dense_mass)
        mcmc = MCMC(kernel, num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()["theta"]

    compiled = jax.jit(run_chain).lower(jax.random.key(0)).compile()

    def sample(seed: int) -> np.ndarray:
        keys = list(jax.random.split(jax.random.key(seed), 4))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.stack(list(pool.map(lambda key: np.asarray(compiled(key)), keys)))

    return sample
