import numpy as np
import pandas as pd
from scipy import stats

import cardioprob as cp


def test_posterior_prediction_interval_has_the_quantiles_of_the_mixture():
    random = np.random.default_rng(0)
    data = {"x": random.random(100), "y": 5 * random.normal(size=100)}
    posterior, x = cp.Linear("y ~ x").sample(data, draws=100), np.array([0.5, 1e3, 1e9])
    intercept, slope, sigma = posterior.draws.T.to_numpy()[..., None]
    table = posterior.prediction_interval({"x": x}, interval=0.9)
    for column, probability in {"lower": 0.05, "upper": 0.95}.items():
        cdf = stats.norm.cdf(table[column], intercept + slope * x, sigma).mean(axis=0)
        np.testing.assert_allclose(cdf, probability)


def test_prediction_interval_of_a_mean_has_the_closed_form():
    y = np.array([3.0, 5, 4, 9, 7])
    table = cp.Linear("y ~ 1").fit({"y": y}).prediction_interval(pd.DataFrame({"y": y}))
    expected = stats.t.interval(0.95, 4, y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / 5))
    np.testing.assert_allclose(table.loc[0, ["lower", "upper"]], expected)
