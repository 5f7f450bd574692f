import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.studies.baselines import cross_validate
from cardioprob.studies.characteristics import format_mean_and_sd
from cardioprob.studies.elimination import tabulate_factors
from cardioprob.studies.holdout import split_cohort
from cardioprob.studies.risk_scores import (
    build_risk_models,
    compute_patient_scores,
    fit_risk_models,
)
from cardioprob.studies.vessels import _describe_comparison
from cardioprob.validation.refitting import Refitter


def test_mean_and_sd_count_weights_as_patients():
    assert format_mean_and_sd(np.array([1.0, 4.0]), np.array([2.0, 1.0])) == "2.0 ± 1.7"


def test_cross_validated_r2_of_ten_patients_equals_press(hf):
    model, data = cp.Linear("sodium ~ age"), hf[:10]
    result = cross_validate(Refitter(model, read_cohort(data, model.parsed.variables)), 10, 0)
    reference_fit = smf.ols("sodium ~ age", data).fit()
    press = reference_fit.get_influence().ess_press
    assert result.r2 == pytest.approx(1 - press / reference_fit.centered_tss)


def test_drop_one_loss_matches_least_squares(hf):
    model = cp.IPA("sodium ~ age + time")
    cohort = read_cohort(hf, model.parsed.variables)
    table = tabulate_factors(model, model.fit(cohort), cohort)
    without_age, full = (smf.ols(f"sodium ~ {terms}", hf).fit() for terms in ("time", "age * time"))
    expected = (without_age.ssr - full.ssr) / (np.ptp(hf.sodium) / 2) ** 2
    assert table.loc["age", "drop_one_loss"] == pytest.approx(expected)


def test_random_holdout_has_the_stated_fraction(hf):
    split = split_cohort(cp.IPA("sodium ~ age").parsed, hf[:200], 0.25, seed=0)
    assert (len(split.training), len(split.holdout)) == (150, 50)
    assert split.training.index.intersection(split.holdout.index).empty


def test_predictors_keep_their_units_and_state_their_direction(hf):
    models = build_risk_models("death ~ low(sodium) + high(age)")
    cohort = read_cohort(hf, models.logit.parsed.variables)
    scores, directions = compute_patient_scores(fit_risk_models(models, cohort), cohort)
    np.testing.assert_array_equal(scores["sodium"], hf.sodium)
    assert directions == {"sodium": "lower", "age": "higher"}


def test_comparison_notes_state_the_differences():
    table = pd.DataFrame(
        {"minus2ll": [130.0, 110.0, 100.0, 95.0], "aic": [134.0, 114.0, 108.0, 103.0]},
        ["Poisson", "Truncated Poisson", "TZIDP", "Ordinal"],
    )
    assert _describe_comparison(table) == [
        "Ordinal fits these patients best: its AIC is 5.0 below TZIDP's.",
        "TZIDP lowers the Poisson's -2LL by 30.0, and truncation alone lowers it by 20.0.",
    ]
