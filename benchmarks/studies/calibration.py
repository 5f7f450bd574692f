"""Simulation-based calibration: a draw from the prior must rank uniformly in its posterior.

The covariates, ranges and knot centres are fixed beforehand, and so the default priors are too.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import stats

import cardioprob as cp
from benchmarks.studies.parallel import replicate
from cardioprob.bayes.joint_prior import build_joint_prior, draw_thetas
from cardioprob.results.prediction import simulate_outcomes
from cardioprob.results.scoring import compute_log_densities

MODELS = {
    "logit": cp.Logit("y ~ a + b + c"),
    "IPA": cp.IPA("y ~ a + b + c", ranges={"y": (0, 3), "a": (-3, 3), "b": (0, 1), "c": (-3, 3)}),
    "learned fuzzy": cp.Fuzzy(
        "y ~ high(a, -1, 1) + high(b, 0, 1) + low(c, -0.5, 1)", weighting="learned"
    ),
    "TZIDP": cp.TZIDP("y ~ a + b + c | a"),
    "TZIDP mixture": cp.TZIDP("y ~ a + b + c | a", truncate="mixture"),
}
_KEPT = 50


@cache
def _setting(name: str) -> tuple:
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"a": random.normal(size=120), "b": np.arange(120) % 2, "c": random.normal(size=120)}
    )
    problem = MODELS[name].build_problem(data.assign(y=np.arange(120) // 60))
    return data, problem, build_joint_prior(MODELS[name], problem, {})


def ranks(name: str, seed: int, index: int, draws: int = 250) -> np.ndarray:
    """Each parameter's rank, and the log-likelihood's, as a share.

    An outcome of one class is drawn again. That depends on the data alone, so ranks stay uniform.
    """
    (data, problem, prior), random = _setting(name), np.random.default_rng([seed, index])
    while True:
        truth = draw_thetas(prior, 1, int(random.integers(2**31)))
        outcome = simulate_outcomes(problem.spec, truth, problem.cohort, random)[0]
        if np.ptp(outcome):
            break
    posterior = MODELS[name].sample(data.assign(y=outcome), draws=draws, chains=2, seed=index)
    thetas = np.vstack([truth, posterior.point.thin(_KEPT).thetas])
    values = np.column_stack(
        [
            posterior.transform.constrain(thetas),
            compute_log_densities(posterior.spec, thetas, *posterior.read_observed(None)).sum(
                axis=1
            ),
        ]
    )
    return (np.sum(values[1:] < values[0], axis=0) + random.random(values.shape[1])) / len(values)


def uniformity(shares: np.ndarray) -> float:
    """The least Kolmogorov-Smirnov p-value among the columns, times their number."""
    return min(
        1.0, shares.shape[1] * min(stats.kstest(column, "uniform").pvalue for column in shares.T)
    )


def run(size: int = 200, seed: int = 1) -> None:
    for name in MODELS:
        shares = np.array(replicate(partial(ranks, name, seed), list(range(size))))
        inside = np.mean(np.abs(shares - 0.5) < 0.45)
        print(
            f"| {name} | {size} | {uniformity(shares):.2f} | {inside:.1%} inside the central 90% |",
            flush=True,
        )
