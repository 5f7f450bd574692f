import time

import numpy as np
import pytest
from scipy import stats

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.estimation.resampling import bootstrap_fit, map_resamples
from cardioprob.models.fuzzy.permutation import compute_logit_p


def test_threads_return_results_in_batch_order(hf):
    def process_batch(index):
        time.sleep(0.02 if index == 1 else 0)
        return index

    problem = cp.Logit("death ~ age").build_problem(hf)
    results = map_resamples(process_batch, range(6), [1] * 6, "", problem=problem, is_compiled=True)
    assert results == list(range(6))


def test_cluster_bootstrap_is_widened_to_students_interval():
    # With two equal clusters, a resample's mean is either cluster's or their average.
    data = {"y": [-1.5, -1.0, -0.5, 0.5, 1.0, 1.5], "site": [0, 0, 0, 1, 1, 1]}
    model = cp.Linear("y ~ 1")
    problem = model.build_problem(read_cohort(data, ["y"], cluster="site"))
    intercepts = bootstrap_fit(model, problem, 41, seed=0).params[:, 0]
    inflation = np.sqrt(2) * stats.t.ppf(0.975, 1) / stats.norm.ppf(0.975)
    assert [intercepts.min(), intercepts.max()] == pytest.approx([-inflation, inflation])


def test_permutation_p_value_matches_the_hypergeometric_test():
    data = {"x": [0] * 10 + [1] * 10, "y": [1] * 3 + [0] * 7 + [1] * 7 + [0] * 3}
    p = compute_logit_p(cp.Logit("y ~ x").build_problem(data), 19_999, seed=0)
    assert p == pytest.approx(stats.fisher_exact([[3, 7], [7, 3]]).pvalue, abs=0.01)
