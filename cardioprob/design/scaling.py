"""Standardising a design, and refusing one that is rank deficient."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.interaction_cells import check_cells
from cardioprob.design.matrix import Design, iterate_chunks
from cardioprob.design.outliers import Fences
from cardioprob.errors import DataError
from cardioprob.inference.devices import map_threads

# A smaller eigenvalue of the correlations leaves standard errors fewer than four accurate digits.
_MIN_EIGENVALUE = 1e-12
_CHUNK_ROWS = 16384
_MAX_TASKS = 8
_MAX_LISTED_NAMES = 30

type Chunk = tuple[slice, Cohort]


class Scaling(NamedTuple):
    """Each column's centre and scale, and the mean products of the standardised columns.

    If there are outliers, `products` bounds their influence, and `correlations` serves to test the
    rank.
    """

    centre: np.ndarray
    scale: np.ndarray
    products: np.ndarray
    correlations: np.ndarray | None = None

    @property
    def rank_matrix(self) -> np.ndarray:
        """A matrix with the rank of the design."""
        return self.products if self.correlations is None else self.correlations

    @property
    def constant(self) -> np.ndarray:
        """The columns that vary by no more than rounding error."""
        return ~(self.scale > 1e-14 * np.abs(self.centre))


def compute_cross_products(x: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """X diag(w) Xᵀ."""
    x = x if weights is None else x * np.sqrt(weights)
    return x @ x.T


def standardise(design: Design, x: np.ndarray, weights: np.ndarray | None) -> Scaling:
    """Standardise a design in place. Columns are centred only if every part has an intercept."""
    total = x.shape[1] if weights is None else weights.sum()
    centre = np.zeros(len(x))
    with np.errstate(all="ignore"):
        if is_centred(design):
            centre[1:] = (x.sum(axis=1) if weights is None else x @ weights)[1:] / total
            x -= centre[:, None]
        scaling = _derive_scaling(design, centre, compute_cross_products(x, weights) / total)
        x -= (scaling.centre - centre)[:, None]
        x *= 1 / scaling.scale[:, None]
    return scaling


def measure_scaling(design: Design, cohort: Cohort, origin: np.ndarray) -> Scaling:
    """The exact scaling of a large cohort, in one pass, given an approximate centre."""

    def compute_chunk_products(chunk: Chunk) -> np.ndarray:
        with np.errstate(all="ignore"):
            x = design.build_matrix(chunk[1], (origin, np.ones(len(origin))))
            return compute_cross_products(x, chunk[1].weights)

    def sum_products(chunks: list[Chunk]) -> np.ndarray:
        return sum(map(compute_chunk_products, chunks), np.zeros((len(origin), len(origin))))

    chunks = list(iterate_chunks(cohort, _CHUNK_ROWS))
    partial_sums = map_threads(
        sum_products, [chunks[first::_MAX_TASKS] for first in range(min(_MAX_TASKS, len(chunks)))]
    )
    with np.errstate(all="ignore"):
        return _derive_scaling(design, origin, np.sum(partial_sums, axis=0) / cohort.patient_count)


def measure_extremes(design: Design, cohort: Cohort) -> np.ndarray:
    """Each column's minimum and maximum in a large cohort."""

    def measure_chunk(chunk: Chunk) -> np.ndarray:
        x = design.build_matrix(chunk[1])
        return np.array([x.min(axis=1), x.max(axis=1)]).T

    extremes = np.array(map_threads(measure_chunk, iterate_chunks(cohort, _CHUNK_ROWS)))
    return np.array([extremes[..., 0].min(axis=0), extremes[..., 1].max(axis=0)]).T


def measure_inliers(
    design: Design,
    read_blocks: Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]],
    fences: Fences,
) -> Scaling:
    """The scaling by each column's inliers, in two passes over blocks of the design and weights."""
    column_count, patient_count = len(fences.median), 0.0
    moments, squares, products = (
        np.zeros((2, column_count)),
        np.zeros(column_count),
        np.zeros((2, column_count, column_count)),
    )
    with np.errstate(all="ignore"):
        for x, weights in read_blocks():
            inlier = fences.measure_distances(x) <= 1
            moments += [inlier @ weights, np.where(inlier, x, 0) @ weights]
            patient_count += weights.sum()
        centre = moments[1] / moments[0] * (is_centred(design) & (np.arange(column_count) > 0))
        centred_fences = fences.standardise(centre, np.ones(column_count))
        for x, weights in read_blocks():
            deviations = x - centre[:, None]
            squares += np.where(fences.measure_distances(x) <= 1, deviations, 0) ** 2 @ weights
            products += _compute_bounded_products(deviations, weights, centred_fences)
        scale = np.sqrt(squares / moments[0])
        correlations = _derive_scaling(design, centre, products[0] / products[0, 0, 0]).products
        return Scaling(
            centre,
            scale,
            products.mean(axis=0) / patient_count / scale / scale[:, None],
            correlations,
        )


