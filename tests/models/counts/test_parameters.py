import numpy as np
import pytest
from scipy import stats

import cardioprob as cp


def test_named_params_of_a_mixture_give_its_likelihood(x64):
    y, mu, pi = np.array([0, 0, 1, 2, 3, 3]), 2.5, 0.3
    probabilities = (1 - pi) * stats.poisson.pmf(np.arange(4), mu) + [pi, 0, 0, 0]
    expected = np.log(probabilities[y] / probabilities.sum()).sum()
    model = cp.Count("y ~ 1 | 1", upper=3, truncate="mixture")
    params = {"Intercept": np.log(mu), "zero.Intercept": np.log(pi / (1 - pi))}
    assert model.log_likelihood({"y": y})(params) == pytest.approx(expected)


def test_ratio_profile_restores_the_fixed_coefficient_of_log_mu(cad):
    model = cp.Count("vessels ~ age", "double_poisson", upper=3)
    problem = model.build_problem(cad)
    solution = model.solve(problem)
    (profile,) = model.build_profiles(problem, solution, ["age"])
    _, restricted = profile.restrict_loss(solution.theta, 0.07)
    params = model.build_transform(problem.spec).constrain(profile.restore_theta(restricted, 0.07))
    assert params[1] == pytest.approx(0.07)
