import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from cardioprob.metrics.logistic import LogisticBatch, compute_newton_step, fit_logistic


@pytest.mark.parametrize("damped", [False, True])
@pytest.mark.parametrize("covariate_count", [1, 3])
def test_batch_matches_statsmodels(covariate_count, damped):
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(covariate_count, 2, 80))
    outcome, weights = rng.binomial(1, expit(covariates[0, 0])), rng.integers(1, 4, (2, 80))
    batch = LogisticBatch(2.0 * outcome - 1, covariates, weights)
    initial = np.zeros((2, 1 + covariate_count))
    fitted = fit_logistic(batch, initial, damped=damped, logit_tolerance=1e-5)
    _, _, variances = compute_newton_step(batch, fitted)
    for index in range(2):
        design = sm.add_constant(covariates[:, index].T)
        model = sm.GLM(outcome, design, sm.families.Binomial(), freq_weights=weights[index])
        expected = model.fit(tol=1e-13)
        assert fitted[index] == pytest.approx(expected.params)
        assert variances[index] == pytest.approx(expected.bse[-1] ** 2)


def test_line_search_converges_where_full_steps_diverge():
    # 1 event in 4 at x = 0 and 3 in 4 at x = 1.
    sign, x = np.array([1.0, -1, 1, -1]), np.array([0.0, 0, 1, 1])
    batch = LogisticBatch(sign, x[None, None], np.array([[1.0, 3, 3, 1]]))
    initial = np.array([[5.0, 0]])
    assert np.isnan(fit_logistic(batch, initial, damped=False, logit_tolerance=1e-5)).all()
    fitted = fit_logistic(batch, initial, damped=True, logit_tolerance=1e-5)
    assert fitted[0] == pytest.approx(np.log([1 / 3, 9]))
