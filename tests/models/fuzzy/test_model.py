import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

import cardioprob as cp

FORMULA = "death ~ low(ejection_fraction, 30, 50) + high(age, 65) + low(sodium)"


def test_three_weightings_match_their_definitions(hf):
    fits = {kind: cp.Fuzzy(FORMULA, weighting=kind).fit(hf) for kind in ("equal", "auc", "dxy")}
    scores = {kind: fit.score(hf) for kind, fit in fits.items()}
    np.testing.assert_allclose(scores["dxy"], 2 * scores["auc"] - scores["equal"], atol=1e-12)
    aucs = [
        roc_auc_score(hf.death, values) for values in (-hf.ejection_fraction, hf.age, -hf.sodium)
    ]
    np.testing.assert_allclose(fits["auc"].term_weights, aucs)
    np.testing.assert_allclose(
        fits["dxy"].memberships(hf)["ejection_fraction"],
        np.interp(hf.ejection_fraction, [30, 50], [1, 0]),
    )
    assert [fit.df for fit in fits.values()] == [2, 5, 5]
    for kind, fit in fits.items():
        peer = sm.Logit(hf.death, sm.add_constant(scores[kind])).fit(disp=0)
        np.testing.assert_allclose(fit.params, peer.params)
        if kind == "equal":
            np.testing.assert_allclose(fit.se, peer.bse, rtol=1e-6)
    assert (
        fits["dxy"].memberships({"ejection_fraction": 8, "age": 60, "sodium": 130}).iloc[0, 0] == 1
    )


def test_knots_are_stated_centred_or_taken_from_quartiles(hf):
    knots = cp.Fuzzy(FORMULA).fit(hf).knots[["lower", "upper"]]
    assert knots.to_numpy().tolist() == [[30, 50], [55.5, 74.5], [134, 140]]


def test_knots_are_distinct_under_skew_and_many_zeros():
    data = cp.datasets.simulated_infarction(600).assign(
        rare=lambda d: d.vpc.where(d.vpc > 10, 0), flag=lambda d: 1 * (d.ef < 32)
    )
    knots = (
        cp.Fuzzy("death ~ high(vpc, 1) + high(rare) + high(flag)")
        .fit(data)
        .knots[["lower", "upper"]]
    )
    assert knots.to_numpy().tolist() == [[0, 2], [0, data.rare[data.rare > 0].median()], [0, 1]]


def test_added_predictor_changes_no_other_term(hf):
    small, large = (
        cp.Fuzzy("death ~ high(age)").fit(hf),
        cp.Fuzzy("death ~ high(age) + low(sodium)").fit(hf),
    )
    pd.testing.assert_frame_equal(small.terms.tabulate(), large.terms.tabulate().iloc[:1])


def test_a_predictor_against_its_direction_is_named(hf):
    formula = "death ~ low(age) + low(ejection_fraction)"
    fit = cp.Fuzzy(formula).fit(hf)
    assert fit.term_weights["age"] < 0
    assert fit.notes[0].startswith("age runs against its stated direction")
    learned = cp.Fuzzy(formula, weighting="learned").fit(hf)
    assert (learned.status, learned.term_weights["age"]) == ("boundary", 0)
    np.testing.assert_allclose(
        learned.knots.loc["age", ["lower", "upper"]].astype(float), [51, 70], atol=1e-4
    )


def test_errors_are_resampled_only_when_asked_for(hf):
    fit = cp.Fuzzy(FORMULA).fit(hf)
    str(fit), fit.predict(hf)
    assert not fit.bootstrapped
    slope = fit.summary().loc["score"]
    assert fit.bootstrapped
    assert slope["lower"] < slope["estimate"] < slope["upper"]
    assert slope["p"] == 1 / 2000


def test_the_permutation_test_holds_its_level_on_noise():
    random, model = np.random.default_rng(0), cp.Fuzzy("y ~ high(a) + low(b) + high(c)")
    noise = (
        pd.DataFrame(random.normal(size=(53, 3)), columns=list("abc")).assign(y=np.arange(53) < 7)
        for _ in range(300)
    )
    rejected = np.mean([model.fit(data).permutation_p(permutations=99) <= 0.05 for data in noise])
    assert 0.02 < rejected < 0.085


def test_learned_knots_recover_the_simulated_ones():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"ef": random.uniform(10, 70, 2000), "age": random.uniform(40, 90, 2000)})
    log_odds = (
        -3 + 4 * np.interp(data.ef, [25, 40], [1, 0]) + 2.5 * np.interp(data.age, [60, 80], [0, 1])
    )
    data["y"] = random.logistic(size=2000) < log_odds
    model = cp.Fuzzy("y ~ low(ef, 30, 50) + high(age, 55, 70)", weighting="learned")
    fit = model.fit(data)
    np.testing.assert_allclose(fit.knots[["lower", "upper"]], [[25, 40], [60, 80]], atol=4)
    np.testing.assert_allclose(
        fit.predict(data), 1 / (1 + np.exp(-fit.params["Intercept"] - fit.score(data)))
    )
    knot = model.sample(data, draws=300).summary().loc["upper.ef"]
    assert 35 < knot["lower"] < 40 < knot["upper"] < 45


def test_a_fuzzy_formula_holds_only_memberships():
    with pytest.raises(cp.FormulaError, match="low"):
        cp.Fuzzy("death ~ age + low(ef)")


def test_learned_ramp_moves_to_an_effect_far_from_its_stated_knots():
    random = np.random.default_rng(24)
    x = random.normal(size=500)
    data = {"x": x, "y": random.random(500) < np.where(x > 1.5, 0.6, 0.2)}
    fit = cp.Fuzzy("y ~ high(x)", weighting="learned").fit(data)
    assert fit.params["weight.x"] == pytest.approx(1.96, abs=0.005)
    assert fit.predict({"x": 2})[0] == pytest.approx(0.65, abs=0.005)


@pytest.mark.parametrize("weighting", ["equal", "auc", "dxy"])
def test_large_cohort_with_a_pilot_matches_statsmodels(weighting):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["a", "b"])
    data["y"] = 1 * (data.a - 0.5 * data.b + rng.logistic(size=len(data)) > 0)
    # A quarter of each membership is exactly 0, so the pilot is screened for a narrow cluster.
    fit = cp.Fuzzy("y ~ high(a) + low(b)", weighting=weighting).fit(data)
    peer = sm.Logit(data.y, sm.add_constant(fit.score(data))).fit(disp=0)
    np.testing.assert_allclose(fit.params, peer.params, rtol=1e-6)
