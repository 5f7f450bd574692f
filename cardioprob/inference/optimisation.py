"""Maximisation by rounds of BFGS, with convergence and rank decided by the exact Hessian."""

from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from cardioprob.inference.loss import BfgsResult, Curvature, LossFunction
from cardioprob.inference.penalties import Penalty

LOOSE_TOLERANCE = 1e-7
"""The Newton decrement at which a resample counts as converged; also the loosest of a fit."""

_MAX_SCALAR_CHANGE = 8.0  # in a resample; a larger one is on its way to a limit
_MIN_EIGENVALUE = 1e-10  # per patient; a smaller one is rounding error


class Minimisable(Protocol):
    """The members of `LossFunction` that `maximise` uses."""

    @property
    def metric(self) -> np.ndarray: ...

    @property
    def patient_count(self) -> float: ...

    @property
    def tolerance(self) -> float: ...

    def run_bfgs(
        self,
        start: np.ndarray,
        directions: np.ndarray,
        *,
        penalty: Penalty | None,
        tolerance: float,
        steps: int,
        max_step: float,
        with_curvature: bool,
    ) -> BfgsResult: ...

    def compute_curvature(self, theta: np.ndarray, /) -> Curvature: ...


class Maximum(NamedTuple):
    """The end point of a search, and the penalised loss there.

    `free_directions` span all that the search could change, and `flat_directions` those in which
    the Hessian is singular: a limit, or no information. Both are orthonormal in the loss's metric.
    `covariance_factor` times its transpose is the inverse Hessian in the other directions.
    """

    theta: np.ndarray
    value: float
    converged: bool
    covariance_factor: np.ndarray
    flat_directions: np.ndarray
    free_directions: np.ndarray
    curvature: Curvature


def is_curved(eigenvalues: np.ndarray, tolerance: float) -> np.ndarray:
    """The rank test: whether each eigenvalue of a Hessian, in the loss's metric, is above 0.

    On the way to a limit the curvature falls with the Newton decrement, so the threshold allows
    for the `tolerance` at which the search stopped.
    """
    return eigenvalues > 1e-8 + 30 * tolerance


def orthonormalise(
    loss_function: Minimisable, basis: np.ndarray, penalty: Penalty | None = None
) -> np.ndarray:
    """The span of `basis`, in directions that each change the linear predictors by a norm of 1."""
    metric = loss_function.metric
    if penalty is not None:
        metric = metric + np.diag(penalty.precision)
    cholesky = np.linalg.cholesky(basis.T @ metric @ basis)
    return basis @ np.linalg.inv(cholesky).T


def maximise(
    loss_function: Minimisable,
    start: np.ndarray,
    basis: np.ndarray,
    *,
    penalty: Penalty | None = None,
    initial_scaling: np.ndarray | float | None = None,
    max_step: float = np.inf,
    rounds: int = 40,
    steps: int = 200,
    free_directions: np.ndarray | None = None,
) -> Maximum:
    """Maximise over ``start + basis @ u``, by rounds of BFGS, each whitened by the last Hessian.

    Parameters
    ----------
    initial_scaling
        What whitens the first round, to save a Hessian: a typical curvature per patient, or the
        directions themselves.
    max_step
        The longest step of a parameter, for likelihoods that are not concave.
    free_directions
        The directions in which the rank test measures curvature; by default orthonormal ones.
    """
    free = free_directions
    if free is None:
        free = orthonormalise(loss_function, basis, penalty)
    theta, tolerance, root_n = start, loss_function.tolerance, np.sqrt(loss_function.patient_count)
    run_bfgs = partial(
        loss_function.run_bfgs,
        penalty=penalty,
        tolerance=tolerance / 30,
        max_step=max_step,
        steps=steps,
        with_curvature=True,
    )

    def run_round(theta: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, Curvature]:
        result = run_bfgs(theta, directions)
        return result.theta, result.curvature or loss_function.compute_curvature(result.theta)

    if initial_scaling is None:
        curvature = loss_function.compute_curvature(theta)
    elif isinstance(initial_scaling, np.ndarray):
        theta, curvature = run_round(theta, initial_scaling)
    else:
        theta, curvature = run_round(theta, free / np.sqrt(initial_scaling))
    for _ in range(rounds):
        value, gradient, hessian, _ = _add_penalty(curvature, theta, penalty)
        if not np.isfinite(value + gradient.sum() + hessian.sum()):
            break
        eigenvalues, eigenvectors = np.linalg.eigh(free.T @ hessian @ free)
        axes = free @ eigenvectors
        slopes = gradient @ axes
        magnitudes = np.maximum(np.abs(eigenvalues), _MIN_EIGENVALUE + 1e-15 * eigenvalues[-1:])
        decrement = slopes @ (slopes / magnitudes)
        is_saddle = is_curved(-eigenvalues, tolerance).any()
        if decrement < tolerance and not is_saddle:
            curved = is_curved(eigenvalues, tolerance)
            factor = axes[:, curved] / np.sqrt(eigenvalues[curved])
            theta = theta - factor @ (gradient @ factor)
            return Maximum(theta, value, True, factor, axes[:, ~curved], free, curvature)
        if is_saddle and decrement < 1e-4:
            escape_step = min(0.3 / np.sqrt(-eigenvalues[0]), 0.3 * root_n)
            theta = theta - np.copysign(escape_step, slopes[0]) * axes[:, 0]
        damped = np.maximum(magnitudes, np.abs(slopes) / (4 * root_n))
        next_theta, curvature = run_round(theta, axes / np.sqrt(damped))
        if np.array_equal(next_theta, theta):
            # The decrease is below the loss's rounding error, but the gradient is still accurate.
            if decrement > 1e-3 + 1e-13 * abs(value):
                break
            next_theta = theta - axes @ (slopes / damped)
            curvature = loss_function.compute_curvature(next_theta)
        theta = next_theta
    value = _add_penalty(curvature, theta, penalty).value
    return Maximum(
        theta, value if np.isfinite(value) else np.inf, False, free, free[:, :0], free, curvature
    )


