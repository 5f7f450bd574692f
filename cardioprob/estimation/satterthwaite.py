"""Satterthwaite's degrees of freedom for a CR2 variance (Bell and McCaffrey, 2002).

In whitened coordinates the clusters' information matrices H_g add up to the identity. For a
contrast c, with u_g = H_g (I - H_g)^(-1/2) c,

    df = (Σ c'H_g c)² / (Σ (c'H_g c)² + Σ_{g≠k} (u_g'u_k)²).
"""

from dataclasses import dataclass
from itertools import permutations
from math import comb
from typing import NamedTuple

import numpy as np

MIN_DOF = 1.5
"""Degrees of freedom below which a t test does not hold its level."""

_MAX_LEVERAGE = 1 - 1e-3
_MAX_LOST_FRACTION = 0.1
_MAX_QUARTIC_DIMENSION = 12
_MAX_QUARTIC_CLUSTERS = 5000


class ClusterBatch(NamedTuple):
    """Clusters' whitened information, as H_g = ``factors[g].T @ factors[g]``.

    The rows of each factor are orthogonal, and `leverages` are their squared norms. A cluster
    stands for `counts` identical ones.
    """

    factors: np.ndarray
    leverages: np.ndarray
    counts: np.ndarray

    @property
    def inflation(self) -> np.ndarray:
        """(1 - leverage)^(-1/2); 0 where the leverage is 1, so that no residual is left."""
        residual = 1 - np.minimum(self.leverages, _MAX_LEVERAGE)
        return (self.leverages < _MAX_LEVERAGE) / np.sqrt(residual)

    def sum_information(self, multipliers: np.ndarray | float) -> np.ndarray:
        """Σ H_g, with each eigenvalue scaled by a non-negative multiplier."""
        roots = np.sqrt(self.counts[:, None] * multipliers)
        rows = (self.factors * roots[..., None]).reshape(-1, self.factors.shape[-1])
        return rows.T @ rows

    def project_factors(self, directions: np.ndarray) -> np.ndarray:
        """``factors @ directions.T``, as one matrix product."""
        rows = self.factors.reshape(-1, self.factors.shape[-1])
        return (rows @ directions.T).reshape(*self.leverages.shape, len(directions))


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """The degrees of freedom of any function of theta, from sums over the clusters.

    `whitening` maps a gradient in theta to a contrast. `lost` is the information that has no
    residual. The parameters' contrasts, `directions`, have the exact `parameter_dof`. For other
    contrasts, `quartic` gives the exact denominator where it is kept; `quadratic`, which is
    Σ H_g² (I - H_g)⁻¹, gives a conservative one.
    """

    whitening: np.ndarray
    lost: np.ndarray
    directions: np.ndarray
    parameter_dof: np.ndarray
    quadratic: np.ndarray
    quartic: np.ndarray

    def compute_dof(self, gradients: np.ndarray) -> np.ndarray:
        """Degrees of freedom for each row of `gradients`; NaN where no test holds its level."""
        contrasts = normalise_rows(gradients @ self.whitening)
        lost_fraction = _evaluate_form(self.lost, contrasts)
        if self.quartic.size:
            first, second = np.triu_indices(contrasts.shape[1])
            denominator = _evaluate_form(self.quartic, contrasts[:, first] * contrasts[:, second])
        else:
            denominator = _evaluate_form(self.quadratic, contrasts)
        dof = (1 - lost_fraction) ** 2 / np.maximum(denominator, 1e-300)
        cosines = np.abs(contrasts @ self.directions.T)
        is_parameter = cosines.max(axis=1) > 1 - 1e-12
        dof[is_parameter] = self.parameter_dof[cosines[is_parameter].argmax(axis=1)]
        return np.where((lost_fraction > _MAX_LOST_FRACTION) | (dof < MIN_DOF), np.nan, dof)

    def find_lost_gradients(self, gradients: np.ndarray) -> np.ndarray:
        """Whether each row of `gradients` depends on information that has no residual."""
        contrasts = normalise_rows(gradients @ self.whitening)
        return _evaluate_form(self.lost, contrasts) > _MAX_LOST_FRACTION


def normalise_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to a norm of 1. A row of zeros is unchanged."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


def _evaluate_form(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors @ matrix, vectors)


