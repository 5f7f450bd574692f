import numpy as np
import pandas as pd
import pytest

import cardioprob as cp

FORMULA = "y ~ high(a) + low(b) + high(c)"


def simulate_patients(slope, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(400, 3)), columns=list("abc"))
    return data.assign(y=random.logistic(size=400) < slope * data.a - 1)


def mark_zero_inclusion(table):
    return ((table["lower"] <= 0) & (table["upper"] >= 0)).tolist()


@pytest.mark.parametrize("slope", [0, 1])
def test_learned_posterior_excludes_zero_only_for_nonzero_effects(slope, tmp_path):
    posterior = cp.Fuzzy(FORMULA, weighting="learned").sample(simulate_patients(slope), draws=300)
    posterior.save(tmp_path / "posterior.json")
    for result in (posterior, cp.load(tmp_path / "posterior.json")):
        expected = [not slope, True, True]
        assert mark_zero_inclusion(result.summary().filter(like="weight", axis=0)) == expected
        assert mark_zero_inclusion(result.effects()) == expected
        contrast = result.contrast({"a": 1, "b": -1, "c": 1}, {"a": -1, "b": 1, "c": -1})
        assert mark_zero_inclusion(contrast) == [not slope]


def test_learned_fit_excludes_zero_only_for_nonzero_effects():
    fits = [
        cp.Fuzzy(FORMULA, weighting="learned").fit(simulate_patients(1, seed)) for seed in range(3)
    ]
    for fit in fits:
        assert (fit.effects()["lower"] > 0).tolist() == [True, False, False]
        assert not fit.effects().loc["b", "upper"] < 0
        weights = fit.summary().filter(like="weight", axis=0)
        assert (weights["lower"] > 0).tolist() == [True, False, False]


@pytest.mark.parametrize("slope", [0, 1])
def test_dxy_slope_excludes_zero_only_with_signal(slope):
    model, data = (
        cp.Fuzzy(FORMULA),
        simulate_patients(slope).assign(site=lambda table: table.index % 40),
    )
    fits = (model.fit(data, cluster=name).bootstrap(resamples=40) for name in (None, "site"))
    for result in (*fits, model.sample(data, draws=300)):
        assert mark_zero_inclusion(result.summary().loc[["score"]]) == [not slope]
    assert mark_zero_inclusion(result.effects()) == [not slope, True, True]
    assert "optimistic" in result.loo().notes[-1]


def test_clustered_score_refuses_a_permutation_test():
    fit = cp.Fuzzy(FORMULA).fit(
        simulate_patients(0).assign(site=lambda table: table.index % 40), cluster="site"
    )
    with pytest.raises(cp.DataError, match="cluster="):
        fit.permutation_p()
