import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cardioprob as cp


@pytest.mark.parametrize(
    "model",
    [
        cp.TZIDP("vessels ~ age"),
        cp.Count("vessels ~ age"),
        cp.Ordinal("vessels ~ age"),
        cp.Linear("vessels ~ age"),
    ],
    ids=lambda model: model.title,
)
def test_quantile_residuals_are_normal_under_the_model(model, cad):
    fit, repeated = model.fit(cad), cad.loc[cad.index.repeat(5)]
    assert (
        stats.kstest(
            fit.residuals(repeated.assign(vessels=fit.simulate(repeated, 1))), "norm"
        ).pvalue
        > 0.001
    )


def test_residuals_of_weighted_rows_lie_in_the_jump_of_the_cdf():
    data = pd.DataFrame({"y": [0, 1, 4], "n": [3, 2, 1]})
    residuals = cp.Count("y ~ 1").fit(data, weights="n").residuals(seed=3)
    outcome, uniform = np.repeat(data.y, data.n), np.random.default_rng(3).random(6)
    expected = stats.poisson.cdf(outcome, 1) - uniform * stats.poisson.pmf(outcome, 1)
    np.testing.assert_allclose(stats.norm.cdf(residuals), expected, rtol=1e-6)


def test_exact_fit_has_no_residuals():
    with pytest.raises(cp.DataError, match="sigma is 0"):
        cp.Linear("y ~ x").fit({"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]}).residuals()
