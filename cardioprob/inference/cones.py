"""The geometry of separation: directions that raise some linear forms and lower none.

Each row of a matrix is one form, such as a patient's log odds of the observed outcome.
"""

__lazy_modules__ = ["scipy.optimize"]

import numpy as np
import scipy.optimize

TOLERANCE = 1e-9
"""The cosine below which a row counts as orthogonal to a subspace."""


def restrict_subspace(basis: np.ndarray, equalities: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the part of an orthonormal `basis` on which `equalities` are 0."""
    rows = _normalise_rows(equalities[select_moving_rows(equalities, basis)]) @ basis
    if not len(rows):
        return basis
    _, values, vectors = np.linalg.svd(np.linalg.qr(rows, mode="r"))
    rank = np.count_nonzero(values > TOLERANCE * max(values[0] / 100, 1))
    return basis @ vectors[rank:].T


def select_moving_rows(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Whether each row changes along some direction of an orthonormal `basis`."""
    return np.linalg.norm(rows @ basis, axis=1) > TOLERANCE * np.linalg.norm(rows, axis=1)


def certify_overlap(rows: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    """Mark rows that no direction can separate, given positive weights that nearly sum them to 0.

    At a maximum the residuals are such weights. Rows whose weights can be corrected to give exactly
    0, and stay positive, cannot be separated (Gordan's theorem). Unmarked rows may or may not be.
    """
    certified = multipliers > 1e-7
    for _ in range(30):
        root = np.sqrt(multipliers[certified])
        step = np.linalg.lstsq(rows[certified] * root[:, None], root, rcond=1e-13)[0]
        failing = certified & (rows @ step > 0.5)
        if not failing.any():
            return certified
        certified &= ~failing
    return np.zeros(len(rows), bool)


def find_cone_span(inequalities: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The span of the directions within an orthonormal `basis` that lower no row."""
    while (moving := select_moving_rows(inequalities, basis)).any():
        rows = inequalities[moving]
        direction, support = _solve_least_distance(_normalise_rows(rows @ basis))
        if direction is not None:
            break
        # A positive combination of these rows is 0, so none of them can rise.
        basis = restrict_subspace(basis, rows[support])
    return basis


def find_separating_direction(rows: np.ndarray) -> np.ndarray | None:
    """The shortest direction that raises every row by at least 1, or None if there is none."""
    if not rows.shape[1] or not rows.any(axis=1).all():
        return None
    # Unit rows have the same cone, and serve where the lengths differ too much for the solver.
    direction = _solve_least_distance(_normalise_rows(rows))[0]
    if direction is None:
        return None
    shortest = _solve_least_distance(rows / np.median(np.linalg.norm(rows, axis=1)))[0]
    direction = direction if shortest is None else shortest
    return direction / (rows @ direction).min()


def _solve_least_distance(rows: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Minimise |u| subject to ``rows @ u >= 1``, by Lawson and Hanson's reduction to NNLS.

    Returns u, or None if there is none, and the indices of the rows that bind or conflict. Few rows
    bind, so the working set starts small and takes in those that are most violated.
    """
    batch_size = 4 * rows.shape[1] + 16
    working = np.arange(0, len(rows), -(-len(rows) // batch_size))
    while True:
        system = np.vstack([rows[working].T, np.ones(len(working))])
        system /= np.linalg.norm(system, axis=0)
        weights = scipy.optimize.nnls(
            system, np.eye(len(system))[-1], maxiter=30 * sum(system.shape)
        )[0]
        support = working[weights > TOLERANCE * weights.max()]
        direction = np.linalg.lstsq(rows[support], np.ones(len(support)), rcond=1e-11)[0]
        margins = rows @ direction
        if not margins[working].min() > 0.5:
            return None, support
        margins[working] = np.inf
        violated = np.flatnonzero(margins < 1 - TOLERANCE)
        if not len(violated):
            return direction, support
        working = np.append(working, violated[np.argsort(margins[violated])[:batch_size]])


def _normalise_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
