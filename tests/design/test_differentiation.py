import numpy as np
import pandas as pd
import pytest

import cardioprob as cp

pytestmark = pytest.mark.filterwarnings("ignore::cardioprob.ExtrapolationWarning")


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.uniform(1, 5, 200), "z": random.uniform(1, 2, 200)})
    return table.assign(
        group=random.choice(["a", "b"], 200),
        y=random.normal(np.sin(table.x)),
        count=random.poisson(table.x) * (random.random(200) < 0.8),
        event=random.logistic(size=200) < table.x - 3,
    )


def compute_numerical_effect(fit, table):
    higher, lower = (fit.predict(table.assign(x=table.x + step)) for step in (1e-6, -1e-6))
    return (higher - lower).mean() / 2e-6


@pytest.mark.parametrize(
    "terms",
    [
        "log(x) + log10(x + z) + log2(x + 3):z + sqrt(x) + exp(-x)",
        "I(x / z - z / x) + I(x**z) + I(z**x) + I(+x * x)",
        "abs(x - 3) + minimum(x, 2 * z) + maximum(z, x / 2) + I(x * (group == 'a'))",
        "scale(x) + center(log(x)):group + standardize(x**2) + offset(x**3 / 50)",
        "poly(x, 4) + poly(log(x), 2, raw=True):z",
        "cr(x, df=4) * group",
        "cs(log(x), df=3, extrapolation='clip')",
        "cc(x, df=3)",
        "bs(x, df=6)",
        "bs(x, df=3, degree=1) + low(x, 2, 3):high(x, 2.5, 4)",
    ],
)
def test_effect_is_derivative_of_prediction(terms, data):
    fit = cp.Linear(f"y ~ {terms}").fit(data)
    extrapolated = data.assign(x=data.x * 1.5 - 0.9)
    for table in (data.assign(x=data.x * 0.99 + 0.03), extrapolated):
        assert fit.effects(table).loc["x", "estimate"] == pytest.approx(
            compute_numerical_effect(fit, table), rel=1e-6, abs=1e-8
        )


@pytest.mark.parametrize(
    "model",
    [
        cp.IPA("y ~ log(x) + z + group"),
        cp.Fuzzy("event ~ high(log(x), 0.5, 1.3) + low(z * x, 2, 4)", weighting="learned"),
        cp.TZIDP("I(minimum(count, 3)) ~ x + offset(log(x)) | log(x)"),
    ],
    ids=lambda model: model.title,
)
def test_derivative_passes_through_ranges_ramps_and_offsets(model, data):
    fit = model.fit(data)
    assert fit.effects().loc["x", "estimate"] == pytest.approx(
        compute_numerical_effect(fit, data), rel=1e-6
    )


def test_skewed_variable_has_exact_derivative():
    x = np.array([0, 0, 0, 0, 40, 900, 2e4, 3e5, 1e6, 5e6])
    fit = cp.Linear("y ~ log1p(x)").fit({"x": x, "y": [62, 60, 61, 58, 55, 50, 49, 44, 40, 35]})
    expected = fit.params["log1p(x)"] * np.mean(1 / (1 + x))
    assert fit.effects().loc["x", "estimate"] == pytest.approx(expected, rel=1e-12)
    assert expected == pytest.approx(-0.5885, abs=1e-4)


def test_effect_is_independent_of_outlier_distance(data):
    def fit_with_outlier(value):
        table = pd.concat([data, data[:1].assign(x=value, event=True)])
        fit = cp.Logit("event ~ x").fit(table)
        risk = fit.predict(table)
        expected = fit.params["x"] * np.mean(risk * (1 - risk))
        assert fit.effects().loc["x", "estimate"] == pytest.approx(expected, rel=1e-9)
        return fit.effects()

    pd.testing.assert_frame_equal(fit_with_outlier(999), fit_with_outlier(1e8), rtol=1e-4)


def test_kink_has_mean_slope_and_zero_has_right_slope():
    data = {"x": [0, 0, 1, 2, 3, 4], "y": [0, 1, 3, 5, 4, 6]}
    fit = cp.Linear("y ~ high(x, 0, 2)").fit(data)
    expected = fit.params["high(x, 0, 2)"] / 2 * np.mean([1, 1, 1, 0.5, 0, 0])
    assert fit.effects().loc["x", "estimate"] == pytest.approx(expected)
