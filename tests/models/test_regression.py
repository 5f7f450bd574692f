import json
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from jax.scipy.special import gammaln
from jax.scipy.stats import bernoulli, norm
from numpyro import handlers
from scipy import stats

import cardioprob as cp
from cardioprob.likelihoods import (
    BINARY,
    COUNTS,
    POSITIVE,
    REAL,
    UNIT_INTERVAL,
    Bernoulli,
    Gaussian,
)


class Probit(cp.Family):
    support = BINARY

    def log_prob(self, outcome, eta, params):
        return norm.logcdf((2 * outcome - 1) * eta)

    def mean(self, eta, params):
        return norm.cdf(eta)

    def sample(self, key, eta, params):
        return eta + jax.random.normal(key, eta.shape) > 0


@dataclass
class KnownScale(cp.Family):
    sd: float
    support = REAL

    def log_prob(self, outcome, eta, params):
        return norm.logpdf(outcome, eta, self.sd)

    def mean(self, eta, params):
        return eta

    def sample(self, key, eta, params):
        return eta + self.sd * jax.random.normal(key, eta.shape)


class Heteroscedastic(cp.Family):
    support, linear_params = REAL, ("log_sd",)

    def log_prob(self, outcome, eta, params):
        return norm.logpdf(outcome, eta, jnp.exp(params["log_sd"]))

    def mean(self, eta, params):
        return eta

    def sample(self, key, eta, params):
        return eta + jnp.exp(params["log_sd"]) * jax.random.normal(key, eta.shape)


class Capped(cp.Family):
    """A risk that levels off at `ceiling`."""

    support, params = BINARY, {"ceiling": UNIT_INTERVAL}

    def log_prob(self, outcome, eta, params):
        return bernoulli.logpmf(outcome, self.mean(eta, params))

    def mean(self, eta, params):
        return params["ceiling"] * jax.nn.sigmoid(eta)

    def sample(self, key, eta, params):
        return jax.random.bernoulli(key, self.mean(eta, params))


class TextbookNegativeBinomial(cp.Family):
    """Its log-gammas cancel to rounding error as `size` grows."""

    support, params = COUNTS, {"size": POSITIVE}

    def log_prob(self, outcome, eta, params):
        size = params["size"]
        log_total = jnp.log(size + jnp.exp(eta))
        coefficient = gammaln(outcome + size) - gammaln(size) - gammaln(outcome + 1)
        return coefficient + size * (jnp.log(size) - log_total) + outcome * (eta - log_total)

    def mean(self, eta, params):
        return jnp.exp(eta)

    def sample(self, key, eta, params):
        rate_key, key = jax.random.split(key)
        rate = jax.random.gamma(rate_key, params["size"], eta.shape) / params["size"]
        return jax.random.poisson(key, rate * jnp.exp(eta))


class LogBinomial(Capped):
    """It is undefined where eta is positive."""

    params, link = {}, "log"

    def mean(self, eta, params):
        return jnp.exp(eta)


def simulate_poisson(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=300)
    return pd.DataFrame({"x": x, "y": random.poisson(np.exp(0.6 + 0.3 * x))})


def test_parameter_that_loses_precision_at_infinity_is_a_named_limit():
    model, limit_count = cp.Regression("y ~ x", TextbookNegativeBinomial()), 0
    for data in map(simulate_poisson, range(30)):
        fit, expected = model.fit(data), cp.Count("y ~ x", "negbin").fit(data)
        assert fit.loglik == pytest.approx(expected.loglik, abs=1e-3)
        np.testing.assert_allclose(fit.params.iloc[:2], expected.params.iloc[:2], atol=1e-4)
        if expected.limits:
            assert fit.limits == {"size": np.inf}
            limit_count += 1
    assert limit_count > 10


@pytest.mark.parametrize("seed", range(4))
def test_profiles_reach_and_leave_a_limit(seed):
    data = simulate_poisson(seed)
    fit = cp.Regression("y ~ x", TextbookNegativeBinomial()).fit(data)
    actual = fit.profile(["x", "size"])[["lower", "upper"]]
    expected = cp.Count("y ~ x", "negbin").fit(data).profile(["x", "alpha"])[["lower", "upper"]]
    np.testing.assert_allclose(actual.loc["x"], expected.loc["x"], atol=1e-4)
    np.testing.assert_allclose(1 / actual.loc["size"], expected.loc["alpha"][::-1], rtol=1e-3)


