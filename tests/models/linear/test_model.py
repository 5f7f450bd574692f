import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cardioprob as cp
from cardioprob.data import syntax_paper

SYNTAX = "syntax ~ " + " + ".join(syntax_paper.FACTORS)
NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Longley", *(f"Wampler{k}" for k in range(1, 6))]


def nist(shared_data, name):
    certified = json.loads((shared_data / "nist" / "certified.json").read_text())[name]
    data = pd.read_csv(shared_data / "nist" / f"{name}.csv")
    powers = certified.get("powers") if "x" in data else None
    terms = [f"I(x**{k})" for k in powers if k] if powers else list(data.columns[1:])
    return cp.Linear(f"y ~ {int(not powers or 0 in powers)} + {' + '.join(terms)}"), data, certified


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(shared_data, name):
    model, data, certified = nist(shared_data, name)
    fit, tolerance = model.fit(data), 1e-5 if name in ("Wampler4", "Wampler5") else 1e-8
    np.testing.assert_allclose(fit.params.iloc[:-1], certified["coef"], rtol=tolerance)
    np.testing.assert_allclose(fit.se.iloc[:-1], certified["se"], rtol=tolerance)
    assert fit.residual_sd == pytest.approx(certified["residual_sd"], rel=tolerance)


def test_nist_filip_is_refused(shared_data):
    model, data, certified = nist(shared_data, "Filip")
    with pytest.raises(cp.DataError, match=r"collinear.*poly"):
        model.fit(data)
    remedy = cp.Linear("y ~ poly(x, 10)").fit(data)
    assert remedy.residual_sd == pytest.approx(certified["residual_sd"], rel=1e-8)


def test_an_exact_fit_is_a_boundary_and_predicts_by_name():
    data = pd.DataFrame({"a": [1, 2, 3, 4, 5], "b": [0, 1, 0, 3, 1]}).eval("y = 2 * a + 10 * b")
    fit = cp.Linear("y ~ a + b").fit(data)
    assert (fit.status, fit.params["sigma"]) == ("boundary", 0)
    assert fit.summary()["p"].isna().all()
    assert fit.predict(pd.DataFrame({"b": [1], "a": [3]})).iloc[0] == pytest.approx(16)


def test_ipa_recovers_the_published_coefficients():
    fit = cp.IPA(SYNTAX, ranges=syntax_paper.RANGES).fit(cp.datasets.simulated_syntax(noise=0))
    assert len(syntax_paper.COEFFICIENTS) == 29
    assert fit.params.drop("sigma").to_dict() == pytest.approx(syntax_paper.COEFFICIENTS, abs=1e-9)


@pytest.mark.parametrize("ridge", [0, 0.7])
def test_ipa_equals_the_closed_form(ridge):
    data = cp.datasets.simulated_syntax(seed=1)
    scaled = 2 * (data - data.min()) / (data.max() - data.min()) - 1
    peer = smf.ols(f"syntax ~ ({SYNTAX[9:]})**2", scaled)
    x, y = peer.exog, peer.endog
    expected = np.linalg.solve(x.T @ x + ridge * np.diag(np.arange(29) > 0), x.T @ y)
    model = cp.IPA(SYNTAX, ridge=ridge)
    fit = model.fit(data)
    np.testing.assert_allclose(fit.params[peer.exog_names], expected, atol=1e-9)
    assert fit.loss == pytest.approx(np.sum((y - x @ expected) ** 2))
    assert model.loss(data)(dict(fit.params)) == pytest.approx(fit.loss)
    lowest, highest = fit.ranges["syntax"]
    np.testing.assert_allclose(
        fit.predict(data), lowest + (x @ expected + 1) * (highest - lowest) / 2
    )


def test_automatic_ridge_maximises_the_restricted_likelihood(hf):
    fit = cp.Linear("sodium ~ age + ejection_fraction + diabetes", ridge="auto").fit(hf)
    x = hf[["age", "ejection_fraction", "diabetes"]].to_numpy(float)
    x, y = (x - x.mean(0)) / x.std(0), hf.sodium - hf.sodium.mean()

    def deviance(ridge):
        covariance = np.eye(len(y)) + x @ x.T / ridge
        return (len(y) - 1) * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(
            covariance
        )[1]

    assert deviance(fit.ridge) < min(deviance(fit.ridge * 1.02), deviance(fit.ridge / 1.02))


def test_ridge_fits_more_terms_than_patients():
    data = cp.datasets.simulated_syntax(20)
    assert cp.IPA(SYNTAX, ridge=1).fit(data).df < 20
    with pytest.raises(cp.DataError, match="more terms"):
        cp.IPA(SYNTAX).fit(data)


def test_interval_for_a_new_patient(hf):
    formula = "sodium ~ age + sex"
    theirs = smf.ols(formula, hf).fit().get_prediction(hf).summary_frame()
    expected = theirs[["mean", "obs_ci_lower", "obs_ci_upper"]]
    np.testing.assert_allclose(cp.Linear(formula).fit(hf).prediction_interval(hf), expected)
    np.testing.assert_allclose(
        cp.Linear(formula).sample(hf).prediction_interval(hf), expected, atol=0.15
    )


def test_r2_leaves_out_the_offset(hf):
    fit = cp.Linear("sodium ~ smoking + offset(age)").fit(hf)
    assert fit.r2 == pytest.approx(smf.ols("I(sodium - age) ~ smoking", hf).fit().rsquared)


def test_errors_determined_by_one_cluster_are_withheld(cad):
    fit = cp.Linear("age ~ site").fit(cad, cluster="site")
    assert fit.se.drop("sigma").isna().all()
    assert fit.effects()["se"].isna().all()


def test_ridge_penalises_a_two_level_factor_as_its_indicator(hf):
    is_male = (hf["sex"] == "male") * 1.0
    expected = is_male.cov(hf["sodium"], ddof=0) / is_male.var(ddof=0) * len(hf) / (len(hf) + 50)
    fit = cp.Linear("sodium ~ sex", ridge=50).fit(hf)
    assert fit.params["sex[T.male]"] == pytest.approx(expected)
