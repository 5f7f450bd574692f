import numpy as np
import pandas as pd
import pytest

import cardioprob as cp


def test_effects_are_averages_of_predictions(tzidp_fit, cad):
    def predict_mean(**changes):
        return tzidp_fit.predict(cad.assign(**changes)).mean()

    actual = tzidp_fit.effects()["estimate"]
    assert actual["age"] == pytest.approx(
        (predict_mean(age=cad.age + 1e-3) - predict_mean(age=cad.age - 1e-3)) / 2e-3, rel=1e-6
    )
    assert actual["sex[T.male]"] == pytest.approx(
        predict_mean(sex="male") - predict_mean(sex="female")
    )
    assert actual["chest_pain[T.asymptomatic]"] == pytest.approx(
        predict_mean(chest_pain="asymptomatic") - predict_mean(chest_pain="typical angina")
    )


def test_effects_on_probabilities_sum_to_zero(tzidp_fit):
    by_value = tzidp_fit.effects(on="probabilities")["estimate"].unstack()
    np.testing.assert_allclose(by_value.sum(), 0, atol=1e-9)
    np.testing.assert_allclose(
        np.arange(4) @ by_value, tzidp_fit.effects()["estimate"][by_value.columns], atol=1e-9
    )
    pd.testing.assert_frame_equal(
        tzidp_fit.effects(on="multivessel"), tzidp_fit.effects(on=[2, 3]), rtol=1e-6
    )
    with pytest.raises(cp.DataError, match="`on` must be"):
        tzidp_fit.effects(on=4)


def test_contrast_has_the_delta_method_error(hf):
    logit = cp.Logit("death ~ age").fit(hf)
    x = np.array([[1, 80], [1, 50]])
    risk = 1 / (1 + np.exp(-x @ logit.params))
    gradient = (risk * (1 - risk) * [1, -1]) @ x
    actual = logit.contrast({"age": 80}, {"age": 50}).iloc[0]
    assert actual[["estimate", "se"]].tolist() == pytest.approx(
        [risk[0] - risk[1], np.sqrt(gradient @ logit.cov @ gradient)]
    )


def test_threshold_has_no_effect_and_transform_has_its_derivative(cad):
    actual = cp.Linear("age ~ I(sbp > 140) + log1p(vessels)").fit(cad)
    assert np.isnan(actual.effects().loc["sbp", "estimate"])
    assert "sbp enters through a threshold" in actual.notes[0]
    expected = actual.params["log1p(vessels)"] * (1 / (1 + cad.drop(actual.dropped).vessels)).mean()
    assert actual.effects().loc["vessels", "estimate"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("term", "power"), [("sqrt(vessels)", 0.5), ("I(vessels**0.3)", 0.3)])
def test_root_of_zero_has_no_effect(term, power, cad):
    assert cp.Linear(f"age ~ {term}").fit(cad).effects()["estimate"].isna().all()
    positive = cad[cad.vessels > 0]
    result = cp.Linear(f"age ~ {term}").fit(positive)
    expected = result.params.iloc[1] * power
    expected *= (positive.vessels ** (power - 1)).mean()
    assert result.effects().loc["vessels", "estimate"] == pytest.approx(expected)


def test_contrast_compares_the_same_patients(cad):
    logit = cp.Logit("I(vessels > 0) ~ age + sex + chest_pain + cholesterol").fit(cad)
    treated, complete = cad.assign(cholesterol=200), cad.dropna(subset="cholesterol")
    expected = logit.contrast(complete.assign(cholesterol=200), complete)
    assert expected["estimate"].item() == pytest.approx(-0.031, abs=5e-4)
    pd.testing.assert_frame_equal(logit.contrast(treated, cad), expected)
    pd.testing.assert_frame_equal(logit.contrast(treated, cad[::-1]), expected)
    # Two groups of one size share a default index, so their incomplete rows are ambiguous.
    groups = [cad[start::2].reset_index(drop=True) for start in (0, 1)]
    with pytest.raises(cp.DataError, match="Drop the incomplete rows first"):
        logit.contrast(*groups)
    groups = [group.dropna(subset="cholesterol") for group in groups]
    means = [logit.predict(group).mean() for group in groups]
    assert logit.contrast(*groups)["estimate"].item() == pytest.approx(means[0] - means[1])


def test_weights_default_to_the_training_column_and_require_data(hf):
    data = hf.assign(w=1 + hf.index % 3)
    logit = cp.Logit("death ~ age").fit(data, weights="w")
    pd.testing.assert_frame_equal(logit.effects(data), logit.effects())
    with pytest.raises(cp.DataError, match="weights='typo'"):
        logit.effects(weights="typo")


@pytest.mark.parametrize("coding", ["diff", "sum", "helmert", "poly"])
def test_effects_compare_with_first_level_under_any_contrast(coding, cad):
    coded = cp.Linear(f"age ~ C(chest_pain, contr.{coding})").fit(cad)
    pd.testing.assert_frame_equal(coded.effects(), cp.Linear("age ~ chest_pain").fit(cad).effects())
    assert "compare each level with 'asymptomatic'" in coded.notes[0]


def test_effects_compare_with_stated_base_without_intercept(cad):
    actual = cp.Linear("age ~ 0 + C(sex, contr.treatment('male'))").fit(cad).effects()
    means = cad.groupby("sex")["age"].mean()
    expected = {"sex[T.female]": means["female"] - means["male"]}
    assert actual["estimate"].to_dict() == pytest.approx(expected)
