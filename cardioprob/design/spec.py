"""All that ties theta to a table's columns. It holds no rows, so it can be saved."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.expressions import Node
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.inference import pointwise
from cardioprob.inference.divergence import Divergence
from cardioprob.likelihoods import Family
from cardioprob.likelihoods.support import Support


@dataclass(frozen=True, eq=False)
class DesignSpec:
    """A design, the centre and scale of its columns, the outcome's coding and the family.

    A model that learns more before its likelihood is maximised keeps that in a subclass.
    `divergence` is set in the spec of a fit whose supremum lies at infinity.
    """

    design: Design
    family: Family
    outcome: OutcomeCoding
    centre: np.ndarray
    scale: np.ndarray
    divergence: Divergence | None = None

    @property
    def support(self) -> Support:
        """The outcome's support."""
        return self.family.support

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the design's columns."""
        return self.design.encoding.names

    @property
    def parts(self) -> tuple[tuple[int, ...], ...]:
        """The column indices of each linear predictor."""
        return self.design.encoding.parts

    @property
    def coefficient_count(self) -> int:
        """The number of elements of theta before the scalars."""
        return self.family.predictor_count * len(self.names)

    @property
    def size(self) -> int:
        """The length of theta."""
        return self.coefficient_count + self.family.scalar_count + self.family.switch_count

    def get_intercept_column(self, part: int = 0) -> int | None:
        """The column of a part's intercept, if it has one."""
        return self.names.index("Intercept") if self.design.formula.parts[part].intercept else None

    def get_slope_columns(self, part: int = 0) -> list[int]:
        """The other columns of a part."""
        intercept = self.get_intercept_column(part)
        return [column for column in self.parts[part] if column != intercept]

    def build_matrix(self, cohort: Cohort) -> np.ndarray:
        """The standardised design of a conformed cohort, by column and row."""
        return self.design.build_matrix(cohort, (self.centre, self.scale))

    def fill_columns(self, x: np.ndarray, cohort: Cohort, columns: Iterable[int]) -> None:
        """Write some standardised columns into `x`."""
        self.design.fill_columns(x, cohort, columns, (self.centre, self.scale))

    def compute_offsets(self, cohort: Cohort) -> np.ndarray:
        """The `offsets` that the family takes, with the rows on the last axis."""
        offsets = self.design.compute_offsets(cohort)
        return offsets if self.outcome.scale == 1 else offsets / self.outcome.scale

    def list_offset_terms(self) -> list[list[tuple[Node, float]]]:
        """Each row of `compute_offsets`, up to a constant, as expressions with their divisors."""
        parts = self.design.formula.parts
        return [[(offset.node, self.outcome.scale) for offset in part.offsets] for part in parts]

    def evaluate(
        self,
        name: pointwise.QuantityName,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        given: np.ndarray | None = None,
        *,
        derivatives: bool = False,
    ) -> np.ndarray:
        """A quantity of the family as in `pointwise.evaluate`, or its limit under `divergence`."""
        evaluate = pointwise.evaluate if self.divergence is None else self.divergence.evaluate
        return evaluate(self.family, name, thetas, x, offsets, given, derivatives=derivatives)
