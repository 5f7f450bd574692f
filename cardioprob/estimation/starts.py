"""Start values, and maximisation from them."""

from typing import NamedTuple

import numpy as np

from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.inference.coordinate_search import search_coordinates
from cardioprob.inference.optimisation import Maximum, maximise, orthonormalise
from cardioprob.inference.penalties import Penalty

_SEARCH_ROWS = 200


class Start(NamedTuple):
    """A theta, the typical curvature per patient there, and the longest step of a parameter."""

    theta: np.ndarray
    curvature: float
    max_step: float = np.inf


def search_null_theta(problem: Problem) -> np.ndarray:
    """Theta near the maximum at which each linear predictor is constant, for any family."""
    spec, counts = problem.spec, problem.cohort.counts
    # Patients at evenly spaced quantiles of the outcome, whatever the order of the rows.
    order = np.lexsort([*spec.compute_offsets(problem.cohort), problem.outcome])
    ranks = (np.arange(_SEARCH_ROWS) + 0.5) * (problem.patient_count / _SEARCH_ROWS)
    rows = problem.read_rows(order[np.searchsorted(np.cumsum(counts[order]), ranks)])
    values = search_coordinates(spec.family, rows.outcome, rows.offsets, _read_guesses(problem))
    theta = np.zeros(spec.size)
    theta[spec.coefficient_count :] = values[len(spec.parts) :]
    for part, columns in enumerate(spec.parts):
        start = part * len(spec.names)
        if (intercept := spec.get_intercept_column(part)) is not None:
            theta[start + intercept] = values[part]
        else:
            x = problem.read_rows().x[list(columns)] * np.sqrt(counts)
            theta[start + np.array(columns)] = np.linalg.lstsq(x.T, values[part] * np.sqrt(counts))[
                0
            ]
    return theta


def _read_guesses(problem: Problem) -> np.ndarray:
    """The family's own start values on the real line, with NaN where it gives none."""
    family, mean = problem.spec.family, problem.compute_mean(problem.outcome)
    guesses = family.guess_params(mean, problem.compute_mean((problem.outcome - mean) ** 2) ** 0.5)
    names = ["eta", *family.linear_params, *family.params]
    values = np.full(len(names), np.nan)
    for name, guess in guesses.items():
        interval = family.params.get(name)
        with np.errstate(all="ignore"):
            value = interval.unconstrain(np.array(guess, float)) if interval else guess
        if name not in names or not np.isfinite(value):
            raise DataError(
                f"{type(family).__name__}.guess_params must give values inside the ranges of "
                f"{names}; got {name}={guess}."
            )
        values[names.index(name)] = value
    return values


def maximise_from_start(
    problem: Problem, start: Start, basis: np.ndarray, penalty: Penalty | None = None
) -> Maximum:
    """Maximise over ``start.theta + basis @ u``.

    A large cohort starts from its pilot's maximum, whitened by the Hessian there. A small one with
    outliers starts from the maximum of its other rows, if the loss is lower there: an outlier's
    gradient and curvature would otherwise dominate those of all other rows.
    """
    loss_function, theta = problem.loss_function, start.theta
    scaling: np.ndarray | float = start.curvature
    if problem.pilot is not None or problem.fences is not None:
        subset = problem.screening_problem
        if problem.fences is not None:
            subset = subset.drop_rows(subset.find_outlying_rows())
        approximate, directions = _maximise_subset(problem, subset, start, basis)
        if problem.fences is None or (
            loss_function.compute_slopes(approximate, basis)[0]
            <= loss_function.compute_slopes(theta, basis)[0]
        ):
            theta, scaling = approximate, directions
    return maximise(
        loss_function,
        theta,
        basis,
        penalty=penalty,
        initial_scaling=scaling,
        max_step=start.max_step,
    )


def _maximise_subset(
    problem: Problem, subset: Problem, start: Start, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An approximate maximum on some of the rows, and directions that whiten the loss there.

    A weak penalty keeps it finite where those rows lack a rare level or its events.
    """
    axes = orthonormalise(problem.loss_function, basis)
    directions = axes / np.sqrt(start.curvature)
    weight_per_row = problem.patient_count / len(problem.screening_problem.cohort)
    penalty = Penalty(np.full(len(start.theta), start.curvature * weight_per_row), start.theta)
    theta = subset.loss_function.run_bfgs(
        start.theta,
        directions,
        penalty,
        tolerance=1.0 if problem.pilot else 1e-4,
        max_step=start.max_step,
    ).theta
    hessian = subset.loss_function.compute_curvature(theta).hessian + np.diag(penalty.precision)
    hessian = axes.T @ hessian @ axes
    if not np.isfinite(hessian).all():
        return start.theta, directions
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    floored = np.maximum(np.abs(eigenvalues), 1e-3 * start.curvature)
    return theta, axes @ eigenvectors / np.sqrt(floored)