def test_family_that_is_undefined_for_some_eta_gives_risk_ratios(hf):
    fit, risks = (
        cp.Regression("death ~ anaemia", LogBinomial()).fit(hf),
        hf.groupby("anaemia").death,
    )
    assert np.exp(fit.params["anaemia"]) == pytest.approx(risks.mean()[1] / risks.mean()[0])


def test_default_prior_of_an_identity_link_is_in_units_of_the_outcome(hf):
    model = cp.Regression("time ~ anaemia", KnownScale(1.0))
    problem = model.build_problem(hf)
    slope_sd = model.build_prior(problem).basis[1, 1] / problem.spec.scale[1]
    assert slope_sd == pytest.approx(5 * hf["time"].std(ddof=0))


def test_gamma_equals_r(gamma_class, hf, reference):
    expected = json.loads((reference / "gamma.json").read_text())
    fit = cp.Regression("time ~ age + sex + ejection_fraction", gamma_class()).fit(hf)
    np.testing.assert_allclose(fit.params, [*expected["coefficients"], expected["shape"]], 1e-6)
    assert fit.se["shape"] == pytest.approx(expected["shape_se"], rel=1e-6)
    gamma = stats.gamma(fit.params["shape"], scale=fit.predict(hf) / fit.params["shape"])
    assert fit.loglik == pytest.approx(gamma.logpdf(hf["time"]).sum())
    np.testing.assert_allclose(fit.residuals(), stats.norm.ppf(gamma.cdf(hf["time"])), atol=1e-8)


def test_probit_equals_statsmodels_and_is_scored_by_its_risks(hf):
    formula = "death ~ age + ejection_fraction"
    fit, expected = cp.Regression(formula, Probit()).fit(hf), smf.probit(formula, hf).fit(disp=0)
    np.testing.assert_allclose([fit.params, fit.se], [expected.params, expected.bse], rtol=1e-6)
    scores = fit.evaluate(hf)["estimate"]
    assert scores["brier"] == pytest.approx(np.mean((hf["death"] - expected.predict()) ** 2))
    assert scores["log_score"] == pytest.approx(expected.llf / len(hf))


def test_separation_is_a_named_limit(hf):
    data = hf.assign(marker=hf["death"] * (hf["age"] > 80))
    fit = cp.Regression("death ~ sodium + marker", Probit()).fit(data)
    assert fit.limits == {"marker": np.inf}
    expected = smf.probit("death ~ sodium", data[data["marker"] == 0]).fit(disp=0)
    np.testing.assert_allclose(fit.params.iloc[:2], expected.params, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e8])
@pytest.mark.parametrize("formula", ["y ~ age + sex", "y ~ 0 + sex + age"])
def test_identity_link_is_independent_of_the_outcome_unit(hf, formula, unit):
    data = hf.assign(y=hf["time"] * unit)
    fit, expected = cp.Regression(formula, Gaussian()).fit(data), smf.ols(formula, data).fit()
    params, shrinkage = fit.params.drop("sigma"), (expected.df_resid / len(data)) ** 0.5
    np.testing.assert_allclose(params, expected.params[params.index], rtol=1e-6)
    half_width = (fit.profile("age")["upper"] - params["age"]).item()
    # The profile of a normal likelihood is n log(1 + t² / df).
    t = np.sqrt(expected.df_resid * np.expm1(stats.chi2.ppf(0.95, 1) / len(data)))
    assert half_width == pytest.approx(t * expected.bse["age"], rel=1e-5)
    assert fit.se["sigma"] == pytest.approx(fit.params["sigma"] / (2 * len(data)) ** 0.5, 1e-5, 0)
    assert fit.se["age"] == pytest.approx(shrinkage * expected.bse["age"], rel=1e-6)


def test_small_cohort_intervals_are_close_to_the_exact_ones(hf):
    data = hf.iloc[:15]
    table = cp.Regression("sodium ~ age", Gaussian()).fit(data).summary()
    exact = smf.ols("sodium ~ age", data).fit().conf_int().loc["age"]
    assert table["upper"]["age"] - table["lower"]["age"] == pytest.approx(np.ptp(exact), rel=0.02)


