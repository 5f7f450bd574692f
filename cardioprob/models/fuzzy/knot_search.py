"""The search for a learned fuzzy score's best maximum.

A term whose ramp lies where the predictor has no effect gets a weight of 0, and then no gradient
moves the ramp to where it has one. So each term's ramp is scanned across its predictor, with the
other terms fixed, and the positions of most gain become starts.
"""

import numpy as np
from scipy.special import expit

from cardioprob.estimation.problem import Problem
from cardioprob.inference.optimisation import Maximum, maximise, orthonormalise
from cardioprob.inference.penalties import Penalty
from cardioprob.likelihoods import high

_QUANTILES = np.concatenate([[0.005, 0.02], np.linspace(0.05, 0.95, 13), [0.98, 0.995]])
_LOG_WIDTHS = np.array([-1.2, -0.6, 0.0, 0.6])
_STARTS_PER_TERM, _MAX_SWEEPS = 4, 4
_MIN_GAIN = 1e-3
_MAX_LOG_LIKELIHOOD_GAP = (
    6.0  # of a scanned ramp's log-likelihood from that of the term's best ramp
)


def search_knots(
    problem: Problem,
    start: np.ndarray,
    basis: np.ndarray,
    penalty: Penalty,
    typical_curvature: float,
) -> Maximum:
    """Maximise from `start`, then from each term's best scanned ramps until none improves."""
    loss_function, term_count = problem.loss_function, problem.spec.family.scalar_count // 3
    directions = orthonormalise(loss_function, basis, penalty) / np.sqrt(typical_curvature)
    best = maximise(
        loss_function, start, basis, penalty=penalty, initial_scaling=directions, max_step=1.0
    )
    arrays = problem.screening_problem.read_rows()[1:]
    for _ in range(_MAX_SWEEPS):
        previous = best
        for term in range(term_count):
            for theta in _propose_ramps(best.theta, term, penalty, *arrays):
                result = loss_function.run_bfgs(
                    theta, directions, penalty, tolerance=1e-5, max_step=1.0
                )
                if result.value < best.value - _MIN_GAIN or not best.converged:
                    found = maximise(
                        loss_function, result.theta, basis, penalty=penalty, max_step=1.0
                    )
                    best = found if found.converged else best
        if best is previous:
            break
    return best


def _propose_ramps(
    theta: np.ndarray,
    term: int,
    penalty: Penalty,
    predictors: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
) -> list[np.ndarray]:
    """Theta with one term's ramp moved to the local peaks of its score test, best first."""
    indices = len(theta) - len(predictors) * np.array([3, 2, 1]) + term
    roots, centres, log_widths = theta[-3 * len(predictors) :].reshape(3, -1)
    terms = roots[:, None] ** 2 * _compute_ramps(predictors, centres, log_widths)
    intercept = theta[0] + np.average(terms[term], weights=weights)
    risk = expit(intercept + terms.sum(axis=0) - terms[term])
    variance, residual = weights * risk * (1 - risk) + 1e-12, weights * (outcome - risk)

    positions = np.quantile(predictors[term], _QUANTILES, weights=weights, method="inverted_cdf")
    positions = np.unique(np.append(positions, [-0.5, 0.0, 0.5]))
    grid = np.reshape(np.meshgrid(positions, _LOG_WIDTHS, indexing="ij"), (2, -1))
    ramps = _compute_ramps(predictors[term], *grid)
    means = ramps @ variance / variance.sum()
    ramps -= means[:, None]
    score, information = np.maximum(ramps @ residual, 0), ramps**2 @ variance + 1e-9
    gains = (score**2 / information - penalty.precision[indices[1:]] @ grid**2) / 2

    gains = np.where(score > 0, gains, -np.inf).reshape(len(positions), -1)
    best_gains = np.pad(gains.max(axis=1), 1, constant_values=-np.inf)
    peaks = np.flatnonzero(
        (best_gains[1:-1] > best_gains[:-2]) & (best_gains[1:-1] >= best_gains[2:])
    )
    starts = []
    for peak in sorted(peaks, key=lambda peak: -best_gains[peak + 1])[:_STARTS_PER_TERM]:
        if best_gains[peak + 1] > max(best_gains.max(), 0) - _MAX_LOG_LIKELIHOOD_GAP:
            cell, start = peak * len(_LOG_WIDTHS) + gains[peak].argmax(), theta.copy()
            weight = np.clip(score[cell] / information[cell], 0.05, 4)
            start[0], start[indices] = (
                intercept - weight * means[cell],
                [weight**0.5, *grid[:, cell]],
            )
            starts.append(start)
    return starts


def _compute_ramps(x: np.ndarray, centres: np.ndarray, log_widths: np.ndarray) -> np.ndarray:
    """Memberships by ramp and row, without the rounded corners."""
    half = np.exp(log_widths)[:, None] / 2
    return np.asarray(high(x, centres[:, None] - half, centres[:, None] + half))
