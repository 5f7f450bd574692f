"""Newton's method for a batch of small weighted logistic regressions of one outcome.

Coefficients have the shape (fits, 1 + covariates): the intercept, then the slopes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from cardioprob.metrics.moments import sum_products

_MAX_UNDAMPED_ITERATIONS, _MAX_DAMPED_ITERATIONS = 7, 200
_MAX_STEP_HALVINGS = 60
_MAX_UNDAMPED_VARIANCE = 1e6
_MIN_RELATIVE_PIVOT = 1e-13  # A smaller pivot is rounding error, so the matrix is singular.


class LogisticBatch(NamedTuple):
    """The data of a batch of regressions.

    Attributes
    ----------
    sign
        1 for an event and -1 for none, with the shape (rows,).
    covariates, weights
        With the shapes (covariates, fits, rows) and (fits, rows).
    has_free_slopes
        If False, only the intercept is estimated, and the slopes keep their initial values.
    """

    sign: np.ndarray
    covariates: np.ndarray
    weights: np.ndarray
    has_free_slopes: bool = True

    def select_fits(self, mask: np.ndarray) -> "LogisticBatch":
        """The regressions at which `mask` is True."""
        covariates = self.covariates.compress(mask, axis=1)
        return LogisticBatch(self.sign, covariates, self.weights[mask], self.has_free_slopes)


def fit_logistic(
    batch: LogisticBatch,
    initial: np.ndarray,
    *,
    damped: bool,
    logit_tolerance: float,
    decrement_tolerance: float = 0.0,
) -> np.ndarray:
    """The maximum-likelihood coefficients; NaN for each fit that does not converge.

    Damped iterations use a line search, and assume that a finite maximum exists. Undamped ones are
    cheaper, assume nothing, and need a good `initial` point.

    A fit has converged when its step changes no logit by `logit_tolerance`, which leaves an error
    of about its square. A positive `decrement_tolerance` also accepts a smaller gradient @ step,
    for coefficients so uncertain that the likelihood cannot resolve `logit_tolerance`.
    """
    coefficients, fitted = initial, np.full(initial.shape, np.nan)
    active = np.arange(len(initial))
    # The largest change of a logit per unit of each coefficient.
    logit_scales = np.ones(initial.shape)
    if batch.has_free_slopes or damped:
        logit_scales[:, 1:] = np.abs(batch.covariates).max(axis=-1, initial=0).T
    for _ in range(_MAX_DAMPED_ITERATIONS if damped else _MAX_UNDAMPED_ITERATIONS):
        step, gradient, variance = compute_newton_step(batch, coefficients)
        if damped and not batch.has_free_slopes:
            # Where every risk is near 0 or 1 there is no curvature to bound the step.
            max_step = logit_scales.sum(axis=-1, keepdims=True)
            step = np.clip(step, -max_step, max_step)
        logit_change = sum_products(np.abs(step), logit_scales)
        if not damped:
            # Without curvature a small step may come from separation or rounding error.
            logit_change[~((variance > 0) & (variance < _MAX_UNDAMPED_VARIANCE))] = np.nan
        if decrement_tolerance:
            logit_change[np.abs(sum_products(gradient, step)) < decrement_tolerance] = 0
        converged, unfinished = logit_change < logit_tolerance, logit_change >= logit_tolerance
        fitted[active[converged]] = (coefficients + step)[converged]
        if not unfinished.any():
            break
        if not unfinished.all():
            batch, active = batch.select_fits(unfinished), active[unfinished]
            coefficients, step = coefficients[unfinished], step[unfinished]
            logit_scales = logit_scales[unfinished]
        if damped:
            step = _backtrack_step(batch, coefficients, step)
        coefficients = coefficients + step
    return fitted


def compute_derivatives(batch: LogisticBatch, coefficients: np.ndarray) -> np.ndarray:
    """The augmented matrices [information | gradient] of the free coefficients.

    The shape is (free coefficients, free coefficients + 1, fits).
    """
    # In-place operations keep the temporaries in the CPU cache.
    buffer = _compute_margins(batch, coefficients)
    np.exp(buffer, out=buffer)
    buffer += 1
    error_probability = np.reciprocal(buffer, out=buffer)
    residual = batch.weights * error_probability
    curvature = np.subtract(1, error_probability, out=buffer)
    curvature *= residual
    size = coefficients.shape[1] if batch.has_free_slopes else 1
    system = np.empty((size, size + 1, len(coefficients)))
    system[0, 0], system[0, -1] = _sum_rows(curvature), sum_products(residual, batch.sign)
    if batch.has_free_slopes:
        residual *= batch.sign
        for index, covariate in enumerate(batch.covariates, 1):
            system[index, -1] = sum_products(residual, covariate)
        for index, covariate in enumerate(batch.covariates, 1):
            weighted = np.multiply(curvature, covariate, out=residual)
            system[0, index] = system[index, 0] = _sum_rows(weighted)
            products = sum_products(weighted, batch.covariates[:index])
            system[index, 1 : index + 1] = system[1 : index + 1, index] = products
    return system


def compute_newton_step(
    batch: LogisticBatch, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Newton's step, the gradient, and the Wald variance of the last free coefficient."""
    system = compute_derivatives(batch, coefficients)
    size = len(system)
    step, gradient = np.zeros(coefficients.shape), np.zeros(coefficients.shape)
    gradient[:, :size] = system[:, -1].T
    min_pivots = _MIN_RELATIVE_PIVOT * system.diagonal()
    # Gauss-Jordan elimination: np.linalg.solve raises for the whole batch if one fit is singular.
    for index in range(size):
        pivot = system[index, index]
        pivot[pivot < min_pivots[:, index]] = np.nan
        pivot_row = system[index, index + 1 :] / pivot
        system[:, index + 1 :] -= system[:, index, None] * pivot_row
        system[index, index + 1 :] = pivot_row
    step[:, :size] = system[:, -1].T
    return step, gradient, 1 / pivot


def _sum_rows(values: np.ndarray) -> np.ndarray:
    """The sum over the last axis, which einsum computes faster than `sum` for short rows."""
    return np.einsum("...i->...", values)


def _compute_margins(batch: LogisticBatch, coefficients: np.ndarray) -> np.ndarray:
    """The log odds of each observed outcome, with the shape (fits, rows)."""
    margins = batch.covariates[0] * coefficients[:, 1, None]
    for index, covariate in enumerate(batch.covariates[1:], 2):
        margins += covariate * coefficients[:, index, None]
    margins += coefficients[:, :1]
    margins *= batch.sign
    return margins


def _compute_log_likelihood(batch: LogisticBatch, coefficients: np.ndarray) -> np.ndarray:
    return sum_products(batch.weights, log_expit(_compute_margins(batch, coefficients)))


def _backtrack_step(batch: LogisticBatch, coefficients: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Halve each step until it does not lower the likelihood by more than rounding error."""
    min_log_likelihood = _compute_log_likelihood(batch, coefficients) * (1 + 1e-12)
    fits = np.arange(len(step))
    for _ in range(_MAX_STEP_HALVINGS):
        log_likelihood = _compute_log_likelihood(batch, coefficients[fits] + step[fits])
        rejected = ~(log_likelihood >= min_log_likelihood[fits])
        if not rejected.any():
            break
        batch, fits = batch.select_fits(rejected), fits[rejected]
        step[fits] /= 2
    return step
