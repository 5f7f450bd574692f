"""A supremum at infinity: which parameters diverge, and results that hold no surrogate."""

import dataclasses
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import cardioprob as cp
from benchmarks.studies import search as search_study

GROUPS = pd.DataFrame(
    {
        "group": list("aaaaaaaaaaaabbbb"),
        "x": [1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6, 1, 3, 4, 6],
        "event": [0, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1],
        "grade": [0, 1, 0, 2, 1, 2, 1, 0, 2, 1, 0, 2, 2, 2, 2, 2],
        "count": [0, 3, 0, 4, 2, 5, 2, 0, 3, 0, 4, 3, 0, 0, 0, 0],
        "stage": [0, 0, 0, 1, 1, 2, 0, 0, 0, 1, 2, 2, 0, 0, 1, 2],
        "step": [0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1],
    }
)
SEPARATED = [
    cp.Logit("event ~ group + x"),
    cp.Logit("step ~ group + x"),
    cp.Fuzzy("step ~ high(x, 1, 6)", weighting="equal"),
    cp.Ordinal("grade ~ group + x"),
    cp.Ordinal("stage ~ x"),
    cp.Count("count ~ group + x"),
    cp.Count("grade ~ group + x", upper=2),
    cp.Count("count ~ group + x | 1"),
    cp.Count("count ~ x | group"),
]
every_separated_model = pytest.mark.parametrize("model", SEPARATED, ids=lambda model: model.formula)


def collect_results(fit):
    """Every table of a fit, on patients who contradict it and patients inside its margin too."""
    others = pd.concat([GROUPS, GROUPS.assign(group=GROUPS.group[::-1].to_numpy(), x=7 - GROUPS.x)])
    between = GROUPS.assign(x=3.4)
    return [
        fit.params.to_frame(),
        fit.summary(),
        fit.cov,
        fit.effects(),
        fit.predict(between, 0.95),
        fit.probabilities(others, upto=2),
        fit.evaluate(others),
        fit.residuals(others).to_frame(),
    ]


@every_separated_model
def test_changing_the_surrogate_changes_no_result(model):
    fit = model.fit(GROUPS)
    theta = fit.solution.theta + 25 * fit.solution.divergence.direction
    moved = dataclasses.replace(fit, solution=dataclasses.replace(fit.solution, theta=theta))
    assert not moved.surrogate_params.equals(fit.surrogate_params)
    assert (str(moved), moved.equation()) == (str(fit), fit.equation())
    for actual, expected in zip(collect_results(moved), collect_results(fit), strict=True):
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-7, atol=1e-12)


@every_separated_model
def test_limit_is_saved_in_strict_json(model, tmp_path):
    fit, path = model.fit(GROUPS), tmp_path / "fit.json"
    fit.save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    loaded, patients = cp.load(path), GROUPS.assign(x=np.linspace(1, 6, 16))
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict(patients, 0.9), fit.predict(patients, 0.9))


@every_separated_model
def test_params_show_the_limit_and_surrogates_reproduce_the_likelihood(model):
    fit = model.fit(GROUPS)
    np.testing.assert_array_equal(fit.params, fit.summary()["estimate"])
    assert np.isinf(fit.params).any()
    assert model.log_likelihood(GROUPS)(dict(fit.surrogate_params)) == pytest.approx(
        fit.loglik, abs=1e-7
    )


def test_predictions_are_exact_limits_or_undetermined():
    fit = cp.Logit("step ~ x").fit(GROUPS)
    np.testing.assert_array_equal(fit.predict({"x": [1, 3, 3.4, 4, 6]}), [0, 0, np.nan, 1, 1])
    scores = fit.evaluate({"x": [1, 2, 5, 6], "step": [0, 0, 1, 0]})
    assert scores.loc["log_score", "estimate"] == -np.inf
    assert scores.loc["brier", "estimate"] == 0.25
    assert scores.loc["slope"].drop("n").isna().all()


def test_any_exposure_is_certain_where_one_direction_separates():
    data = {"dose": [0, 0, 0, 0, 2, 5], "y": [0, 1, 0, 0, 1, 1]}
    risks = cp.Logit("y ~ dose").fit(data).predict({"dose": [0, 1e-3, 4]})
    assert risks.tolist() == [pytest.approx(0.25), 1, 1]


def test_absent_inflation_adds_nothing_to_an_improbable_zero():
    fit = cp.Count("y ~ 1 | 1").fit({"y": [190, 200, 210, 205, 195]})
    assert fit.evaluate({"y": [0]}).loc["log_score", "estimate"] == pytest.approx(-200)


