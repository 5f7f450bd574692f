import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from scipy import stats

from cardioprob.likelihoods import (
    DoublePoisson,
    NegativeBinomial,
    Poisson,
    ProportionalOdds,
    high,
    low,
)
from cardioprob.likelihoods.special import log_rising

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize("alpha", [0.0, 1e-12, 1e-5, 0.3, 50.0])
def test_log_rising_matches_mpmath(alpha):
    y = np.array([0.0, 1, 2, 31, 32, 33, 500, 4000])
    with mpmath.workdps(40):
        exact = [
            float(mpmath.fsum(mpmath.log1p(j * mpmath.mpf(alpha)) for j in range(int(k))))
            for k in y
        ]
    np.testing.assert_allclose(
        jax.jit(log_rising)(y, jnp.array(alpha)), exact, rtol=1e-12, atol=1e-11
    )


@pytest.mark.parametrize(("upper", "mixture"), [(None, False), (3, False), (3, True), (12, True)])
@pytest.mark.parametrize("kernel", ["poisson", "negbin"])
def test_counts_match_the_definition(kernel, upper, mixture):
    mu, alpha, pi = 2.6, 0.7, 0.3
    y = np.arange(200 if upper is None else upper + 1)
    f = (
        stats.poisson.pmf(y, mu)
        if kernel == "poisson"
        else stats.nbinom.pmf(y, 1 / alpha, 1 / (1 + alpha * mu))
    )
    expected = pi * (y == 0) + (1 - pi) * (f if mixture else f / f.sum())
    expected /= expected.sum()

    family = {"poisson": Poisson, "negbin": NegativeBinomial}[kernel](True, upper, mixture)
    eta = jnp.log(jnp.array([mu]))
    params = {"alpha": jnp.array(alpha), "zero_logit": jnp.log(pi / (1 - pi)), "is_mixture": 1.0}

    @jax.jit
    def evaluate_methods():
        draws = family.sample(jax.random.key(0), jnp.tile(eta, 20_000), params)
        moments = family.mean(eta, params), family.variance(eta, params)
        cdf = family.cdf(jnp.array([2.0]), eta, params)
        return family.log_prob(y * 1.0, eta, params), *moments, cdf, draws

    log_prob, mean, variance, cdf, draws = evaluate_methods()
    np.testing.assert_allclose(np.exp(log_prob), expected, rtol=1e-9, atol=1e-200)
    np.testing.assert_allclose(
        [mean[0], variance[0] + mean[0] ** 2], [expected @ y, expected @ y**2]
    )
    assert cdf[0] == pytest.approx(expected[:3].sum())
    np.testing.assert_allclose(
        np.bincount(np.asarray(draws, int))[:4] / 20_000, expected[:4], atol=0.012
    )


def test_proportional_odds_tails_match_mpmath():
    family, cuts = ProportionalOdds((0, 1, 2)), jnp.array([-1.0, 0.5])
    found = family.log_prob(jnp.ones(3), jnp.array([-50.0, 0.0, 50.0]), {"cuts": cuts})
    with mpmath.workdps(60):
        exact = [
            float(mpmath.log(mpmath.sigmoid(0.5 - e) - mpmath.sigmoid(-1 - e)))
            for e in (-50, 0, 50)
        ]
    np.testing.assert_allclose(found, exact, rtol=1e-12)


def test_memberships_are_differentiable_in_their_knots():
    assert low(8.0, 30, 50) == 1
    gradient = jax.grad(high, (0, 1, 2))(35.0, 30.0, 50.0)
    np.testing.assert_allclose(gradient, [1 / 20, -15 / 400, -5 / 400])


def test_double_poisson_offset_is_on_the_scale_of_log_mu():
    phi, log_mu, log_exposure = 0.4, 1.2, np.log([[3.0]])
    eta, _ = DoublePoisson().build_arguments([phi * log_mu], log_exposure, np.sqrt([phi]))
    np.testing.assert_allclose(np.exp(eta / phi), 3 * np.exp(log_mu))
