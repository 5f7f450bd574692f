import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Poisson

import cardioprob as cp

TERMS = "x + z + g + x:g"
PEERS = {
    "linear": (cp.Linear, smf.ols),
    "logit": (cp.Logit, smf.logit),
    "poisson": (cp.Count, smf.poisson),
}


def simulate_cohort(rows, seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.normal(60, 9, rows), "z": random.exponential(3, rows)})
    data["g"], data["site"] = random.choice(list("abc"), rows), random.integers(40, size=rows)
    eta = 0.03 * (data.x - 60) - 0.1 * data.z + 0.4 * (data.g == "b")
    outcomes = {"linear": random.normal(eta), "logit": 1 * (random.logistic(size=rows) < eta)}
    return data.assign(
        **outcomes, poisson=random.poisson(np.exp(eta)), w=random.integers(0, 4, rows)
    )


def fit_statsmodels(kind, data, **options):
    settings = {} if kind == "linear" else {"disp": 0, "tol": 1e-12}
    return PEERS[kind][1](f"{kind} ~ {TERMS}", data).fit(**settings, **options)


def assert_same(fit, peer):
    names = peer.params.index
    np.testing.assert_allclose(fit.params[names], peer.params, rtol=1e-7)
    np.testing.assert_allclose(fit.se[names], peer.bse, rtol=1e-6)
    assert fit.loglik == pytest.approx(peer.llf, rel=1e-11)


@pytest.mark.parametrize("rows", [60, 2500, 30_000])
@pytest.mark.parametrize("kind", PEERS)
def test_estimates_errors_and_likelihood(kind, rows):
    data = simulate_cohort(rows, rows)
    fit, peer = PEERS[kind][0](f"{kind} ~ {TERMS}").fit(data), fit_statsmodels(kind, data)
    assert_same(fit, peer)
    table = fit.summary().loc[peer.params.index]
    np.testing.assert_allclose(
        table["upper"] - table["lower"], np.ptp(peer.conf_int(), axis=1), rtol=1e-6
    )
    np.testing.assert_allclose(table["p"], peer.pvalues, atol=1e-6)
    assert fit.aic == pytest.approx(peer.aic + 2 * (kind == "linear"))
    assert fit.status == "converged"


def test_robust_errors():
    data, model = simulate_cohort(400, 1), cp.Linear(f"linear ~ {TERMS}")
    assert_same(model.fit(data, robust=True), fit_statsmodels("linear", data, cov_type="HC2"))


@pytest.mark.parametrize("kind", PEERS)
def test_prediction_intervals(kind):
    data = simulate_cohort(300, 2)
    ours = PEERS[kind][0](f"{kind} ~ {TERMS}").fit(data).predict(data, interval=0.9)
    theirs = fit_statsmodels(kind, data).get_prediction(data).summary_frame(alpha=0.1)
    np.testing.assert_allclose(ours, theirs.iloc[:, [0, 2, 3]], rtol=1e-5)


@pytest.mark.parametrize("kind", ["logit", "poisson"])
def test_average_marginal_effects(kind):
    data = simulate_cohort(300, 3).assign(b=lambda d: 1 * (d.g == "b"))
    formula = f"{kind} ~ x + z + b"
    ours = PEERS[kind][0](formula).fit(data).effects()
    theirs = PEERS[kind][1](formula, data).fit(disp=0).get_margeff(dummy=True)
    np.testing.assert_allclose(ours["estimate"], theirs.margeff, rtol=1e-6)
    np.testing.assert_allclose(ours["se"], theirs.margeff_se, rtol=1e-5)


def test_offsets_and_no_intercept():
    data = simulate_cohort(300, 4)
    fit = cp.Count("poisson ~ 0 + g + x + offset(log(z))").fit(data)
    assert_same(
        fit, smf.poisson("poisson ~ 0 + g + x", data, exposure=data.z).fit(disp=0, tol=1e-12)
    )
    shifted = smf.ols("I(linear - z) ~ x", data).fit()
    assert_same(cp.Linear("linear ~ x + offset(z)").fit(data), shifted)


def test_a_rare_level_that_the_pilot_sample_misses():
    data = simulate_cohort(30_000, 5)
    data.loc[[11, 5003, 29_000], ["g", "logit"]] = [["rare", 0], ["rare", 1], ["rare", 1]]
    fit = cp.Logit("logit ~ x + g").fit(data)
    assert_same(fit, smf.logit("logit ~ x + g", data).fit(disp=0, tol=1e-12))


def test_large_counts():
    data = simulate_cohort(500, 6)
    data["y"] = np.random.default_rng(0).poisson(np.exp(14 + 0.01 * data.x))
    fit, peer = cp.Count("y ~ x").fit(data), smf.glm("y ~ x", data, family=Poisson()).fit()
    np.testing.assert_allclose(fit.params, peer.params, rtol=1e-9)
    np.testing.assert_allclose(fit.se, peer.bse, rtol=1e-6)
