import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cardioprob as cp

SMALL_COHORT = pd.DataFrame({"x": np.arange(1.0, 11), "y": [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]})


def test_likelihood_ratio_tests_allow_for_sparse_data(tmp_path):
    # Four exposed patients share one outcome with probability 1/8, where chi-square gives 0.02.
    cells = {"x": [0, 0, 1], "y": [0, 1, 1], "n": [100, 100, 4]}
    model = cp.Logit("y ~ x")
    assert model.fit(cells, weights="n").lr_test().p == pytest.approx(0.125, abs=0.01)
    simulated = cp.lr_test(cp.Logit("y ~ 1"), model, cells, weights="n", resamples=99)
    assert simulated.method.startswith("parametric bootstrap")
    assert simulated.p > 2 * stats.chi2.sf(simulated.statistic, 1)

    fit = model.fit(SMALL_COHORT)
    fit.save(tmp_path / "fit.json")
    assert fit.lr_test().p > 1.5 * stats.chi2.sf(fit.lr_test().statistic, 1)
    assert cp.load(tmp_path / "fit.json").lr_test() == fit.lr_test()


def test_odds_ratio_has_woolfs_interval():
    cells = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": np.array([70, 30, 40, 60])}
    limits = stats.norm.interval(0.95, np.log(3.5), np.sqrt(np.sum(1 / cells["n"])))
    actual = cp.Logit("y ~ x").fit(cells, weights="n").odds_ratios().loc["x"]
    np.testing.assert_allclose(actual.iloc[:3], [3.5, *np.exp(limits)], rtol=1e-6)
