import numpy as np
import pytest
from scipy import stats

from cardioprob.inference import pointwise
from cardioprob.inference.coordinate_search import search_coordinates
from cardioprob.likelihoods import Gaussian, LearnedScore


def test_derivatives_in_the_predictor_and_the_scalar_have_the_closed_form():
    x, outcome, sigma = np.array([[1.0, 2.0, -1.0]]), np.array([0.3, -1.0, 2.0]), 1.5
    thetas, z = np.array([[0.4, np.log(sigma)]]), (outcome - 0.4 * x[0]) / sigma
    actual = pointwise.evaluate(
        Gaussian(), "log_prob", thetas, x, 0 * x, outcome[None], derivatives=True
    )
    expected = [stats.norm.logpdf(z) - np.log(sigma), z / sigma, z**2 - 1]
    np.testing.assert_allclose(actual[:, 0], expected)


def test_learned_score_predicts_from_the_knots_that_it_reports():
    family, inputs = LearnedScore(1), np.array([[-3.0, 0.2, 0.45, 3.0]])
    theta = family.unconstrain_params(np.array([0.0, 2.0, -0.3, 0.7]))
    np.testing.assert_allclose(family.constrain_params(theta), [0.0, 2.0, -0.3, 0.7])
    eta = pointwise.evaluate(family, "predictors", theta[None], np.ones((1, 4)), inputs)
    np.testing.assert_allclose(eta[0, 0], [0, 1, 1.5, 2], atol=1e-3)


@pytest.mark.parametrize("unit", [1e-3, 1e8])
def test_coordinate_search_finds_the_mean_and_sd_in_any_unit(unit):
    outcome = unit * stats.norm.ppf((np.arange(200) + 0.5) / 200, 5, 1)
    eta, log_sigma = search_coordinates(Gaussian(), outcome, np.zeros((1, 200)), np.full(2, np.nan))
    np.testing.assert_allclose([eta, np.exp(log_sigma)], [5 * unit, unit], rtol=0.05)
