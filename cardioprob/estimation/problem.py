"""A model bound to a cohort: standardised rows, ready for the optimiser and the sampler."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.outliers import Fences
from cardioprob.design.scaling import compute_gram
from cardioprob.design.spec import DesignSpec
from cardioprob.inference.arrays import ModelArrays, RowData, allocate_arrays, transfer_to_device
from cardioprob.inference.loss import LossFunction
from cardioprob.inference.objective import Objective
from cardioprob.inference.row_layout import Packing, pack_groups


@dataclass(frozen=True, eq=False)
class Problem:
    """A spec and an objective, with their patients.

    `gram` is Xᵀ W X of the standardised design, and `fences` bound its columns if any has outliers.
    `packing` maps the cohort's rows to the slots of `arrays`, unless they are in the same order.
    `eta_unit` is as in `LossFunction`.

    A large cohort of independent rows also has a `pilot`: a random sample, weighted up to the
    whole, on which start values are explored cheaply.
    """

    spec: DesignSpec
    objective: Objective
    cohort: Cohort
    outcome: np.ndarray
    arrays: ModelArrays
    gram: np.ndarray
    fences: Fences | None = None
    packing: Packing | None = None
    pilot: "Problem | None" = None
    eta_unit: float = 1.0

    @cached_property
    def patient_count(self) -> int:
        """The number of patients, counting weights."""
        return self.cohort.patient_count

    @property
    def screening_problem(self) -> "Problem":
        """The problem on which start values are explored: the pilot, or a small cohort itself."""
        return self.pilot or self

    @cached_property
    def loss_function(self) -> LossFunction:
        """The objective, with the arrays on their devices."""
        arrays = transfer_to_device(self.arrays)
        return LossFunction(self.objective, arrays, self.gram, self.patient_count, self.eta_unit)

    @cached_property
    def extent(self) -> tuple[np.ndarray, np.ndarray]:
        """Each standardised column's range, and whether it has only two values."""
        x = self.arrays.x[: self.arrays.block_count[0], : len(self.gram)]
        lowest, highest = x.min(axis=(0, 2))[:, None], x.max(axis=(0, 2))[:, None]
        is_extreme: np.ndarray = (x == lowest) | (x == highest)
        return (highest - lowest)[:, 0], np.all(is_extreme, axis=(0, 2))

    @cached_property
    def mean_offset(self) -> float:
        """The average offset of the first linear predictor."""
        if not self.spec.design.formula.parts[0].offsets:
            return 0.0
        return self.compute_mean(self.spec.compute_offsets(self.cohort)[0])

    def compute_mean(self, values: np.ndarray) -> float:
        """The average over patients of a value by row."""
        weights = self.cohort.weights
        return float(values.sum() if weights is None else values @ weights) / self.patient_count

    def read_rows(self, indices: np.ndarray | None = None) -> RowData:
        """The arrays of some of the cohort's rows; by default of all, in the cohort's order."""
        indices = np.arange(len(self.cohort)) if indices is None else indices
        slots = indices if self.packing is None else self.packing.slots[indices]
        return self.arrays.read_rows(slots, len(self.gram))

    def resample(self, weights: np.ndarray, outcome: np.ndarray | None = None) -> "Problem":
        """The same spec under other weights or outcomes. Rows of weight 0 are left out."""
        kept = np.flatnonzero(weights)
        rows = self.read_rows(kept)._replace(weights=weights[kept].astype(float))
        if outcome is not None:
            rows = rows._replace(outcome=outcome[..., kept])
        cohort = replace(self.cohort.take(kept), weights=rows.weights)
        layout = self.objective.arrange_rows(rows.outcome, cohort.clusters)
        if layout is None:
            packing, arrays = None, self.arrays.refill(rows)
        else:
            packing, shapes = pack_groups(layout), [array.shape[:-1] for array in rows[:3]]
            arrays = allocate_arrays(len(cohort), shapes, packing, tight=False)
            packed = RowData._make(array[..., packing.sources] for array in rows)
            arrays.write_rows(0, packed._replace(weights=packed.weights * ~packing.is_padding))
        gram = compute_gram(rows.x, rows.weights, self.fences)
        return Problem(
            self.spec, self.objective, cohort, rows.outcome, arrays, gram, self.fences, packing
        )

    def drop_rows(self, mask: np.ndarray) -> "Problem":
        """The same spec and metric without the marked rows, or with all if all are marked."""
        if mask.all() or not mask.any():
            return self
        return replace(self.resample(self.cohort.counts * ~mask), gram=self.gram)

    def find_outlying_rows(self) -> np.ndarray:
        """Whether each row has an outlier in any column."""
        if self.fences is None:
            return np.zeros(len(self.cohort), bool)
        return np.any(self.fences.measure_distances(self.read_rows().x) > 1, axis=0)