class SatterthwaiteSums:
    """Accumulates a `Satterthwaite` from batches of clusters."""

    def __init__(
        self, whitening: np.ndarray, gradients: np.ndarray, cluster_count: int, patient_count: int
    ) -> None:
        size = whitening.shape[1]
        self.whitening, self.directions = whitening, normalise_rows(gradients @ whitening)
        self.lost, self.quadratic = np.zeros((2, size, size))
        self.variance, self.squared_variance = np.zeros((2, len(gradients)))
        self.influential: list[ClusterBatch] = []
        # Cross terms cost size³ a cluster, and those below this change df by a negligible amount.
        self.min_influence = max(1e-7, 1e-12 * size**3)
        # Results are saved, so the form must have too few coefficients to determine the rows.
        keeps_quartic = (
            size <= _MAX_QUARTIC_DIMENSION
            and cluster_count <= _MAX_QUARTIC_CLUSTERS
            and patient_count * size > comb(size + 3, 4)
        )
        self.quartic, self.cross = np.zeros((2, *(size * keeps_quartic,) * 4))

    def add_batch(self, batch: ClusterBatch) -> None:
        """Add the clusters of `batch` to each sum."""
        inflation = batch.inflation
        if not inflation.all():
            self.lost += batch.sum_information(inflation == 0)
        odds = batch.leverages * inflation**2
        self.quadratic += batch.sum_information(odds)
        squares = batch.project_factors(self.directions) ** 2
        variances = np.einsum("gk,gkj->gj", 1.0 * (inflation > 0), squares)
        self.variance += batch.counts @ variances
        self.squared_variance += batch.counts @ variances**2
        selected = np.einsum("gk,gkj->gj", odds, squares).max(axis=1) > self.min_influence
        if selected.any():
            self.influential.append(ClusterBatch(*(array[selected] for array in batch)))
        if self.quartic.size:
            self._add_quartic(batch)

    def _add_quartic(self, batch: ClusterBatch) -> None:
        def sum_outer_products(multipliers: np.ndarray) -> np.ndarray:
            matrices = (batch.factors.mT * multipliers[:, None]) @ batch.factors
            rows = matrices.reshape(len(matrices), -1)
            return ((rows.T * batch.counts) @ rows).reshape(self.quartic.shape)

        inflation = batch.inflation
        self.quartic += sum_outer_products(inflation > 0)
        self.quartic -= sum_outer_products(batch.leverages * inflation**2)
        self.cross += sum_outer_products(inflation)

    def _sum_cross_terms(self, direction: np.ndarray) -> float:
        """Σ_{g≠k} (u_g'u_k)² for one contrast."""
        vectors, counts = [np.empty((0, len(direction)))], [np.empty(0)]
        for batch in self.influential:
            loadings = batch.project_factors(direction[None])[..., 0] * batch.inflation
            selected = np.sum(loadings**2 * batch.leverages, axis=1) > self.min_influence
            vectors.append(np.einsum("gk,gkp->gp", loadings[selected], batch.factors[selected]))
            counts.append(batch.counts[selected])
        count = np.concatenate(counts)
        rows = np.concatenate(vectors) * np.sqrt(count)[:, None]
        gram = rows.T @ rows if len(rows) > len(direction) else rows @ rows.T
        return float(np.sum(gram**2) - np.sum(np.sum(rows**2, axis=1) ** 2 / count))

    def _pack_quartic(self) -> np.ndarray:
        """The symmetrised tensor as a quadratic form in the products c_i c_j with i ≤ j."""
        if not self.quartic.size:
            return np.zeros(0)
        tensor = self.quartic + np.einsum("aibj,akbl->ijkl", self.cross, self.cross, optimize=True)
        tensor = np.mean([tensor.transpose(order) for order in permutations(range(4))], axis=0)
        first, second = np.triu_indices(len(tensor))
        multiplicity = 2.0 - (first == second)
        return tensor[first, second][:, first, second] * np.outer(multiplicity, multiplicity)

    def finish_sums(self) -> Satterthwaite:
        """The summary of all batches."""
        cross = np.array([self._sum_cross_terms(direction) for direction in self.directions])
        dof = self.variance**2 / np.maximum(self.squared_variance + cross, 1e-300)
        return Satterthwaite(
            self.whitening, self.lost, self.directions, dof, self.quadratic, self._pack_quartic()
        )
