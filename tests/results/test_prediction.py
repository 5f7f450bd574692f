import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cardioprob as cp


def test_missing_rows_give_nan_and_keep_the_index():
    fit = cp.Linear("y ~ a").fit({"a": [1, 2, 3, 4], "y": [1.0, 2.1, 2.9, 4.0]})
    patients = pd.DataFrame({"a": [1, None, 3]}, index=["x", "y", "x"])
    for actual in (
        fit.predict(patients),
        fit.predict(patients, 0.95)["upper"],
        fit.simulate(patients),
    ):
        assert list(actual.index) == ["x", "y", "x"]
        assert actual.isna().tolist() == [False, True, False]
    assert fit.predict(patients.iloc[:0]).empty
    assert fit.predict({"a": None}).isna().all()


def test_unseen_level_is_an_error(cad):
    fit = cp.Logit("left_main ~ site + C(asymptomatic)").fit(cad)
    with pytest.raises(
        cp.DataError, match=r"'site' has the level 'Brno' in row 0.*'Cleveland', 'Switzerland'"
    ):
        fit.predict({"site": "Brno", "asymptomatic": 1})
    with pytest.raises(cp.DataError, match="level 2"):
        fit.predict({"site": "Cleveland", "asymptomatic": 2})


def test_exposure_is_taken_from_the_new_rows():
    data = pd.DataFrame({"y": [2, 4, 6, 8], "days": [10, 20, 30, 40]})
    np.testing.assert_allclose(
        cp.Count("y ~ offset(log(days))").fit(data).predict(data), [2, 4, 6, 8]
    )


def test_both_designs_come_from_the_new_rows():
    data = pd.DataFrame(
        {"y": [0, 0, 3, 2, 0, 4, 1, 5], "a": [1, 2, 3, 4, 5, 6, 7, 8], "b": [0, 1] * 4}
    )
    fit = cp.Count("y ~ a | b").fit(data)
    patients, beta = pd.DataFrame({"a": [2.5, 7.0], "b": [1, 0]}), fit.surrogate_params
    pi = 1 / (1 + np.exp(-beta["zero.Intercept"] - beta["zero.b"] * patients.b))
    np.testing.assert_allclose(
        fit.predict(patients), (1 - pi) * np.exp(beta["Intercept"] + beta["a"] * patients.a)
    )


@pytest.mark.parametrize(
    "model",
    [
        cp.Count("vessels ~ age | 1"),
        cp.ZIDP("vessels ~ age"),
        cp.TZIDP("vessels ~ age"),
        cp.Ordinal("vessels ~ age"),
        cp.Logit("left_main ~ age"),
    ],
    ids=lambda model: model.title,
)
def test_probabilities_sum_to_one_and_give_the_mean(model, cad):
    fit = model.fit(cad)
    table = fit.probabilities(cad)
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-8)
    np.testing.assert_allclose(table @ table.columns.to_numpy(), fit.predict(cad), atol=1e-7)
    assert np.log(
        table.to_numpy()[cad.index, cad[model.parsed.outcome.text]]
    ).sum() == pytest.approx(fit.loglik)


def test_prediction_outside_the_training_range_warns(hf):
    fit = cp.Logit("death ~ age + sodium").fit(hf)
    patients = pd.DataFrame({"age": [60, 18], "sodium": 135})
    with pytest.warns(
        cp.ExtrapolationWarning, match=r"age is outside its training range \(40 to 95\).*row 1"
    ) as caught:
        fit.predict(patients, 0.95)
    assert caught[0].filename == __file__
    assert fit.outside_range(patients).to_dict("list") == {
        "age": [False, True],
        "sodium": [False, False],
    }


def test_chunked_predictions_equal_unchunked_ones(hf):
    fit = cp.Logit("death ~ age + sex").fit(hf)
    repeated = hf.loc[np.tile(hf.index, 250)]
    np.testing.assert_allclose(
        fit.predict(repeated, 0.95), np.tile(fit.predict(hf, 0.95), (250, 1)), rtol=1e-12
    )
    pd.testing.assert_frame_equal(fit.effects(repeated), fit.effects(), rtol=1e-7)
    draws = fit.simulate(repeated).to_numpy()
    assert abs(np.corrcoef(draws[:16384], draws[16384:32768])[0, 1]) < 0.05


def test_printing_escapes_text_and_names_the_event(hf):
    data = hf.assign(sex=hf.sex.replace("male", "x<b>m</b>"), death=hf.death + 1)
    fit = cp.Logit("death ~ sex", event=2).fit(data)
    assert "96 with the event (death = 2)" in str(fit)
    assert "&lt;b&gt;m" in fit._repr_html_()
    assert "<b>m" not in fit._repr_html_()


def test_probability_has_the_delta_method_interval_on_the_logit_scale(hf):
    fit, x = cp.Logit("death ~ age").fit(hf), np.array([1, 80])
    limits = special.expit(stats.norm.interval(0.9, x @ fit.params, np.sqrt(x @ fit.cov @ x)))
    for table in (fit.predict({"age": 80}, 0.9), fit.probability({"age": 80}, 1, interval=0.9)):
        np.testing.assert_allclose(table.loc[0, ["lower", "upper"]], limits)
