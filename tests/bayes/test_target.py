from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from scipy import stats

import cardioprob as cp
from cardioprob.bayes.joint_prior import build_joint_prior
from cardioprob.bayes.sampling import describe_unvisited_mode
from cardioprob.bayes.target import PosteriorTarget, build_target
from cardioprob.inference.modes import Mode

MODEL = cp.Logit("death ~ age")
compute_potential = jax.jit(PosteriorTarget.compute_potential)


@pytest.fixture(scope="module")
def target(hf):
    problem = MODEL.build_problem(hf)
    prior = build_joint_prior(MODEL, problem, {"age": dist.LogNormal(-3.0, 0.5)})
    return build_target(prior, problem)


def compute_log_likelihood(data, standard_intercept, slope):
    eta = 2.5 * standard_intercept + slope * (data.age - data.age.mean())
    return stats.bernoulli.logpmf(data.death, stats.logistic.cdf(eta)).sum()


def test_potential_includes_the_user_prior_and_its_jacobian(target, hf, x64):
    position = np.array([-0.3, 0.2, 0.5, -1.0, 0.4])
    log_slope = target.user_centres[0] + target.user_scales[0] * position[-1]
    expected = compute_log_likelihood(hf, position[0], np.exp(log_slope))
    expected += stats.norm.logpdf(position[:-1]).sum() + stats.norm.logpdf(log_slope, -3, 0.5)
    assert -compute_potential(target, position) == pytest.approx(expected)


def test_disabled_user_prior_gives_the_default_posterior(target, hf, x64):
    position = np.array([-0.3, 0.2, 0.5, -1.0, 0.4])
    expected = compute_log_likelihood(hf, position[0], 1.5 * position[1] / hf.age.std(ddof=0))
    expected += stats.norm.logpdf(position[:-1]).sum() - position[-1] ** 2 / 2
    disabled = replace(target, are_user_priors_enabled=np.array(False))
    assert -compute_potential(disabled, position) == pytest.approx(expected)


def test_sites_are_hidden_from_the_callers_handlers(target, x64):
    with handlers.trace() as sites:
        jax.eval_shape(lambda position: target.compute_potential(position), np.zeros(target.size))
    assert not sites


def test_threads_can_trace_the_potential_concurrently(target):
    def trace_potential(_):
        with jax.enable_x64(True):
            trace = jax.make_jaxpr(lambda position: target.compute_potential(position))
            return len(trace(np.zeros(target.size)).eqns)

    with ThreadPoolExecutor(4) as pool:
        equation_counts = set(pool.map(trace_potential, range(8)))
    assert equation_counts == {trace_potential(0)}


def test_unvisited_mode_is_reported_with_its_mass():
    modes = [Mode(np.zeros(1), np.eye(1), np.log(3)), Mode(np.full(1, 10.0), np.eye(1), 0.0)]
    (note,) = describe_unvisited_mode(modes, np.zeros((1, 4, 1)))
    assert "25% of the mass" in note
    assert not describe_unvisited_mode(modes, np.array([[[0.0], [0.0], [0.0], [10.0]]]))
