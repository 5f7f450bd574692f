"""Properties that every model must have."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import cardioprob as cp

FUZZY = "asymptomatic ~ high(age) + high(vessels) + low(sbp, 130)"
MODELS = [
    cp.Linear("sbp ~ cr(age, df=3) + sex + scale(vessels)"),
    cp.Linear("sbp ~ age + vessels", ridge="auto"),
    cp.IPA("sbp ~ age + vessels + sex"),
    cp.Logit("asymptomatic ~ bs(age, df=4) + sex"),
    cp.Logit("asymptomatic ~ age + sex", firth=True),
    cp.Fuzzy(FUZZY, weighting="equal"),
    cp.Fuzzy(FUZZY, weighting="learned"),
    cp.Count("vessels ~ age + sex | age", "negbin"),
    cp.TZIDP("vessels ~ age + sex + asymptomatic"),
    cp.Ordinal("vessels ~ age + sex"),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.title)


@every_model
def test_a_weighted_fit_equals_the_fit_on_repeated_rows(model, cad):
    data = cad.assign(w=np.random.default_rng(0).integers(0, 4, len(cad)))
    weighted, repeated = (
        model.fit(data, weights="w"),
        model.fit(data.loc[data.index.repeat(data.w)]),
    )
    pd.testing.assert_frame_equal(weighted.summary(), repeated.summary(), rtol=1e-5)
    pd.testing.assert_frame_equal(weighted.effects(), repeated.effects(), rtol=1e-5)
    assert (weighted.n, weighted.bic) == (repeated.n, pytest.approx(repeated.bic))


@pytest.mark.parametrize("options", [{"robust": True}, {"cluster": "age"}])
def test_weights_equal_repeats_in_the_sandwich(options, cad):
    data, model = cad.assign(w=cad.vessels + 1), cp.Linear("sbp ~ age + sex")
    repeated = model.fit(data.loc[data.index.repeat(data.w)], **options)
    np.testing.assert_allclose(model.fit(data, weights="w", **options).se, repeated.se)


@every_model
@pytest.mark.parametrize("factor", [1e-7, 250_000])
def test_fit_is_invariant_to_units(model, factor, cad):
    other = cad.assign(age=cad.age * factor)
    fit, scaled = model.fit(cad), model.fit(other)
    assert scaled.loglik == pytest.approx(fit.loglik, abs=1e-6)
    pd.testing.assert_frame_equal(scaled.predict(other, 0.95), fit.predict(cad, 0.95), rtol=1e-5)
    assert scaled.effects().loc["age", "estimate"] * factor == pytest.approx(
        fit.effects().loc["age", "estimate"], rel=1e-4
    )


@every_model
def test_the_exported_log_likelihood_is_the_fits(model, cad):
    fit = model.fit(cad)
    assert model.log_likelihood(cad)(dict(fit.surrogate_params)) == pytest.approx(
        fit.loglik, abs=1e-7
    )
    np.testing.assert_allclose(np.sqrt(np.diag(fit.cov)), fit.se)


@every_model
def test_simulation_follows_the_predictions(model, cad):
    fit, rows = model.fit(cad), cad.dropna(subset="sbp").iloc[:20]
    draws = fit.simulate(rows, seed=1, draws=2000).astype(float)
    z = (draws.mean(axis=1) - fit.predict(rows)) / draws.sem(axis=1)
    assert z.abs().max() < 4
    pd.testing.assert_series_equal(fit.simulate(rows, seed=3), fit.simulate(rows, seed=3))


def test_models_are_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        MODELS[0].formula = "y ~ 1"
    assert len({*MODELS, *MODELS}) == len(MODELS)


@pytest.mark.parametrize(
    "model",
    [
        cp.Linear("sbp ~ age * chest_pain + sex * site", ridge=40),
        cp.IPA("sbp ~ age + chest_pain + sex", ridge="auto"),
        cp.Logit("left_main ~ age * sex + chest_pain", firth=True),
        cp.Logit("left_main ~ age + sex * chest_pain"),
        cp.Ordinal("vessels ~ age + chest_pain"),
        cp.Count("vessels ~ age + chest_pain | sex", "negbin"),
        cp.TZIDP("vessels ~ age + chest_pain | sex"),
        cp.Fuzzy(FUZZY, weighting="learned"),
    ],
    ids=lambda model: model.title,
)
def test_fit_is_invariant_to_level_names_and_row_order(model, cad):
    renamed = cad.replace({"asymptomatic": "silent", "female": "woman", "Cleveland": "Ohio"})
    fit, other = model.fit(cad), model.fit(renamed.sample(frac=1, random_state=0))
    assert (other.loglik, other.df) == pytest.approx((fit.loglik, fit.df), abs=1e-5)
    pd.testing.assert_frame_equal(other.predict(renamed, 0.95), fit.predict(cad, 0.95), rtol=1e-4)


@pytest.mark.parametrize("model", [cp.IPA("sbp ~ age + chest_pain"), cp.Linear("sbp ~ age * site")])
def test_level_names_do_not_change_a_linear_prior(model, cad):
    def compute_covariance(data):
        problem = model.build_problem(data)
        means = problem.read_rows()[0][:, :40].T @ model.build_prior(problem).basis[:-1]
        return means @ means.T

    renamed = cad.replace({"asymptomatic": "silent", "Cleveland": "Zurich"})
    np.testing.assert_allclose(compute_covariance(renamed), compute_covariance(cad), atol=1e-9)
