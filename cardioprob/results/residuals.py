"""Randomised quantile residuals."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from cardioprob.data.cohort import Cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.results import scoring
from cardioprob.results.estimate import Draws
from cardioprob.results.prediction import map_chunks

_MAX_DRAWS = 200


def compute_quantile_residuals(
    spec: DesignSpec, point: Draws, cohort: Cohort, outcome: np.ndarray, seed: int
) -> pd.Series:
    """Φ⁻¹ of a uniform point in the jump of the predictive cdf at each row's outcome."""
    thetas = point.thin(_MAX_DRAWS).thetas

    def evaluate_chunk(rows: slice, _: Cohort, x: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        by_draw = _compute_log_masses(spec, thetas, x, offsets, outcome[rows])
        return np.array([scoring.compute_log_mean(logs) for logs in by_draw])

    below, jump, above = np.hstack(map_chunks(spec, cohort, len(thetas), evaluate_chunk))
    uniform = np.random.default_rng(seed).random(len(cohort))
    # Each tail is computed directly, since 1 minus the other would round to 0.
    with np.errstate(invalid="ignore"):
        lower = np.logaddexp(below, jump + np.log1p(-uniform))
        upper = np.logaddexp(above, jump + np.log(uniform))
    residuals = ndtri_exp(np.minimum(lower, upper)) * np.where(lower < upper, 1, -1)
    return pd.Series(residuals, cohort.index, name="residual")


def _compute_log_masses(
    spec: DesignSpec, thetas: np.ndarray, x: np.ndarray, offsets: np.ndarray, outcome: np.ndarray
) -> list[np.ndarray]:
    """The log-probabilities below, at and above each outcome, by draw and row."""
    evaluate = partial(spec.evaluate, thetas=thetas, x=x, offsets=offsets, given=outcome[None])
    below, above = np.moveaxis(evaluate("log_tails"), 1, 0)
    if not spec.support.is_discrete:
        return [below, np.full_like(below, -np.inf), above]
    return [below, evaluate("log_prob")[:, 0], above]
