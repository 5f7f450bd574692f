import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats

import cardioprob as cp

QUASI = {"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": [0, 0, 1, 1, 1, 1, 1, 1]}


def test_separation_is_named_and_firth_is_finite():
    fit = cp.Logit("y ~ x").fit(QUASI)
    assert (fit.status, fit.limits) == ("boundary", {"x": np.inf})
    assert "Separation" in fit.notes[0]
    assert fit.summary().loc["Intercept", "se"] == pytest.approx(1)
    assert np.isnan(fit.summary().loc["x", "p"])
    assert fit.profile("x").loc["x", "upper"] == np.inf
    # With the slope held at its lower limit, the best intercept loses half of chi-square's 3.84.
    lower, loglik = fit.profile("x").loc["x", "lower"], fit.model.log_likelihood(QUASI)
    held = optimize.minimize_scalar(lambda a: -loglik({"Intercept": a, "x": lower}))
    assert 2 * (fit.loglik + held.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)
    firth = cp.Logit("y ~ x", firth=True).fit(QUASI).summary().loc["x"]
    assert firth[["estimate", "lower", "upper"]].tolist() == pytest.approx(
        [2.1972, -0.755, 7.283], abs=1e-3
    )


def test_complete_separation_names_the_term_that_causes_it():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(60, 3)), columns=["a", "x", "b"]).eval("y = x > 0.3")
    fit = cp.Logit("y ~ a + x + b").fit(data)
    assert [name for name, end in fit.limits.items() if np.isinf(end) and name != "Intercept"] == [
        "x"
    ]
    assert fit.se.isna().all()
    assert fit.effects()["estimate"].isna().all()
    assert fit.loglik == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_the_status_agrees_with_a_linear_program(seed):
    random = np.random.default_rng(seed)
    x = np.column_stack(
        [np.ones(14), random.normal(size=14), random.integers(0, 3, 14), np.arange(14) < 3]
    )
    y = np.append([0, 1], random.logistic(size=12) < x[2:] @ [-1, 2, 1, 0])
    signed = x * (2 * y - 1)[:, None]
    separated = (
        optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(14), bounds=(-1, 1)).fun < -1e-7
    )
    fit = cp.Logit("y ~ a + b + c").fit(pd.DataFrame(x[:, 1:], columns=list("abc")).assign(y=y))
    assert (fit.status == "boundary") == separated


def test_minimal_overlap_is_not_separation():
    data = {"x": [-3, -2, -1, 1e-3, 0, 1, 2, 3], "y": [0, 0, 0, 0, 1, 1, 1, 1]}
    assert cp.Logit("y ~ x").fit(data).status == "converged"


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("endometrial", "HG ~ NV + PI + EH"),
        ("heart_failure", "death ~ age + ejection_fraction + sex"),
    ],
)
def test_firth_agrees_with_logistf(name, formula, from_r, cohort, hf):
    data = hf if name == "heart_failure" else cohort(name)
    expected = pd.DataFrame(from_r["firth"][name])
    np.testing.assert_allclose(
        cp.Logit(formula, firth=True).fit(data).summary(), expected, rtol=1e-5, atol=1e-8
    )
    assert cp.Logit(formula).fit(data).limits == ({"NV": np.inf} if name == "endometrial" else {})


def test_profile_odds_ratios_and_the_models_test(from_r, hf):
    formula = "death ~ age + ejection_fraction"
    fit, peer = cp.Logit(formula).fit(hf), smf.logit(formula, hf).fit(disp=0)
    np.testing.assert_allclose(
        fit.profile()[["lower", "upper"]], from_r["profile"], rtol=1e-3, atol=1e-4
    )
    np.testing.assert_allclose(
        fit.odds_ratios()[["lower", "upper"]], np.exp(peer.conf_int().iloc[1:])
    )
    assert fit.lr_test()[:3] == pytest.approx((peer.llr, 2, peer.llr_pvalue))
    assert not fit.notes
    assert "Few events per parameter: 7 " in cp.Logit(formula).fit(hf.iloc[-90:]).notes[0]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (cp.Count("vessels ~ age + sex", "double_poisson", 3), "sex[T.male]"),
        (cp.Count("vessels ~ age + sex", "double_poisson", 3), "phi"),
        (cp.Count("vessels ~ sex | 1"), "Intercept"),
        (cp.Ordinal("vessels ~ sex"), "cut.1|2"),
    ],
)
def test_profile_limits_have_the_critical_deviance(model, name, cad):
    fit, loglik = model.fit(cad), model.log_likelihood(cad)
    others = fit.params.drop(name)
    for limit in fit.profile(name).loc[name, ["lower", "upper"]]:

        def loss(z, limit=limit):
            return -np.nan_to_num(
                loglik(dict(others + z * fit.se[others.index]) | {name: limit}), nan=-1e9
            )

        assert 2 * (fit.loglik + optimize.minimize(loss, 0 * others).fun) == pytest.approx(
            stats.chi2.ppf(0.95, 1), abs=0.01
        )


def test_a_profile_at_a_limit_of_zero(cad):
    found = (
        cp.Count("vessels ~ age + sex + asymptomatic", "negbin")
        .fit(cad)
        .profile("alpha")
        .loc["alpha"]
    )
    assert found["estimate"] == found["lower"] == 0 < found["upper"] < 0.2


def test_the_event_is_never_guessed(hf):
    coded = hf.assign(death=hf.death + 1)
    with pytest.raises(cp.DataError, match="event="):
        cp.Logit("death ~ age").fit(coded)
    slope = cp.Logit("death ~ age").fit(hf).params["age"]
    assert cp.Logit("death ~ age", event=1).fit(coded).params["age"] == pytest.approx(-slope)
    words = hf.assign(death=hf.death.map({0: "Alive", 1: "Dead"}))
    assert cp.Logit("death ~ age").fit(words).params["age"] == pytest.approx(slope)
    with pytest.raises(cp.DataError, match="death"):
        cp.Logit("death ~ age").fit(hf.assign(death=1))


def test_no_intercept_gives_no_odds_ratios_and_no_test_against_a_half(hf):
    printed = str(cp.Logit("death ~ 0 + sex").fit(hf))
    assert "Odds ratios" not in printed
    assert "Likelihood-ratio" not in printed
    with pytest.raises(cp.DataError, match="no intercept"):
        cp.Logit("death ~ 0 + sex").fit(hf).odds_ratios()
