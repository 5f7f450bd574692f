"""The directions in which a linear model's slopes are shrunk, whatever a factor's reference level.

Shrinking treatment contrasts would pull every level toward the reference, which is only the first
name in the alphabet. So each level gets a column of its own, centred to sum to 0 over the levels.
A number, or a factor of two levels, keeps the penalty of its one column.
"""

from itertools import product

import numpy as np

from cardioprob.design.encoding import Component
from cardioprob.estimation.problem import Problem


def compute_shrinkage_basis(problem: Problem, *, per_sd: bool) -> np.ndarray:
    """A matrix B such that the standardised coefficients ``B @ u`` have the penalty ``u @ u``.

    The penalty is on slopes per SD of their column, or else per unit of it.
    """
    spec = problem.spec
    components = spec.design.encoding.components
    basis = np.diag(np.ones(len(components)) if per_sd else spec.scale)
    column_index = {
        frozenset(p.name for p in column_components): i
        for i, column_components in enumerate(components)
    }
    for columns in _group_contrast_columns(problem):
        factors = zip(*(components[column] for column in columns), strict=True)
        expansions = [
            _expand_levels(problem, {p.name: p for p in selection}) for selection in factors
        ]
        names = [
            frozenset(filter(None, selection)) for selection in product(*(n for n, _ in expansions))
        ]
        if not column_index.keys() >= set(names):
            continue  # without the lower-order terms, the reference level is part of the model
        weights = np.ones((1, 1))
        for _, matrix in expansions:
            weights = np.kron(weights, matrix)
        loadings = np.zeros((len(weights), len(components)))
        loadings[:, [column_index[name] for name in names]] = weights
        loadings *= spec.scale * np.isin(np.arange(len(components)), spec.get_slope_columns())
        if per_sd:
            variances = np.vecdot(loadings @ problem.gram, loadings) / problem.patient_count
            loadings /= np.sqrt(np.where(variances > 0, variances, np.inf))[:, None]
        loadings /= np.sqrt(2) ** sum("" in labels for labels, _ in expansions)
        rotation, triangle = np.linalg.qr(loadings[:, columns])
        basis[:, columns] = loadings.T @ rotation * np.sign(triangle.diagonal())
    return basis


def _group_contrast_columns(problem: Problem) -> list[list[int]]:
    """The columns that differ only in the contrasts of their factors, for terms that have any."""
    design = problem.spec.design
    groups: dict[tuple, list[int]] = {}
    for column, components in enumerate(design.encoding.components):
        if any(component.table is not None for component in components):
            key = tuple(p.name if p.table is None else p.factor for p in components)
            groups.setdefault(key, []).append(column)
    return list(groups.values())


def _expand_levels(
    problem: Problem, components: dict[str, Component]
) -> tuple[list[str], np.ndarray]:
    """A factor's centred level indicators, as combinations of a constant ("") and its pieces."""
    ranges, tables = (
        problem.spec.design.ranges,
        [component.table for component in components.values()],
    )
    if tables[0] is None or len(tables) == len(tables[0]):
        return list(components), np.eye(len(components))
    values, step = np.array(tables), 1.0
    if ranges:  # each piece is mapped to [-1, 1], so an indicator's step is 2
        lowest, highest = np.array([ranges[name] for name in components]).T[..., None]
        values, step = (2 * values - lowest - highest) / (highest - lowest), 2.0
    count = values.shape[1]
    indicators = step * (np.eye(count) - 1 / count)
    return ["", *components], indicators @ np.linalg.inv(np.vstack([np.ones(count), values]))
