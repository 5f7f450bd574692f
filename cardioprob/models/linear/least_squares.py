"""Solving the normal equations of a squared loss, and the errors that follow from it."""

__lazy_modules__ = ["scipy.optimize"]

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import Solution, require_converged

_LOG_OF_ZERO_SIGMA = -700.0


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquaresSolution(Solution):
    """Sums of squares and √(RSS / (n - p)) of the standardised outcome, and the penalty used."""

    rss: float
    tss: float
    residual_sd: float
    ridge: float


def solve(
    problem: Problem, ridge: float | str, shrinkage_basis: np.ndarray | None
) -> LeastSquaresSolution:
    """Least squares, with a penalty of ``ridge × u @ u`` on the slopes ``shrinkage_basis @ u``."""
    spec, patient_count, column_count = problem.spec, problem.patient_count, len(problem.gram)
    penalty, ridge_value = np.zeros((column_count + 1, column_count + 1)), 0.0
    if shrinkage_basis is not None:
        slopes = np.ix_(spec.get_slope_columns(), spec.get_slope_columns())
        ridge_value = (
            _choose_ridge(problem, shrinkage_basis[slopes]) if ridge == "auto" else float(ridge)
        )
        inverse = np.linalg.inv(shrinkage_basis[slopes])
        penalty[slopes] = ridge_value * inverse.T @ inverse
    try:
        # The Gram matrix is this loss's Hessian, so its Cholesky factor whitens it.
        cholesky = np.linalg.cholesky(problem.gram + penalty[:-1, :-1])
    except np.linalg.LinAlgError as error:
        raise DataError(
            f"The columns are collinear, and ridge={ridge_value:g} is too small to help."
        ) from error
    free_directions = np.vstack([np.linalg.inv(cholesky).T, np.zeros(column_count)])
    theta, rss = _minimise_rss(problem, free_directions, penalty)

    effective_df = (
        float(np.sum(free_directions[:-1] * (problem.gram @ free_directions[:-1])))
        if ridge
        else column_count
    )
    dof, notes, limits = patient_count - effective_df, [], {}
    magnitude = 1 + np.abs(theta).sum() + abs(spec.outcome.centre) / spec.outcome.scale
    if rss <= patient_count * (2e-15 * magnitude) ** 2 or dof < 1e-6:
        rss, limits = 0.0, {"sigma": 0.0}
        notes.append("The model fits every row exactly, so sigma is 0 and nothing can be tested.")
    if ridge:
        notes.append(
            f"Ridge penalty {ridge_value:.4g} leaves {effective_df:.1f} effective terms. "
            "Estimates are shrunk toward 0, so p-values are withheld; intervals treat the penalty "
            "as a normal prior."
        )
    residual_sd = np.sqrt(rss / dof) if dof >= 1e-6 else np.nan
    theta[-1] = np.log(rss / patient_count) / 2 if rss else _LOG_OF_ZERO_SIGMA
    log_sigma = np.eye(column_count + 1)[:, -1:] / np.sqrt(2 * patient_count)
    loglik = -patient_count * (theta[-1] + np.log(spec.outcome.scale * np.sqrt(2 * np.pi * np.e)))
    return LeastSquaresSolution(
        theta,
        covariance_factor=np.hstack([free_directions * residual_sd, log_sigma]),
        flat_directions=free_directions[:, :0],
        free_directions=np.hstack([free_directions, log_sigma]),
        loglik=float(loglik) if rss else np.inf,
        df=effective_df + 1,
        dof=max(dof, 1e-6),
        limits=limits,
        notes=tuple(notes),
        rss=rss,
        tss=_compute_tss(problem),
        residual_sd=float(residual_sd),
        ridge=ridge_value,
    )


def _minimise_rss(
    problem: Problem, free_directions: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, float]:
    """Newton steps on the normal equations, until they converge to floating-point precision."""
    loss_function = problem.loss_function
    # With no penalty, BFGS's first step is the Newton step, and saves a call.
    theta, value, slopes, _ = loss_function.run_bfgs(
        np.zeros(len(free_directions)),
        free_directions,
        tolerance=loss_function.tolerance,
        steps=0 if penalty.any() else 200,
    )
    previous_decrement = np.inf
    for _ in range(8):
        rss, slopes = 2 * value, slopes + theta @ penalty @ free_directions
        theta, decrement = theta - free_directions @ slopes, slopes @ slopes
        if decrement <= 1e-22 * rss or not decrement < previous_decrement / 4:
            break
        previous_decrement, (value, slopes) = (
            decrement,
            loss_function.compute_slopes(theta, free_directions),
        )
    require_converged(decrement < loss_function.tolerance * max(1, rss))
    return theta, max(float(rss), 0.0)


def _compute_tss(problem: Problem) -> float:
    """The sum of squares less any offset: about the mean if the model can fit it, else about 0."""
    outcome = problem.outcome
    if problem.spec.design.formula.parts[0].offsets:
        outcome = outcome - problem.spec.compute_offsets(problem.cohort)[0]
    centre = problem.compute_mean(outcome) if _spans_constant(problem) else 0
    return problem.compute_mean((outcome - centre) ** 2) * problem.patient_count


def _spans_constant(problem: Problem) -> bool:
    """Whether there is an intercept, or columns that add up to one, as in ``0 + sex``."""
    if problem.spec.get_intercept_column() is not None:
        return True
    x, _, _, weights = problem.read_rows()
    coefficients = np.linalg.lstsq(problem.gram, x @ weights)[0]
    return bool(np.abs(coefficients @ x - 1).max() < 1e-6)


def _choose_ridge(problem: Problem, shrinkage_basis: np.ndarray) -> float:
    """The penalty with the highest restricted likelihood, from the design's eigenvalues."""
    spec, slopes = problem.spec, problem.spec.get_slope_columns()
    if not slopes:
        return 1.0
    value, gradient = problem.loss_function.compute_slopes(np.zeros(spec.size), np.eye(spec.size))
    total, residual_df = 2 * value, problem.patient_count
    if (intercept := spec.get_intercept_column()) is not None:
        total, residual_df = total - gradient[intercept] ** 2 / residual_df, residual_df - 1
    eigenvalues, eigenvectors = np.linalg.eigh(
        shrinkage_basis.T @ problem.gram[np.ix_(slopes, slopes)] @ shrinkage_basis
    )
    eigenvalues, squares = (
        np.maximum(eigenvalues, 0),
        (gradient[slopes] @ shrinkage_basis @ eigenvectors) ** 2,
    )

    def compute_criterion(log_ridge: float) -> float:
        ridge = np.exp(log_ridge)
        rss = max(total - np.sum(squares / (eigenvalues + ridge)), 1e-14 * total, 1e-300)
        return residual_df * np.log(rss) + np.log1p(eigenvalues / ridge).sum()

    grid = np.log(eigenvalues.mean()) + np.arange(-20.0, 10.0)
    best = min(grid, key=compute_criterion)
    return float(
        np.exp(minimize_scalar(compute_criterion, bounds=(best - 1, best + 1), method="bounded").x)
    )
