"""Quantities that must not change with the coding of the data, or with rounding."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cardioprob as cp


def test_empty_ordinal_class_keeps_its_number(cad):
    data = cad[cad.vessels != 1]
    expected = cp.Ordinal("vessels ~ age").fit(data).effects()
    roman, words = ["I", "II", "III", "IV"], ["none", "one", "two", "three"]
    for classes in (
        np.take(roman, data.vessels),
        pd.Categorical.from_codes(data.vessels, words, True),
    ):
        fit = cp.Ordinal("vessels ~ age").fit(data.assign(vessels=classes))
        pd.testing.assert_frame_equal(fit.effects(), expected)


def test_ordinal_rmse_is_on_the_scale_of_predict():
    data = pd.DataFrame({"x": range(8), "y": [0, 10, 0, 20, 10, 50, 20, 50]})
    fit = cp.Ordinal("y ~ x").fit(data)
    expected = np.sqrt(np.mean((data.y - fit.predict(data)) ** 2))
    assert fit.evaluate(data).loc["rmse", "estimate"] == pytest.approx(expected)


def test_r2_is_the_same_for_any_coding_of_the_intercept(cad):
    expected = cp.Linear("max_heart_rate ~ sex + age").fit(cad).r2
    assert cp.Linear("max_heart_rate ~ 0 + sex + age").fit(cad).r2 == pytest.approx(expected)
    data = {"x": np.array([1.0, 2, 4]), "y": np.array([2.0, 3, 9])}
    through_origin = (
        (data["x"] @ data["y"]) ** 2 / (data["x"] @ data["x"]) / (data["y"] @ data["y"])
    )
    assert cp.Linear("y ~ 0 + x").fit(data).r2 == pytest.approx(through_origin)


@pytest.mark.parametrize("rows", [6, 7, 67, 1030])
def test_equal_rows_get_equal_predictions(rows, hf):
    model = cp.Logit("death ~ age + ejection_fraction + sodium")
    repeated = hf.iloc[[0] * rows].assign(death=np.arange(rows) >= rows - 2)
    for result in (model.fit(hf), model.sample(hf, draws=60, chains=2)):
        assert result.predict(repeated).nunique() == 1
        assert result.evaluate(repeated).loc["auc", "estimate"] == 0.5


def test_residuals_are_not_clipped():
    y = np.random.default_rng(0).normal(size=1000) + 20 * (np.arange(1000) == 0)
    fit = cp.Linear("y ~ 1").fit({"y": y})
    np.testing.assert_allclose(fit.residuals(), (y - y.mean()) / y.std(), atol=1e-9)
    residual = cp.Count("y ~ 1").fit({"y": [1, 2, 3]}).residuals({"y": [60]})[0]
    limits = -special.ndtri(stats.poisson.sf([59, 60], 2))
    assert limits[0] < residual < limits[1]


@pytest.mark.parametrize("method", ["frequencies", "calibration", "decision_curve", "residuals"])
def test_weights_without_data_are_refused(method, hf):
    with pytest.raises(cp.DataError, match="no data were given"):
        getattr(cp.Logit("death ~ age").fit(hf), method)(weights="typo")


def test_evaluate_does_not_drop_the_weights_of_the_fit():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [900, 100, 50, 450]})
    fit = cp.Logit("y ~ x").fit(table, weights="n")
    expected = (450 / 550 + 900 / 950) / 2
    assert fit.evaluate(table, weights="n").loc["auc", "estimate"] == pytest.approx(expected)
    assert fit.evaluate(table).loc["auc", "estimate"] == pytest.approx(expected)
    assert fit.frequencies(table)["observed"].tolist() == [950, 550]
    assert fit.evaluate(table.drop(columns="n")).loc["auc", "n"] == 4
