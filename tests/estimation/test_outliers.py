"""An outlier or a skewed predictor changes no fit, error, status or rank."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import cardioprob as cp

MODELS = {
    "linear": cp.Linear("linear ~ x + z"),
    "logit": cp.Logit("event ~ x + z"),
    "firth": cp.Logit("event ~ x + z", firth=True),
    "ordinal": cp.Ordinal("grade ~ x + z"),
    "poisson": cp.Count("count ~ x + z"),
    "negbin": cp.Count("count ~ x + z", "negbin"),
    "zip": cp.Count("inflated ~ x + z | 1"),
}


@pytest.fixture(scope="module")
def cohorts(reference):
    return json.loads((reference / "outliers.json").read_text())


def move_first_patient(cohorts, distance):
    data = pd.DataFrame(cohorts["outlier"]["data"])
    return data.assign(x=data.x.mask(data.index == 0, distance))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["outlier", "lognormal"])
def test_fit_equals_r(kind, name, cohorts):
    fit, expected = MODELS[name].fit(cohorts[kind]["data"]), cohorts[kind]["fits"][name]
    count = len(expected["estimate"])
    assert fit.status == "converged"
    np.testing.assert_allclose(fit.params.iloc[:count], expected["estimate"], rtol=1e-4, atol=1e-5)
    if "se" in expected:
        np.testing.assert_allclose(fit.se.iloc[:count], expected["se"], rtol=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        *(model for name, model in MODELS.items() if name != "linear"),
        cp.Logit("event ~ x * I(z + 1)"),
        cp.Count("count ~ x + z", "double_poisson"),
        cp.TZIDP("grade ~ x + z"),
        cp.Fuzzy("event ~ high(x)", weighting="learned"),
    ],
    ids=lambda model: f"{model.title} {model.formula}",
)
def test_distance_of_a_certain_patient_changes_nothing(model, cohorts):
    near, far = (model.fit(move_first_patient(cohorts, distance)) for distance in (999, 1e9))
    assert far.limits == near.limits
    pd.testing.assert_frame_equal(far.summary(), near.summary(), rtol=1e-4, atol=1e-7)


def test_outlier_that_contradicts_the_model_stays_in_the_likelihood(cohorts):
    data = move_first_patient(cohorts, -1e6)
    fit = MODELS["logit"].fit(data)
    residuals = data.event - fit.predict(data)
    assert fit.status == "converged"
    assert abs(fit.params["x"]) < 1e-4
    assert abs(residuals @ data.x) < 1e-3 * abs(residuals[1:] @ data.x[1:])


@pytest.mark.parametrize("row", [0, 7, 8])
def test_large_cohort_equals_its_weighted_form(row, cohorts):
    data = move_first_patient(cohorts, 1e9).assign(n=[1] + [70] * 199)
    repeated = data.loc[np.roll(data.index.repeat(data.n), row)]
    expected = MODELS["logit"].fit(data, weights="n").summary()
    pd.testing.assert_frame_equal(MODELS["logit"].fit(repeated).summary(), expected, rtol=1e-5)
    scales = [
        MODELS["logit"].build_problem(*given).spec.scale for given in ((repeated,), (data, "n"))
    ]
    np.testing.assert_allclose(*scales)


def test_collinear_columns_are_refused_beside_an_outlier(cohorts):
    with pytest.raises(cp.DataError, match="collinear"):
        cp.Logit("event ~ x + z + I(x + 2 * z)").fit(move_first_patient(cohorts, 99999))


def test_columns_without_outliers_keep_their_mean_and_sd(hf):
    spec = cp.Logit("death ~ age + ejection_fraction + anaemia").fit(hf).spec
    columns = hf[["age", "ejection_fraction", "anaemia"]]
    np.testing.assert_allclose(spec.centre[1:], columns.mean())
    np.testing.assert_allclose(spec.scale[1:], columns.std(ddof=0))


@pytest.mark.parametrize("far_share", [0.3, 0.6, 0.85])
@pytest.mark.parametrize(
    "model", [cp.Logit("y ~ x"), cp.Ordinal("grade ~ x")], ids=["logit", "ordinal"]
)
def test_many_certain_patients_set_neither_the_prior_nor_the_errors(model, far_share):
    random = np.random.default_rng(0)
    is_far = random.random(1000) < far_share
    x = np.exp(np.where(is_far, random.normal(7, 0.8, 1000), random.normal(1, 0.6, 1000)))
    latent = -2.5 + 0.5 * x + random.logistic(size=1000)
    data = pd.DataFrame({"x": x, "y": latent > 0, "grade": np.digitize(latent, [-1.5, 0])})
    expected = model.fit(data[~is_far]).summary()
    extreme = data.assign(x=data.x.mask(is_far, 99_999_999))
    pd.testing.assert_frame_equal(model.fit(extreme, missing=[]).summary(), expected, rtol=1e-5)
    shift = model.sample(data, draws=100, chains=2).params["x"] - expected.loc["x", "estimate"]
    assert abs(shift) < expected.loc["x", "se"]


def test_spline_effect_is_exact_beside_an_outlier(cohorts):
    data = move_first_patient(cohorts, 1e9)
    fit, rows = cp.Linear("linear ~ bs(x, df=4)").fit(data), data[data.x.between(0, 3)]
    above, below = (fit.predict(rows.assign(x=rows.x + step)).mean() for step in (1e-5, -1e-5))
    expected = (above - below) / 2e-5
    assert fit.effects(rows).loc["x", "estimate"] == pytest.approx(expected, rel=1e-5)


def test_profile_reaches_its_limit_beside_a_contradicting_outlier(cohorts):
    data, model = move_first_patient(cohorts, 1e9), cp.Logit("event ~ x")
    data.loc[0, "event"] = 0
    lower = model.fit(data).profile("x").loc["x", "lower"]
    loglik = model.log_likelihood(data)
    best = optimize.minimize_scalar(lambda a: -loglik({"Intercept": a, "x": lower}))
    assert 2 * (model.fit(data).loglik + best.fun) == pytest.approx(3.8415, abs=0.01)
