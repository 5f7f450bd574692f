import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.validation.corrected_intervals import compute_intervals
from cardioprob.validation.refitting import Refitter
from cardioprob.validation.replicates import BootstrapScores, winsorise


def test_interval_adds_the_variances_of_optimism_and_fitting(hf):
    model, random = cp.Linear("sodium ~ age"), np.random.default_rng(0)
    refitter = Refitter(model, read_cohort(hf[:20], model.parsed.variables))
    optimism, on_cohort = (pd.DataFrame({"rmse": random.normal(size=30) * sd}) for sd in (9, 5))
    bootstrap = BootstrapScores(on_cohort + optimism, on_cohort)
    limits = compute_intervals(refitter, bootstrap, [pd.Series({"rmse": 100.0})])
    half_width = stats.t.ppf(0.975, 19) * np.sqrt(optimism.rmse.var() + on_cohort.rmse.var())
    expected = 100 * np.exp(np.array([-1, 1]) * half_width / 100)
    assert limits.loc["rmse"].tolist() == pytest.approx(expected)


def test_winsorise_clips_at_three_interquartile_ranges():
    values = pd.DataFrame({"slope": [-100.0, 1, 2, 3, 100]})
    assert winsorise(values)["slope"].tolist() == [-5, 1, 2, 3, 9]
