import numpy as np
import pytest
from scipy import stats

import cardioprob as cp
from cardioprob.models.counts import starts
from cardioprob.models.counts.mixture import compute_shifts, compute_zero_logits, enable_shift
from cardioprob.models.counts.ridges import is_same_ridge
from cardioprob.models.counts.screening import screen_starts
from cardioprob.models.counts.spec import Restriction

COUNTS = {"y": [0, 0, 1, 2, 9, 12], "days": [1, 1, 2, 2, 3, 3]}


def test_poisson_start_is_the_mle_of_a_constant_rate():
    problem = cp.Count("y ~ offset(log(days))", "double_poisson").build_problem(COUNTS)
    np.testing.assert_allclose(starts.build_poisson_start(problem).theta, [np.log(24 / 12), 1])


@pytest.mark.parametrize("family", ["negbin", "double_poisson"])
def test_dispersed_start_is_the_moment_estimate(family):
    model, mean, variance = cp.Count("y ~ 1", family), np.mean(COUNTS["y"]), np.var(COUNTS["y"])
    problem = model.build_problem(COUNTS)
    theta = starts.build_dispersed_start(problem, starts.build_poisson_start(problem).theta)
    dispersions = {"negbin": (variance - mean) / mean**2, "double_poisson": mean / variance}
    params = model.build_transform(problem.spec).constrain(theta)
    np.testing.assert_allclose(params, [np.log(mean), dispersions[family]])


def test_mixture_start_keeps_the_zero_logit(cad):
    problem = cp.Count("vessels ~ 1 | 1", upper=3, truncate="mixture").build_problem(cad)
    (theta,) = enable_shift(problem, [np.array([np.log(4), -1.0, 0.0])])
    x, offsets, _, _ = problem.read_rows()
    shifts = compute_shifts(problem.spec, theta, x, offsets)
    np.testing.assert_allclose(shifts, -stats.poisson.logcdf(3, 4))
    np.testing.assert_allclose(compute_zero_logits(problem.spec, theta, x, offsets), -1)


def test_screened_gain_is_the_gain_in_log_likelihood():
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    y = random.poisson(3, 200) * (random.logistic(size=200) > 2 * x - 2)
    problem = cp.Count("y ~ 1 | x").build_problem({"y": y, "x": x})
    gain, theta = screen_starts(problem, starts.build_poisson_start(problem).theta)[0]
    pi = stats.logistic.cdf(theta[problem.spec.indices.zero_part] @ problem.read_rows().x)
    poisson = stats.poisson.pmf(y, y.mean())
    assert gain > 0
    assert gain == pytest.approx(np.log(((1 - pi) * poisson + pi * (y == 0)) / poisson).sum())


def test_merged_limit_frees_the_independent_columns_of_both_parts(cad):
    model = cp.TZIDP("vessels ~ age + sex | I(2 * age)", truncate="mixture")
    spec = model.build_problem(cad).spec
    assert {spec.names[column] for column in spec.merged_columns} == {
        "Intercept",
        "sex[T.male]",
        "I(2 * age)",
    }
    assert spec.list_free_indices(Restriction("merged", is_dispersion_free=False)) == [0, 4, 6, 7]


def test_points_on_one_ridge_have_parallel_zero_parts(cad):
    spec = cp.TZIDP("vessels ~ age | age", truncate="mixture").build_problem(cad).spec
    theta = np.array([1.0, 0.5, -20.0, -10.0, 0.3, 1.0])
    assert is_same_ridge(spec, theta, np.array([1.05, 0.5, -40.0, -21.0, 0.2, 1.0]))
    assert not is_same_ridge(spec, theta, np.array([1.0, 0.5, -20.0, 10.0, 0.3, 1.0]))
    assert not is_same_ridge(spec, theta, np.array([1.2, 0.5, -20.0, -10.0, 0.3, 1.0]))
