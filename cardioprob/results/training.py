"""The summaries of the training data that a result keeps."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.labels import NO_LABELS, Labels
from cardioprob.design.matrix import describe_spelling_variants
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.results.labelling import describe_labels, select_labels


class Variable(NamedTuple):
    """A numeric covariate in the training data."""

    lowest: float
    highest: float
    mean: float
    sd: float
    binary: bool

    def mark_outside(self, values: np.ndarray) -> np.ndarray:
        """Whether each value lies outside the training range."""
        return (values < self.lowest) | (values > self.highest)


@dataclass(frozen=True, eq=False)
class Training:
    """Counts and summaries, and the rows themselves unless the result was loaded from a file.

    Without `restores_decimals`, the fit took a float32 as it is stored, and so must predictions.
    """

    n: int
    missing: dict[str, int]
    notes: tuple[str, ...]
    events: int | None
    covariates: tuple[str, ...] = ()
    cohort: Cohort | None = None
    weights_column: str | None = None
    labels: dict[str, Labels] = field(default_factory=dict)
    stated_missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    restores_decimals: bool = True
    saved_dropped_count: int = 0
    saved_variables: dict[str, Variable] = field(default_factory=dict)
    saved_tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def from_problem(cls, problem: Problem, weights_column: str | None = None) -> Self:
        """From a problem, whose design matrix is not kept."""
        cohort, design = problem.cohort, problem.spec.design
        event_count = None
        if problem.spec.outcome.has_event:
            event_count = round(problem.compute_mean(problem.outcome) * problem.patient_count)
        numeric_names = tuple(name for name in design.formula.inputs if name not in design.levels)
        labels = select_labels(cohort, design)
        notes = (
            *cohort.notes,
            *describe_spelling_variants(design),
            *describe_labels(labels, design),
        )
        return cls(
            problem.patient_count,
            cohort.missing,
            notes,
            event_count,
            numeric_names,
            cohort.copy_borrowed(),
            weights_column,
            labels,
            cohort.stated_missing,
        )

    @cached_property
    def dropped(self) -> pd.Index:
        """Labels of the rows left out. A saved result keeps their number, and NaN for each."""
        if self.cohort is None:
            return pd.Index(np.broadcast_to(np.nan, self.saved_dropped_count), copy=False)
        return self.cohort.dropped

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The numeric inputs."""
        if self.cohort is None:
            return self.saved_variables
        return {
            name: _summarise_values(
                np.asarray(self.cohort.columns[name], float), self.cohort.weights
            )
            for name in self.covariates
        }

    def require_cohort(self, purpose: str) -> Cohort:
        """The training rows, or a `DataError` that names `purpose` if they were not saved."""
        if self.cohort is None:
            raise DataError(
                f"A saved result holds no patients. For {purpose}, pass data or fit again."
            )
        return self.cohort

    def get_range(self, name: str) -> tuple[float, float]:
        """The lowest and highest value of a numeric input."""
        if name not in self.variables:
            raise DataError(
                f"{name!r} is not among the model's numeric covariates: {list(self.variables)}."
            )
        return self.variables[name].lowest, self.variables[name].highest

    def describe_patients(self, spec: DesignSpec) -> str:
        """The number of patients used and left out, and which value is the event."""
        line = f"{self.n:,} patients"
        if self.events is not None:
            name, code = spec.design.formula.outcome.text, spec.outcome.levels[1]
            label = self.labels.get(name, NO_LABELS).values.get(code)
            event = f"{name} = {code}, {label}" if label else f"{name} = {code}"
            line += f", {self.events:,} with the event ({event})"
        if dropped_count := len(self.dropped):
            noun = "row" if dropped_count == 1 else "rows"
            counts = ", ".join(f"{name} {count:,}" for name, count in self.missing.items())
            line += f"; {dropped_count:,} {noun} left out for missing values ({counts})"
        return line


def _summarise_values(values: np.ndarray, weights: np.ndarray | None) -> Variable:
    lowest, highest = float(values.min()), float(values.max())
    mean = float(np.average(values, weights=weights))
    sd = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
    is_binary = (lowest, highest) == (0, 1) and bool(np.all((values == 0) | (values == 1)))
    return Variable(lowest, highest, mean, sd, is_binary)