def test_second_linear_predictor_has_the_closed_form(hf):
    fit = cp.Regression("sodium ~ sex | sex", Heteroscedastic()).fit(hf)
    groups = hf.groupby("sex", observed=True)["sodium"]
    (female, male), (female_sd, male_sd) = groups.mean(), np.log(groups.std(ddof=0))
    np.testing.assert_allclose(fit.params, [female, male - female, female_sd, male_sd - female_sd])
    assert list(fit.params.index[2:]) == ["log_sd.Intercept", "log_sd.sex[T.male]"]
    with pytest.raises(cp.DataError, match="Heteroscedastic has no cdf method"):
        fit.residuals()


def test_probability_parameter_has_a_logit_scale_interval():
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    data = pd.DataFrame({"x": x, "y": random.random(2000) < 0.8 / (1 + np.exp(-1 - 3 * x))})
    model = cp.Regression("y ~ x", Capped())
    fit = model.fit(data)
    estimate, se, lower, upper, _ = fit.summary().loc["ceiling"]
    assert estimate == pytest.approx(0.8, abs=2 * se)
    half_width = 1.959964 * se / (estimate * (1 - estimate))
    expected = stats.logistic.cdf(stats.logistic.ppf(estimate) + np.array([-1, 1]) * half_width)
    np.testing.assert_allclose([lower, upper], expected, rtol=1e-6)
    np.testing.assert_allclose(fit.profile("ceiling").iloc[0, 1:], expected, atol=0.2 * se)
    with pytest.raises(cp.DataError, match="'ceiling' is below 1"):
        model.numpyro_model(data, priors={"ceiling": dist.HalfNormal()})


def test_instances_share_no_compiled_program_unless_they_compute_the_same(hf, compilations):
    family = KnownScale(4.0)
    first = cp.Regression("sodium ~ 1", family)
    family.sd = 8.0
    second = cp.Regression("sodium ~ 1", family)
    errors = [model.fit(hf).se.item() for model in (first, second)]
    np.testing.assert_allclose(errors, np.array([4, 8]) / len(hf) ** 0.5)
    assert compilations(lambda: cp.Regression("sodium ~ 1", KnownScale(4.0)).fit(hf)) == 0


def test_family_priors_are_defaults_that_the_caller_overrides(gamma_class, hf):
    class Informed(gamma_class):
        priors = {"shape": dist.Uniform(5.0, 6.0)}

    def draw_shape(**options):
        exported = cp.Regression("time ~ 1", Informed()).numpyro_model(hf, **options)
        return handlers.trace(handlers.seed(exported, 0)).get_trace()["shape"]["value"]

    assert 5 < draw_shape() < 6
    assert 8 < draw_shape(priors={"shape": dist.Uniform(8.0, 9.0)}) < 9


MISTAKES = {
    "must include its constants": {
        "log_prob": lambda self, y, eta, params: -0.5 * (y - eta) ** 2 / self.sd**2
    },
    "mean gives": {"mean": lambda self, eta, params: jnp.exp(eta)},
    "cdf differs": {"cdf": lambda self, y, eta, params: norm.cdf(y, eta, self.sd**2)},
    "does not follow link='log'": {"link": "log"},
    "outside its support": {"support": POSITIVE},
    "must return one value for each": {"log_prob": lambda self, y, eta, params: jnp.sum(y - eta)},
    "cannot trace": {"mean": lambda self, eta, params: np.exp(eta)},
    "support must be REAL": {"support": "real"},
    "params must map": {"params": ["shape"]},
    "has no sample method": {"sample": cp.Family.sample},
    "must declare its support": {"support": cp.Family.support},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_inconsistent_family_is_refused(message):
    with pytest.raises(cp.DataError, match=message):
        cp.Regression("y ~ x", type("Mistaken", (KnownScale,), MISTAKES[message])(2.0))


def test_subclass_cannot_inherit_a_shortcut_that_no_longer_holds():
    methods = {name: getattr(Probit, name) for name in ("log_prob", "mean", "sample")}
    with pytest.raises(cp.DataError, match="link='logit'"):
        cp.Regression("y ~ x", type("Inherited", (Bernoulli,), methods)())


def test_invalid_arguments_are_refused(gamma_class, hf):
    with pytest.raises(cp.DataError, match=r"the class Gamma, without \(\)"):
        cp.Regression("time ~ age", gamma_class)
    with pytest.raises(cp.DataError, match=r"'anaemia' is 0 in row 0.*needs values > 0"):
        cp.Regression("anaemia ~ age", gamma_class()).fit(hf)
    with pytest.raises(cp.FormulaError, match="log_sd"):
        cp.Regression("sodium ~ age", Heteroscedastic())
