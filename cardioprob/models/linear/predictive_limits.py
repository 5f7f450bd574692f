"""Quantiles of a linear model's posterior predictive distribution, a mixture of normals."""

import numpy as np
from scipy.special import ndtr, ndtri

from cardioprob.data.cohort import Cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.results.estimate import Draws
from cardioprob.results.prediction import map_chunks
from cardioprob.results.quantity import Quantity

_MAX_DRAWS = 1000
_MAX_ITERATIONS = 60


def compute_predictive_limits(
    spec: DesignSpec, draws: Draws, cohort: Cohort, level: float
) -> np.ndarray:
    """The central interval of each row's outcome."""
    thetas = draws.thin(_MAX_DRAWS).thetas
    params = spec.family.name_scalars(spec.family.split_theta(thetas)[1])
    sigma = params["sigma"][:, None] * spec.outcome.scale

    def compute_chunk(_: slice, __: Cohort, x: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        means = Quantity().evaluate(spec, thetas, x, offsets)[:, 0]
        lower = _find_mixture_quantile(means, sigma, (1 - level) / 2)
        upper = _find_mixture_quantile(means, sigma, (1 + level) / 2)
        return np.column_stack([lower, upper])

    return np.concatenate([np.empty((0, 2)), *map_chunks(spec, cohort, len(thetas), compute_chunk)])


def _find_mixture_quantile(means: np.ndarray, sigma: np.ndarray, probability: float) -> np.ndarray:
    """Newton's method, safeguarded by bisection, from means by component and row."""
    quantiles = means + ndtri(probability) * sigma
    lower, upper = quantiles.min(axis=0), quantiles.max(axis=0)
    sd = np.sqrt(means.var(axis=0) + np.mean(sigma**2))
    value = np.clip(means.mean(axis=0) + ndtri(probability) * sd, lower, upper)
    for _ in range(_MAX_ITERATIONS):
        z = (value - means) / sigma
        error = ndtr(z).mean(axis=0) - probability
        has_converged = np.abs(error) < 1e-9 * min(probability, 1 - probability)
        if has_converged.all():
            break
        lower, upper = np.where(error < 0, value, lower), np.where(error > 0, value, upper)
        density = np.mean(np.exp(-(z**2) / 2) / sigma, axis=0) / np.sqrt(2 * np.pi)
        newton = value - error / np.maximum(density, 1e-300)
        proposal = np.where((lower < newton) & (newton < upper), newton, (lower + upper) / 2)
        value = np.where(has_converged, value, proposal)
    return value
