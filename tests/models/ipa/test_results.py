import pandas as pd
import pytest

import cardioprob as cp


@pytest.fixture(scope="module")
def fit(cad):
    return cp.IPA("max_heart_rate ~ age + sbp + vessels + st_depression").fit(cad)


def test_ladder_holds_other_factors_at_their_means(fit, cad):
    mean = cad.drop(fit.dropped).st_depression.mean()
    expected = fit.predict({"age": 50, "sbp": 120, "vessels": 1, "st_depression": mean})[0]
    assert fit.ladder({"age": [50], "sbp": [120], "vessels": [1]}).item() == pytest.approx(expected)
    ticks = fit.ladder(["vessels", "age", "sbp"]).index.levels
    assert [list(ticks[0]), list(ticks[1])] == [[0, 1, 2, 3], [30, 40, 50, 60, 70]]


def test_contribution_is_the_mean_change_over_opposite_orders(fit, cad):
    patient = {"age": 70, "sbp": 160, "vessels": 3, "st_depression": 2}
    means = cad.drop(fit.dropped)[list(patient)].mean().to_dict()
    profiles = [means | {"age": 70}, means, patient, patient | {"age": means["age"]}]
    expected = fit.predict(pd.DataFrame(profiles)) @ [0.5, -0.5, 0.5, -0.5]
    assert fit.contributions(patient).loc[0, "age"] == pytest.approx(expected)