def refine_concave(
    loss_function: LossFunction, found: Maximum, max_step: float = np.inf
) -> Maximum:
    """Finish a maximum that is known to be finite, however little curvature it has.

    Directions that appeared flat are lengthened until the curvature along them can be measured.
    Those that are flat to the precision of float64 stay in `flat_directions`.
    """
    refined, free = found, found.free_directions
    for _ in range(2):
        if refined.converged and refined.flat_directions.shape[1]:
            rescaled = np.hstack([refined.covariance_factor, 1e3 * refined.flat_directions])
            refined = maximise(
                loss_function, refined.theta, free, max_step=max_step, free_directions=rescaled
            )
    if not refined.converged:
        return found
    flat = orthonormalise(loss_function, refined.flat_directions)
    return refined._replace(flat_directions=flat, free_directions=free)


def _add_penalty(curvature: Curvature, theta: np.ndarray, penalty: Penalty | None) -> Curvature:
    if penalty is None:
        return curvature
    gradient = penalty.precision * (theta - penalty.mean)
    return curvature._replace(
        value=curvature.value + float(gradient @ (theta - penalty.mean)) / 2,
        gradient=curvature.gradient + gradient,
        hessian=curvature.hessian + np.diag(penalty.precision),
    )


class RegularMaximum(Protocol):
    """A `Maximum`, or a solution built from one, with no flat direction."""

    @property
    def theta(self) -> np.ndarray: ...

    @property
    def covariance_factor(self) -> np.ndarray: ...

    @property
    def free_directions(self) -> np.ndarray: ...


def refit_many(
    loss_function: LossFunction, found: RegularMaximum, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Refit under each row of `weights` in one compiled call, from the whole cohort's maximum.

    Returns each theta, and whether it is a regular maximum. The others need their own search: in a
    resample that lacks a category, its coefficient would keep the whole cohort's value.
    """
    free = found.free_directions
    thetas, gradients, hessians = loss_function.refit(found.theta, found.covariance_factor, weights)
    hessians = np.nan_to_num(free.T @ hessians @ free, posinf=0, neginf=0)
    is_regular = is_curved(np.linalg.eigvalsh(hessians)[:, 0], LOOSE_TOLERANCE)
    scalar_changes = loss_function.objective.family.split_theta(thetas - found.theta)[1]
    is_regular &= np.all(np.abs(scalar_changes) < _MAX_SCALAR_CHANGE, axis=1)
    hessians[~is_regular] = np.eye(free.shape[1])
    slopes = gradients @ free
    steps = np.linalg.solve(hessians, slopes[..., None])[..., 0]
    return thetas - steps @ free.T, is_regular & (np.vecdot(steps, slopes) < LOOSE_TOLERANCE)
