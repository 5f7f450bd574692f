"""Observed outcomes against replications from the prior or the posterior."""

__lazy_modules__ = ["cardioprob.bayes.joint_prior"]

import numpy as np
import pandas as pd

from cardioprob.bayes.joint_prior import JointPrior, draw_thetas
from cardioprob.data.cohort import Cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.results.estimate import Draws
from cardioprob.results.prediction import simulate_outcomes

_MAX_LEVELS = 10
_TIE_TOLERANCE = 1e-12


def replicate_from_posterior(
    spec: DesignSpec, draws: Draws, cohort: Cohort, draw_count: int, seed: int
) -> pd.DataFrame:
    """Simulated outcomes by row and posterior draw."""
    random = np.random.default_rng(seed)
    thetas = random.choice(draws.thetas, draw_count)
    return pd.DataFrame(simulate_outcomes(spec, thetas, cohort, random).T, cohort.index)


def replicate_from_prior(
    spec: DesignSpec, prior: JointPrior, cohort: Cohort, draw_count: int, seed: int
) -> pd.DataFrame:
    """Simulated outcomes by row and prior draw."""
    thetas, random = draw_thetas(prior, draw_count, seed), np.random.default_rng(seed)
    return pd.DataFrame(simulate_outcomes(spec, thetas, cohort, random).T, cohort.index)


def tabulate_statistics(
    spec: DesignSpec, observed: np.ndarray, replicated: np.ndarray
) -> pd.DataFrame:
    """Statistics of the observed outcomes, against those of replications by patient and draw."""
    statistics = _compute_statistics(spec, np.column_stack([observed, replicated]))
    values = np.array(list(statistics.values()))
    actual, simulated = values[:, :1], values[:, 1:]
    lower, upper = np.quantile(simulated, [0.025, 0.975], axis=1)
    upper_tail = np.mean(simulated >= actual - _TIE_TOLERANCE, axis=1)
    lower_tail = np.mean(simulated <= actual + _TIE_TOLERANCE, axis=1)
    columns = {
        "observed": actual[:, 0],
        "expected": simulated.mean(axis=1),
        "lower": lower,
        "upper": upper,
        "tail": np.minimum(upper_tail, lower_tail),
    }
    return pd.DataFrame(columns, pd.Index(list(statistics), name="statistic"))


def _compute_statistics(spec: DesignSpec, outcomes: np.ndarray) -> dict[str, np.ndarray]:
    statistics = {"mean": outcomes.mean(axis=0), "sd": outcomes.std(axis=0)}
    if not spec.support.is_discrete:
        return statistics | {"lowest": outcomes.min(axis=0), "highest": outcomes.max(axis=0)}
    levels = (spec.outcome.levels or range(spec.outcome.largest + 1))[:_MAX_LEVELS]
    for code, level in enumerate(levels):
        statistics[f"share of {level}"] = np.mean(outcomes == code, axis=0)
    return statistics
