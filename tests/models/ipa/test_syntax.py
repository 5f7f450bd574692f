import numpy as np
import pandas as pd
import pytest

import cardioprob as cp

MEANS = {
    "age": 70,
    "map": 101,
    "bsa": 1.7,
    "glucose_mg_dl": 156.6,
    "ldl_mg_dl": 100.4,
    "troponin_ng_ml": 5.09,
    "crp_mg_dl": 5.51,
}


def test_average_patient_has_one_score_in_either_set_of_units():
    converted = {
        "age": 70,
        "sbp": 143,
        "dbp": 80,
        "height_cm": 170,
        "weight_kg": 61.2,
        "glucose_mmol_l": 8.692,
        "ldl_mmol_l": 2.5963,
        "troponin_ng_l": 5090,
        "crp_mg_l": 55.1,
    }
    for patient in (MEANS, converted):
        assert cp.syntax_score(patient).iloc[0].tolist() == [
            pytest.approx(20.83, abs=0.005),
            "intermediate (over 16 to 22)",
            "",
        ]


def test_scores_equal_an_independent_evaluation():
    data = cp.datasets.simulated_syntax(20_000, noise=0)
    actual = cp.syntax_score(data, extrapolate=True, contributions=True)
    np.testing.assert_allclose(actual["score"], data["syntax"], atol=1e-10)
    np.testing.assert_allclose(
        actual.filter(like="from_").sum(axis=1),
        data["syntax"] - cp.syntax_score(MEANS)["score"][0],
        atol=1e-10,
    )
    assert (
        actual["band"].astype(str)
        == pd.cut(
            data["syntax"],
            [-np.inf, 16, 22, np.inf],
            labels=["low (up to 16)", "intermediate (over 16 to 22)", "high (over 22)"],
        ).astype(str)
    ).all()
    assert cp.syntax_score(data)["score"].isna().equals(~data["syntax"].between(5, 41))


@pytest.mark.parametrize(
    ("change", "note", "extrapolated"),
    [
        ({"age": 20}, "age is outside the paper's range (29 to 98)", True),
        (
            {"age": 98, "crp_mg_dl": 42, "ldl_mg_dl": 280, "bsa": 2.4, "map": 150},
            "result is outside",
            True,
        ),
        ({"ldl_mg_dl": np.nan}, "ldl_mg_dl is missing", False),
        ({"crp_mg_dl": -1}, "crp_mg_dl is negative", False),
        ({"sbp": 70, "dbp": 120}, "sbp is below dbp", False),
        ({"sbp": 303, "dbp": 0}, "dbp is 0", False),
        ({"height_cm": 190, "weight_kg": 110}, "bsa and height_cm, weight_kg disagree", False),
        ({"crp_mg_l": 5.51}, "crp_mg_dl and crp_mg_l disagree", False),
    ],
)
def test_rejected_patient_has_a_note(change, note, extrapolated):
    actual = cp.syntax_score(MEANS | change).iloc[0]
    assert np.isnan(actual["score"])
    assert pd.isna(actual["band"])
    assert note in actual["note"]
    assert (
        np.isfinite(cp.syntax_score(MEANS | change, extrapolate=True)["score"][0]) == extrapolated
    )


def test_values_below_the_detection_limit_are_in_range():
    assert cp.syntax_score(MEANS | {"troponin_ng_ml": 0, "crp_mg_dl": 0.004})["note"][0] == ""


def test_units_must_be_stated():
    patient = {name.replace("crp_mg_dl", "crp"): value for name, value in MEANS.items()}
    with pytest.raises(cp.DataError, match="'crp_mg_dl', or 'crp_mg_l'"):
        cp.syntax_score(patient)
    with pytest.raises(cp.DataError, match=r"'<0\.01' in row 0"):
        cp.syntax_score(MEANS | {"troponin_ng_ml": "<0.01"})


def test_published_formula_has_an_equation_and_no_intervals():
    formula = cp.syntax_formula()
    expression = formula.equation().split("\nsigma")[0].split(" = ")[1]
    assert eval(f"({expression})", dict(MEANS)) == pytest.approx(20.83, abs=0.005)
    assert len(formula.plot_ladder(["age", "bsa", "ldl_mg_dl"]).axes) > 2
    with pytest.raises(cp.DataError, match="no standard errors"):
        formula.predict(MEANS, 0.95)