def test_infinite_dispersion_gives_an_infinite_log_score():
    fit = cp.Count("y ~ 1", "double_poisson", 3).fit({"y": [1, 2, 2, 1, 2]})
    assert fit.limits["phi"] == np.inf
    np.testing.assert_allclose(fit.probabilities({"y": [0]}), [[0, 0.4, 0.6, 0]], rtol=1e-6)
    assert fit.evaluate({"y": [0, 1]}).loc["log_score", "estimate"] == -np.inf


@pytest.mark.parametrize("rows", [100, 100_000])
def test_only_the_separating_term_and_the_intercept_diverge(rows):
    random = np.random.default_rng(0)
    troponin = np.exp(2 * random.normal(size=rows)) * (random.random(rows) < 0.3)
    data = {
        "troponin": troponin,
        "age": random.normal(60, 10, rows),
        "ldl": random.normal(3, 1, rows),
    }
    fit = cp.Logit("mi ~ troponin + age + ldl").fit(data | {"mi": troponin > 0})
    np.testing.assert_array_equal(fit.params, [-np.inf, np.inf, np.nan, np.nan])


def test_one_overlapping_pair_in_a_large_cohort_is_a_finite_maximum():
    x = np.linspace(-1, 1, 20_000)
    y = (x > 0) ^ np.isin(np.arange(len(x)), [9_999, 10_000])
    fit = cp.Logit("y ~ x").fit({"x": x, "y": y})
    # By symmetry the intercept is 0, which leaves one dimension.
    best = optimize.minimize_scalar(
        lambda log_slope: np.logaddexp(0, np.exp(log_slope) * x * np.where(y, -1, 1)).sum(),
        bounds=(5, 12),
    )
    assert fit.status == "converged"
    assert fit.params["x"] == pytest.approx(np.exp(best.x), rel=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_ordinal_separation_agrees_with_a_linear_program(seed):
    random = np.random.default_rng(seed)
    x = np.column_stack([np.exp(2 * random.normal(size=12)), np.arange(12) < 3])
    latent = np.log(x[:, 0]) + random.logistic(size=12) * random.choice([0.2, 1])
    y, cuts = np.argsort(np.argsort(latent)) // 4, np.eye(2)
    forms = [np.append(-row, cuts[k]) for row, k in zip(x, y, strict=True) if k < 2]
    forms += [np.append(row, -cuts[k - 1]) for row, k in zip(x, y, strict=True) if k > 0]
    program = optimize.linprog(
        -np.sum(forms, axis=0), -np.array(forms), np.zeros(16), bounds=(-1, 1)
    )
    data = {"a": x[:, 0], "b": x[:, 1], "y": y}
    fit = cp.Ordinal("y ~ a + b").fit(data)
    assert np.isinf(fit.params).any() == (program.fun < -1e-7)
    observed = fit.probabilities(data).to_numpy()[np.arange(12), y]
    assert np.log(observed).sum() == pytest.approx(fit.loglik, abs=1e-7)


@pytest.mark.parametrize("unexposed", [5, 100, 5_000, 10**6])
def test_firth_equals_the_closed_form_of_a_two_by_two_table(unexposed):
    model, cells = cp.Logit("y ~ x", firth=True), {"x": [0, 0, 1, 1], "y": [1, 0, 1, 0]}
    for exposed, risk, exposed_risk in itertools.product(
        [1, 5, 10, 10**6], [0, 0.02, 0.5], [0.7, 1]
    ):
        events = np.round([unexposed * risk, exposed * exposed_risk])
        counts = np.array([events[0], unexposed - events[0], events[1], exposed - events[1]])
        fit = model.fit(cells | {"n": counts}, weights="n")
        assert fit.status == "converged"
        assert fit.params["x"] == pytest.approx(np.log(counts + 0.5) @ [-1, 1, 1, -1], abs=1e-6)


def test_unsupported_zero_part_gets_a_note(cad):
    def find_notes(zero_part, data):
        notes = cp.TZIDP(f"vessels ~ age + sex + chest_pain | {zero_part}").fit(data).notes
        return [note for note in notes if "do not support" in note]

    assert "lower -2LL by 0.2 on 1 df" in find_notes("age", cad)[0]
    assert not find_notes("age", cad.assign(vessels=cad.vessels * (cad.index % 20 + 40 < cad.age)))


@pytest.mark.parametrize("index", [10, 233])
def test_a_mixture_at_a_limit_predicts_its_training_patients(index):
    data = search_study.cohort(2027, index).eval("y = y.clip(upper=3)")
    fit = search_study.MODELS["TZIDP mixture"].fit(data)
    observed = fit.probabilities(data).to_numpy()[np.arange(len(data)), data.y.astype(int)]
    assert fit.status == "boundary"
    assert np.log(observed).sum() == pytest.approx(fit.loglik, abs=1e-6)
    assert fit.predict(data).notna().all()
