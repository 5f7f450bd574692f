"""Robust and clustered covariances with the bias reduction of HC2 and CR2, for any family.

In coordinates that whiten the Hessian, a cluster with score s and information H contributes
(I - H)^(-1/2) s. For least squares and canonical links this is the usual estimator.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cardioprob.design.transform import ParameterTransform
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.satterthwaite import (
    MIN_DOF,
    ClusterBatch,
    Satterthwaite,
    SatterthwaiteSums,
)
from cardioprob.estimation.solution import RobustErrors, Solution
from cardioprob.inference.derivatives import MAX_TILE_ROWS

_MAX_BATCH_ELEMENTS = 2**20


def apply_sandwich(problem: Problem, solution: Solution, transform: ParameterTransform) -> Solution:
    """The solution with the sandwich covariance, by cluster if the cohort has clusters."""
    clusters, bread = problem.cohort.clusters, solution.covariance_factor
    cluster_count = problem.patient_count if clusters is None else len(np.unique(clusters))
    if cluster_count < 2:
        raise DataError("Clustered errors need at least two clusters; these rows have one.")
    description = "robust" if clusters is None else f"clustered ({cluster_count:,} clusters)"
    if not bread.shape[1]:
        return replace(solution, robust=RobustErrors(description))
    gradients = transform.differentiate(solution.theta, np.eye(len(bread)))
    covariance_factor, satterthwaite = _estimate_covariance(
        problem, solution.theta, bread, gradients, cluster_count
    )

    robust_se, model_se = (
        np.linalg.norm(gradients @ factor, axis=1) for factor in (covariance_factor, bread)
    )
    names, is_finite = np.array(transform.names), ~np.isin(transform.names, list(solution.limits))
    has_no_residual = is_finite & (
        satterthwaite.find_lost_gradients(gradients) | (robust_se < 1e-5 * model_se)
    )
    has_few_dof = is_finite & ~has_no_residual & np.isnan(satterthwaite.compute_dof(gradients))
    unit = "patient" if clusters is None else "cluster"
    notes = _describe_withheld(
        names[has_no_residual], f"each is determined by one {unit}, or has no residual variation"
    ) + _describe_withheld(
        names[has_few_dof],
        f"each depends on so few {unit}s that it has under {MIN_DOF} degrees of freedom",
    )
    withheld = tuple(names[has_no_residual | has_few_dof].tolist())
    return replace(
        solution,
        covariance_factor=covariance_factor,
        dof=solution.dof if clusters is None else cluster_count - 1,
        notes=solution.notes + notes,
        robust=RobustErrors(description, withheld, satterthwaite),
    )


def _describe_withheld(names: np.ndarray, reason: str) -> tuple[str, ...]:
    if not len(names):
        return ()
    listed = ", ".join(names[:8]) + (", …" if len(names) > 8 else "")
    return (
        f"No errors can be estimated for {listed}: {reason}. Effects, contrasts and predictions "
        "that depend on these terms get no interval or test either.",
    )


def _estimate_covariance(
    problem: Problem, theta: np.ndarray, bread: np.ndarray, gradients: np.ndarray, count: int
) -> tuple[np.ndarray, Satterthwaite]:
    """A factor of the covariance of theta, and the degrees of freedom, for `count` clusters."""

    def accumulate_clusters(basis: np.ndarray, whitening: np.ndarray) -> tuple:
        sums = SatterthwaiteSums(whitening, gradients, count, problem.patient_count)
        meat, information = np.zeros((2, basis.shape[1], basis.shape[1]))
        for batch, scores in _iterate_clusters(problem, theta, basis):
            adjusted = _adjust_scores(batch, scores) * np.sqrt(batch.counts)[:, None]
            meat += adjusted.T @ adjusted
            information += batch.sum_information(1.0)
            sums.add_batch(batch)
        return meat, information, sums

    meat, information, sums = accumulate_clusters(bread, bread)
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    if eigenvalues[-1] > 1 + 1e-4:
        # Rows of a non-concave likelihood lost their negative curvature, so whiten their new sum.
        roots = np.sqrt(np.maximum(eigenvalues, 1))
        meat, _, sums = accumulate_clusters(
            bread @ eigenvectors / roots, bread @ eigenvectors * roots
        )
    # Information with no residual keeps its model-based variance.
    eigenvalues, eigenvectors = np.linalg.eigh(meat + sums.lost)
    return sums.whitening @ eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)), sums.finish_sums()


def _adjust_scores(batch: ClusterBatch, scores: np.ndarray) -> np.ndarray:
    """(I - H)^(-1/2) s for each cluster, with the pseudo-inverse where a leverage is 1."""
    inflation = batch.inflation
    # This is (inflation - 1) / leverage, in a form that is finite at a leverage of 0.
    gain = np.where(inflation > 0, inflation**2 / (1 + inflation), -1 / batch.leverages.clip(0.5))
    loadings = gain * np.einsum("gkp,gp->gk", batch.factors, scores)
    return scores + np.einsum("gk,gkp->gp", loadings, batch.factors)


def _iterate_clusters(
    problem: Problem, theta: np.ndarray, basis: np.ndarray
) -> Iterator[tuple[ClusterBatch, np.ndarray]]:
    """Batches of clusters of equal size, with their scores, in the coordinates of `basis`."""
    row_count, clusters = len(problem.cohort), problem.cohort.clusters
    if clusters is None:
        order, sizes = np.arange(row_count), np.ones(row_count, int)
    else:
        _, codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
        order, sizes = np.lexsort((codes, sizes[codes])), np.sort(sizes)
    starts = np.append(0, np.cumsum(sizes))
    batch_rows = min(MAX_TILE_ROWS, _MAX_BATCH_ELEMENTS // basis.shape[1])
    edges = np.unique(np.searchsorted(starts, [*range(0, row_count, batch_rows), row_count]))
    for first, last in pairwise(edges):
        indices = order[starts[first] : starts[last]]
        factors, scores, weights = _whiten_rows(problem, theta, basis, indices)
        if clusters is None:
            yield _diagonalise_information(factors, weights), scores
            continue
        factors, scores = factors * np.sqrt(weights)[:, None, None], scores * weights[:, None]
        end = 0
        for size, count in zip(*np.unique(sizes[first:last], return_counts=True), strict=True):
            rows, end = slice(end, end + size * count), end + size * count
            stacked = factors[rows].reshape(count, -1, basis.shape[1])
            totals = scores[rows].reshape(count, size, -1).sum(axis=1)
            yield _diagonalise_information(stacked, np.ones(count)), totals


def _whiten_rows(
    problem: Problem, theta: np.ndarray, basis: np.ndarray, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows' information factors and scores in the coordinates of `basis`, and their weights."""
    family = problem.spec.family
    rows = problem.read_rows(indices)
    x, weights = rows.x, rows.weights
    scores, information = problem.objective.compute_row_information(theta, rows)
    coefficients, scalars = family.split_theta(basis.T)
    jacobians = np.empty((len(indices), scores.shape[1], basis.shape[1]))
    for predictor in range(family.predictor_count):
        jacobians[:, predictor] = x.T @ coefficients[:, predictor].T
    jacobians[:, family.predictor_count :] = scalars.T[: family.scalar_count]
    eigenvalues, factors = _rotate_to_eigenbasis(information, jacobians)
    factors = factors * np.sqrt(eigenvalues)[..., None]
    return factors, np.einsum("nk,nkp->np", scores, jacobians), weights


