import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, Predictive, log_likelihood
from numpyro.infer.util import log_density
from scipy import special, stats

import cardioprob as cp
from cardioprob.bayes.joint_prior import build_joint_prior

LEARNED = cp.Fuzzy("asymptomatic ~ high(age, 50, 60) + low(sbp, 110, 140)", weighting="learned")
MIXTURE = cp.TZIDP("vessels ~ age | age", truncate="mixture")
CASES = [
    (cp.Linear("sbp ~ age"), {"Intercept": 100.0, "age": 0.5, "sigma": 17.0}),
    (cp.IPA("sbp ~ age"), {"Intercept": 0.1, "age": 0.3, "sigma": 0.3}),
    (cp.Logit("asymptomatic ~ age"), {"Intercept": -4.0, "age": 0.05}),
    (cp.Fuzzy("asymptomatic ~ high(age)"), {"Intercept": -1.0, "score": 2.0}),
    (
        LEARNED,
        {"Intercept": -1.0, "weight.age": 1.0, "weight.sbp": 0.0}
        | {"lower.age": 40.0, "upper.age": 55.0, "lower.sbp": 100.0, "upper.sbp": 150.0},
    ),
    (cp.Ordinal("vessels ~ age"), {"age": 0.05, "cut.0|1": 2.0, "cut.1|2": 3.0, "cut.2|3": 5.0}),
    (
        cp.Count("vessels ~ age | 1", "negbin"),
        {"Intercept": -1.0, "age": 0.02, "zero.Intercept": -1.0, "alpha": 0.3},
    ),
    (
        MIXTURE,
        {"Intercept": -1.0, "age": 0.03, "zero.Intercept": 1.0, "zero.age": -0.05, "phi": 0.7},
    ),
]


@pytest.fixture(scope="module")
def data(cad):
    return cad.dropna(subset="sbp").iloc[::8].assign(w=lambda rows: 1 + np.arange(len(rows)) % 3)


@pytest.mark.parametrize(("model", "params"), CASES, ids=[model.title for model, _ in CASES])
def test_named_values_determine_the_weighted_log_likelihood(model, params, data):
    exported, outcome = model.numpyro_model(data, weights="w"), model.parsed.outcome.text
    by_site = jax.jit(lambda values: log_likelihood(exported, values, batch_ndims=0))(params)
    assert list(by_site) == [outcome]
    assert by_site[outcome].dtype == np.float32
    expected = model.log_likelihood(data, weights="w")(params)
    assert by_site[outcome].sum() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("priors", [None, {"age": dist.Normal(0, 1)}], ids=["default", "user"])
def test_named_values_determine_predictive(priors, data):
    exported = cp.Logit("asymptomatic ~ age").numpyro_model(data, priors=priors)
    draws = {"Intercept": np.full(2000, -7.0), "age": np.full(2000, 0.1)}
    outcomes = Predictive(exported, draws)(jax.random.key(0), observed=False)["asymptomatic"]
    np.testing.assert_allclose(outcomes.mean(0), special.expit(0.1 * data.age - 7), atol=0.04)


def test_log_density_is_the_documented_prior_times_the_likelihood(data, x64):
    model, params = CASES[2]
    centre, scale = data.age.mean(), data.age.std(ddof=0)
    expected = model.log_likelihood(data)(params) + stats.norm.logpdf(0.05, 0, 1.5 / scale)
    expected += stats.norm.logpdf(-4 + 0.05 * centre, 0, 2.5)
    compute_log_density = jax.jit(
        lambda values: log_density(model.numpyro_model(data), (), {}, values)[0]
    )
    assert compute_log_density(params) == pytest.approx(expected)


def test_missing_values_are_named(data):
    with pytest.raises(cp.DataError, match=r"No value was given for \['Intercept'\]"):
        log_likelihood(CASES[2][0].numpyro_model(data), {"age": np.zeros(2)})


def test_do_replaces_a_parameter(data):
    intervened = handlers.do(CASES[2][0].numpyro_model(data), {"age": 0.0, "Intercept": 1.0})
    site = handlers.trace(handlers.seed(intervened, 0)).get_trace()["asymptomatic"]
    np.testing.assert_allclose(site["fn"].mean, special.expit(1), rtol=1e-5)


def test_nuts_on_a_conditioned_model_matches_the_closed_form(data):
    data = data.iloc[:6]
    conditioned = handlers.condition(
        cp.Linear("sbp ~ age").numpyro_model(data), {"Intercept": 60.0, "sigma": 150.0}
    )
    mcmc = MCMC(NUTS(conditioned), num_warmup=200, num_samples=3000, progress_bar=False)
    mcmc.run(jax.random.key(0))
    # The slope's own prior, the prior of the mean outcome given the intercept, and the likelihood.
    x, y, sd = data.age.to_numpy(), data.sbp.to_numpy(), 5 * data.sbp.std(ddof=0)
    precision = (x.var() + x.mean() ** 2) / sd**2 + x @ x / 150**2
    mean = (x.mean() * (y.mean() - 60) / sd**2 + x @ (y - 60) / 150**2) / precision
    slopes = mcmc.get_samples()["age"]
    assert slopes.mean() == pytest.approx(mean, abs=0.1 * precision**-0.5)
    assert slopes.std() == pytest.approx(precision**-0.5, rel=0.06)


@pytest.mark.parametrize(
    ("model", "priors", "name"),
    [
        (cp.Ordinal("vessels ~ age"), {"cut.1|2": dist.Normal()}, "cut.2|3"),
        (LEARNED, None, "upper.age"),
    ],
    ids=["ordinal", "learned"],
)
def test_conditional_prior_matches_rejection_sampling(model, priors, name, data, x64):
    exported = model.numpyro_model(data, priors=priors)
    names = model.build_transform(model.build_problem(data).spec).names
    draws = Predictive(exported, num_samples=20_000, return_sites=names)(jax.random.key(0))
    lower, value, upper = np.quantile(draws[name], [0.57, 0.6, 0.63])
    accepted = (lower < draws[name]) & (draws[name] < upper)

    def draw_weighted(key):
        trace = handlers.trace(handlers.seed(handlers.condition(exported, {name: value}), key))
        sites = trace.get_trace()
        return sites[name]["fn"].log_prob(value), {key: sites[key]["value"] for key in names}

    log_weights, conditional = jax.lax.map(draw_weighted, jax.random.split(jax.random.key(1), 5000))
    weights = np.exp(log_weights)
    assert weights.mean() == pytest.approx(0.06 / (upper - lower), rel=0.12)
    for other in set(names) - {name}:
        below = conditional[other] < np.quantile(draws[other][accepted], 0.25)
        assert np.average(below, weights=weights) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("model", [MIXTURE, cp.ZIDP("vessels ~ age")], ids=["mixture", "ZIDP"])
def test_count_priors_are_invertible(model, data, x64):
    prior = build_joint_prior(model, model.build_problem(data), None)
    standard = np.linspace(-1, 1, len(prior.blocks))
    values, replaced = np.full_like(standard, 0.4), np.arange(len(standard)) % 2 == 0

    @jax.jit
    def transform_and_invert(prior):
        _, defaults = prior.transform_coordinates(standard, values, replaced)
        return prior.invert_transform(defaults, values, replaced)

    expected = prior.default.origin + prior.default.basis @ standard
    np.testing.assert_allclose(transform_and_invert(prior), expected, atol=1e-8)