def compute_gram(x: np.ndarray, weights: np.ndarray, fences: Fences | None) -> np.ndarray:
    """X diag(w) Xᵀ, in which no outlier counts for more than a value at its fence."""
    if fences is None:
        return compute_cross_products(x, weights)
    return _compute_bounded_products(x, weights, fences).mean(axis=0)


def _compute_bounded_products(x: np.ndarray, weights: np.ndarray, fences: Fences) -> np.ndarray:
    """The products with outlying rows weighted down, and with outliers clipped.

    The first has the design's rank. The second keeps the other columns of an outlying row.
    """
    distances = fences.measure_distances(x).max(axis=0, initial=1)
    return np.array(
        [
            compute_cross_products(x / distances, weights),
            compute_cross_products(fences.clip(x), weights),
        ]
    )


def is_centred(design: Design) -> bool:
    """Whether every part has an intercept, which absorbs the columns' centres."""
    return all(part.intercept for part in design.formula.parts)


def _derive_scaling(design: Design, origin: np.ndarray, products: np.ndarray) -> Scaling:
    if is_centred(design):
        centre_error = products[0].copy()
        centre_error[0] = 0
        products[1:] -= centre_error[1:, None] * products[0]
        products[0, 1:], origin = 0, origin + centre_error
    scale = np.sqrt(products.diagonal())
    return Scaling(origin, scale, products / scale / scale[:, None])


def is_well_conditioned(
    design: Design, scaling: Scaling, min_eigenvalue: float = _MIN_EIGENVALUE
) -> bool:
    """Whether every part has full rank."""
    if scaling.constant.any() or not np.isfinite(scaling.rank_matrix).all():
        return False
    return all(
        _compute_eigenvalues(scaling.rank_matrix, part)[0] > min_eigenvalue
        for part in design.encoding.parts
    )


def _compute_eigenvalues(products: np.ndarray, part: tuple[int, ...]) -> np.ndarray:
    return np.linalg.eigvalsh(products.take(part, 0).take(part, 1))


def _format_names(names: np.ndarray) -> str:
    text = ", ".join(map(repr, names[:_MAX_LISTED_NAMES]))
    return f"{text}, …" if len(names) > _MAX_LISTED_NAMES else text


def check_columns(design: Design, scaling: Scaling, cohort: Cohort, *, full_rank: bool) -> None:
    """Refuse constant columns and, if `full_rank` is needed, collinear ones."""
    names, row_count = np.array(design.encoding.names, dtype=object), len(cohort)

    largest_part = max((list(part) for part in design.encoding.parts), key=len)
    if full_rank and len(largest_part) > row_count:
        raise DataError(
            f"There are more terms ({len(largest_part)}) than rows ({row_count}): "
            f"{_format_names(names[largest_part])}. Use fewer terms or more patients."
        )
    if (overflows := ~np.isfinite(scaling.scale)).any():
        raise DataError(
            f"The values of {_format_names(names[overflows])} are too large to square. Rescale "
            "them."
        )
    if scaling.constant.any():
        check_cells(design, cohort, np.flatnonzero(scaling.constant))
        raise DataError(
            f"{_format_names(names[scaling.constant])}: constant in the rows used, so there is no "
            "effect to estimate. Leave it out."
        )
    for part in design.encoding.parts if full_rank else ():
        if _compute_eigenvalues(scaling.rank_matrix, part)[0] <= _MIN_EIGENVALUE:
            collinear = _find_collinear_columns(scaling.rank_matrix, part)
            check_cells(design, cohort, collinear)
            raise DataError(
                f"The columns {_format_names(names[collinear])} are collinear, or so nearly that "
                "their effects cannot be estimated separately. Leave one out; for powers, use "
                "poly(x, degree)."
            )


def _find_collinear_columns(products: np.ndarray, part: tuple[int, ...]) -> np.ndarray:
    """The columns of a part that have a component in its null space."""
    eigenvalues, eigenvectors = np.linalg.eigh(products.take(part, 0).take(part, 1))
    null_space: np.ndarray = eigenvectors[:, eigenvalues <= max(_MIN_EIGENVALUE, eigenvalues[0])]
    loadings: np.ndarray = np.abs(null_space).max(axis=1)
    return np.array(part)[loadings > 1e-5]
