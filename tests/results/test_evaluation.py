import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cardioprob as cp
from cardioprob.metrics.calibration import calibration_bins
from cardioprob.metrics.decision import decision_curve


def test_evaluation_by_subgroup(cad):
    train, test = cad.iloc[::2], cad.iloc[1::2]
    logit = cp.Logit("asymptomatic ~ age + vessels").fit(train)
    table, men = logit.evaluate(test, by="sex").loc["male"], test[test.sex == "male"]
    risk = logit.predict(men)
    expected = [
        metrics.roc_auc_score(men.asymptomatic, risk),
        metrics.brier_score_loss(men.asymptomatic, risk),
        -metrics.log_loss(men.asymptomatic, risk),
    ]
    np.testing.assert_allclose(table.loc[["auc", "brier", "log_score"], "estimate"], expected)
    assert (table["n"] == len(men)).all()
    linear = cp.IPA("age ~ vessels + sex").fit(train)
    assert linear.evaluate(test).loc["r2", "estimate"] == pytest.approx(
        metrics.r2_score(test.age, linear.predict(test))
    )


def test_evaluation_of_counts(tzidp_fit, cad):
    table, cumulative = (
        tzidp_fit.evaluate(cad)["estimate"],
        tzidp_fit.probabilities(cad).cumsum(axis=1),
    )
    assert table["log_score"] == pytest.approx(tzidp_fit.loglik / tzidp_fit.n)
    assert table["rps"] == pytest.approx(
        ((cumulative - (cad.vessels.to_numpy()[:, None] <= np.arange(4))) ** 2).sum(axis=1).mean()
    )


def test_calibration_and_net_benefit_use_the_predicted_risks(hf):
    logit = cp.Logit("death ~ age + ejection_fraction").fit(hf)
    risk = logit.predict(hf)
    expected = calibration_bins(hf.death, risk, bins=4)
    pd.testing.assert_frame_equal(logit.calibration(bins=4), expected)
    pd.testing.assert_frame_equal(logit.decision_curve(), decision_curve(hf.death, risk))
