"""The methods of a plain `Fit`, for families with other supports and links than ours."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.scipy import stats as jax_stats
from scipy import special, stats

import cardioprob as cp
from cardioprob.likelihoods import BINARY, COUNTS, POSITIVE, UNIT_INTERVAL
from cardioprob.metrics.decision import decision_curve


# These fix a shape parameter, since JAX's gamma sampler takes seconds to compile.
class Gamma(cp.Family):
    """Shape 2."""

    support, link = POSITIVE, "log"

    def log_prob(self, outcome, eta, params):
        return jax_stats.gamma.logpdf(outcome, 2, scale=jnp.exp(eta) / 2)

    def mean(self, eta, params):
        return jnp.exp(eta)

    def sample(self, key, eta, params):
        return jnp.exp(eta) * jax.random.exponential(key, (2, *eta.shape)).mean(axis=0)


class Beta(cp.Family):
    """Shapes exp(eta) and 1."""

    support, link = UNIT_INTERVAL, "logit"

    def log_prob(self, outcome, eta, params):
        return eta + jnp.expm1(eta) * jnp.log(outcome)

    def mean(self, eta, params):
        return jax.nn.sigmoid(eta)

    def sample(self, key, eta, params):
        return jax.random.uniform(key, eta.shape) ** jnp.exp(-eta)


class Probit(cp.Family):
    support = BINARY

    def log_prob(self, outcome, eta, params):
        return jax_stats.norm.logcdf((2 * outcome - 1) * eta)

    def mean(self, eta, params):
        return jax_stats.norm.cdf(eta)

    def sample(self, key, eta, params):
        return eta + jax.random.normal(key, eta.shape) > 0


class Geometric(cp.Family):
    support, link = COUNTS, "log"

    def log_prob(self, outcome, eta, params):
        return outcome * eta - (outcome + 1) * jax.nn.softplus(eta)

    def mean(self, eta, params):
        return jnp.exp(eta)

    def sample(self, key, eta, params):
        return jnp.floor(jax.random.exponential(key, eta.shape) / jax.nn.softplus(-eta))

    def cdf(self, outcome, eta, params):
        return 1 - jax.nn.sigmoid(eta) ** (outcome + 1)


@pytest.mark.parametrize(
    ("family", "outcome", "inverse_link", "mean_line"),
    [
        (Gamma, "time", np.exp, "E[time] = exp(eta)"),
        (Beta, "fraction", special.expit, "E[fraction] = 1 / (1 + exp(-eta))"),
    ],
)
def test_continuous_family_has_intervals_on_its_link_scale(
    family, outcome, inverse_link, mean_line, hf
):
    data, x = hf.assign(fraction=hf.ejection_fraction / 100), np.array([1, 80])
    fit = cp.Regression(f"{outcome} ~ age", family()).fit(data)
    eta, se = x @ fit.params, np.sqrt(x @ fit.cov @ x)
    expected = inverse_link([eta, *stats.norm.interval(0.95, eta, se)])
    assert type(fit) is cp.Fit
    np.testing.assert_allclose(fit.predict({"age": 80}, 0.95).loc[0], expected)
    assert fit.equation().endswith(mean_line)
    above, below = (fit.predict(data.assign(age=hf.age + step)).mean() for step in (1e-3, -1e-3))
    assert fit.effects().loc["age", "estimate"] == pytest.approx((above - below) / 2e-3)
    with pytest.raises(cp.DataError, match=f"{family.__name__} has no cdf method"):
        fit.residuals()
    for method in (fit.probabilities, fit.frequencies, fit.plot_rootogram):
        with pytest.raises(cp.DataError, match="continuous outcome has no probabilities"):
            method(data)
    with pytest.raises(cp.DataError, match="for a binary outcome"):
        fit.calibration()


def test_probit_risks_follow_its_own_mean(hf):
    data = hf.assign(death=hf.death.map({0: "alive", 1: "dead"}))
    fit = cp.Regression("death ~ age", Probit(), event="dead").fit(data)
    risk = stats.norm.cdf(fit.params["Intercept"] + fit.params["age"] * hf.age)
    np.testing.assert_allclose(fit.probabilities(data)["dead"], risk)
    pd.testing.assert_frame_equal(fit.decision_curve(), decision_curve(hf.death, risk))
    assert fit.equation().endswith("P(death = dead) = Probit.mean(eta)")
    assert (fit.simulate(data) == "dead").mean() == pytest.approx(risk.mean(), abs=0.08)
    assert ((stats.norm.cdf(fit.residuals()) > 1 - risk) == hf.death).all()


def test_unbounded_count_has_the_probabilities_of_its_family(cad):
    fit = cp.Regression("vessels ~ age", Geometric()).fit(cad)
    geometric = stats.nbinom(1, 1 / (1 + fit.predict(cad).to_numpy()))
    table = fit.probabilities(cad)
    np.testing.assert_allclose(table.T, geometric.pmf(table.columns.to_numpy()[:, None]))
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-8)
    np.testing.assert_allclose(fit.frequencies()["expected"], table.sum()[:6])
    np.testing.assert_allclose(fit.probability(cad, "multivessel")["estimate"], geometric.sf(1))
    quantiles = geometric.ppf(stats.norm.cdf(fit.residuals()))
    np.testing.assert_array_equal(quantiles, cad.vessels)
