from types import SimpleNamespace

import numpy as np

import cardioprob as cp
from cardioprob.models.counts.messages import describe_other_maxima
from cardioprob.models.counts.runs import Candidate
from cardioprob.models.counts.spec import Restriction


def build_candidate(loss, *, converged=True, step_covariates=()):
    maximum = SimpleNamespace(value=loss, converged=converged)
    return Candidate(maximum, Restriction(), step_covariates)


def test_other_maxima_are_reported_by_their_difference_in_deviance():
    others = [
        build_candidate(101.0),
        build_candidate(100.5),
        build_candidate(99.0, converged=False),
        build_candidate(97.0, step_covariates=("age",)),
    ]
    secondary, ridge, step = describe_other_maxima(build_candidate(100.0), others)
    assert "-2LL higher by 1.00" in secondary
    assert "-2LL lower by 2.00 or more" in ridge
    assert "-2LL lower by 6.00" in step
    assert not describe_other_maxima(build_candidate(100.0), [build_candidate(102.1)])


def test_zero_part_note_gives_the_likelihood_ratio_statistic():
    random = np.random.default_rng(2)
    data = {"y": random.poisson(3, 300) * (random.random(300) > 0.3), "x": random.normal(size=300)}
    fit, constant = cp.Count("y ~ 1 | x").fit(data), cp.Count("y ~ 1 | 1").fit(data)
    statistic = 2 * (fit.loglik - constant.loglik)
    assert statistic > 0.2
    assert f"lower -2LL by {statistic:.1f} on 1 df" in " ".join(fit.notes)