def _rotate_to_eigenbasis(matrices: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-negative eigenvalues of symmetric `matrices`, and `rows` in their eigenbases."""
    diagonal = np.diagonal(matrices, axis1=1, axis2=2)
    off_diagonal = matrices[:, *np.triu_indices(matrices.shape[1], 1)]
    if np.abs(off_diagonal).max(initial=0) <= 1e-14 * np.abs(diagonal).max():
        return np.maximum(diagonal, 0), rows
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    positive = eigenvalues.max(axis=0) >= 1e-14 * eigenvalues.max()
    return np.maximum(eigenvalues[:, positive], 0), eigenvectors[..., positive].mT @ rows


def _diagonalise_information(factors: np.ndarray, counts: np.ndarray) -> ClusterBatch:
    """Orthogonalise each cluster's factor, through the smaller of its two Gram matrices."""
    if factors.shape[1] <= factors.shape[2]:
        leverages, factors = _rotate_to_eigenbasis(factors @ factors.mT, factors)
        return ClusterBatch(factors, leverages, counts)
    eigenvalues, eigenvectors = np.linalg.eigh(factors.mT @ factors)
    leverages = np.maximum(eigenvalues, 0)
    return ClusterBatch(eigenvectors.mT * np.sqrt(leverages)[..., None], leverages, counts)
