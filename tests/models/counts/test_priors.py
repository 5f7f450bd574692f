import jax
import numpy as np
import pytest
from scipy import stats

import cardioprob as cp
from cardioprob.bayes.joint_prior import JointPrior, build_joint_prior

COUNTS = {"y": [0, 1, 2, 3, 3, 3]}


def compute_prior_params(model, standard):
    prior = build_joint_prior(model, model.build_problem(COUNTS), None)
    theta = jax.jit(JointPrior.compute_default_theta)(prior, np.array(standard))
    return prior.param_transform.constrain(np.asarray(theta))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (cp.Count("y ~ 1 | 1", "negbin"), [np.log(2) + 1.5, 1.5, np.exp(-1 + 2 * 0.5)]),
        (cp.ZIDP("y ~ 1"), [np.log(2) + 1.5, 1.5, np.exp(2 * 0.5)]),
        (cp.TZIDP("y ~ 1"), [1.5 / (0.05 + np.exp(0.5)), 1.5, 0.05 + np.exp(0.5)]),
    ],
    ids=["ZINB", "ZIDP", "TZIDP"],
)
def test_default_prior_has_the_documented_locations_and_scales(model, expected, x64):
    np.testing.assert_allclose(compute_prior_params(model, [1.0, 2.0, 0.5]), expected)


def test_mixture_prior_is_on_the_observed_zero_logit(x64):
    model = cp.Count("y ~ 1 | 1", upper=3, truncate="mixture")
    log_mu, zero_logit = compute_prior_params(model, [1.0, 0.0])
    assert zero_logit - stats.poisson.logcdf(3, np.exp(log_mu)) == pytest.approx(-1.5)
