"""The columns that a model needs, on the rows where none of them is missing."""

import os
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pandas as pd

from cardioprob.data.cleaning.columns import clean_column
from cardioprob.data.cleaning.markers import MissingOption
from cardioprob.data.cleaning.rules import ColumnUse, get_labels
from cardioprob.data.cleaning.summaries.detection import refuse_summary_rows
from cardioprob.data.columns import (
    Code,
    Column,
    Measurement,
    RowSelection,
    as_categories,
    as_numbers,
)
from cardioprob.data.files.loading import ReadingOptions, load_table
from cardioprob.data.labels import Labels
from cardioprob.data.limits import MAX_REPEATED
from cardioprob.data.table import Origin, Table, describe_row
from cardioprob.errors import DataError
from cardioprob.inference import devices


class ArrowFrame(Protocol):
    """A Polars frame, an Arrow table or the like."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


type Data = (
    pd.DataFrame
    | pd.Series
    | ArrowFrame
    | Mapping[str, object]
    | str
    | os.PathLike
    | Table
    | Cohort
)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Checked columns by name. A row of weight w stands for w patients.

    `source` is the index of the table that was read and `kept` marks the rows taken from it.
    `series` keeps pandas aware that the arrays are shared, so that it copies before a write.
    `origin` and `positions` lead back to a file's cells, and `labels` are that file's.
    A numeric column lies within its `bounds`, where those are known.
    `borrowed` names the columns whose memory the caller can still write to in spite of that.
    """

    columns: dict[str, Column]
    index: pd.Index
    weights: np.ndarray | None = None
    clusters: np.ndarray | None = None
    source: pd.Index | None = None
    kept: np.ndarray | None = None
    incomplete: np.ndarray | None = None
    missing: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    origin: Origin | None = None
    positions: dict[str, int] = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)
    stated_missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    series: dict[str, pd.Series] = field(default_factory=dict)
    borrowed: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.index)

    @property
    def patient_count(self) -> int:
        """The number of patients, counting weights."""
        return len(self) if self.weights is None else int(self.weights.sum())

    @property
    def counts(self) -> np.ndarray:
        """Each row's weight."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def dropped(self) -> pd.Index:
        """Labels of the rows left out for missing values."""
        if self.incomplete is None or self.source is None:
            return self.index[:0]
        return self.source[self.incomplete]

    def take(self, rows: RowSelection) -> "Cohort":
        """Some of the rows, by slice, mask or position."""
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        weights, clusters = (None if a is None else a[rows] for a in (self.weights, self.clusters))
        columns = {name: column[rows] for name, column in self.columns.items()}
        views = frozenset(columns if isinstance(rows, slice) else ())
        return Cohort(
            columns,
            self.index[rows],
            weights,
            clusters,
            origin=self.origin,
            positions=self.positions,
            labels=self.labels,
            borrowed=views,
        )

    def locate(self, row: int | np.integer, name: str = "") -> str:
        """Name a row, or its cell of column `name`, as the user would look for it."""
        if self.origin is None:
            return describe_row(self.index, row)
        location = self.origin.locate(self.index[row], self.positions.get(name))
        return f"{location} of {self.origin.name}"

    def copy_borrowed(self) -> "Cohort":
        """The same rows in memory that the caller cannot change, for a result to retain."""
        is_large = len(self) * len(self.borrowed) > 2**21
        copies = devices.map_threads(
            lambda name: (name, self.columns[name].copy()), self.borrowed, worthwhile=is_large
        )
        index = self.index.copy(deep=True)
        source = index if self.source is self.index else deepcopy(self.source)
        return replace(
            self,
            columns=self.columns | dict(copies),
            index=index,
            source=source,
            clusters=None if self.clusters is None else self.clusters.copy(),
            series={name: one for name, one in self.series.items() if name not in self.borrowed},
            borrowed=frozenset(),
        )

    def reweighted(self, weights: np.ndarray) -> "Cohort":
        """A resample, which has no rows of weight 0."""
        return replace(self, weights=weights).take(weights > 0)

    def changed(self, name: str, column: Column) -> "Cohort":
        """The same patients with one column replaced."""
        return replace(self, columns=self.columns | {name: column}, bounds={})

    def repeated(self, values: np.ndarray) -> np.ndarray:
        """Values once for each patient."""
        if self.weights is None:
            return values
        if self.patient_count > MAX_REPEATED:
            raise DataError(
                f"The weights add up to {self.patient_count:,} patients. Knots, scaling, folds and "
                f"permutations are limited to {MAX_REPEATED:,}."
            )
        return np.repeat(values, self.weights.astype(int))

    def expanded(self) -> "Cohort":
        """One row for each patient."""
        if self.weights is None:
            return self
        return replace(self.take(self.repeated(np.arange(len(self)))), weights=None)

    def restore(self, values: np.ndarray) -> tuple[np.ndarray, pd.Index]:
        """Results by row put back on the table that was read, with NaN in the rows left out."""
        if self.kept is None or self.source is None:
            return values, self.index
        whole = np.full((len(self.source), *values.shape[1:]), np.nan)
        whole[self.kept] = values
        return whole, self.source


def read_cohort(
    data: Data,
    names: Collection[str],
    *,
    weights: str | None = None,
    cluster: str | None = None,
    missing: MissingOption | None = None,
    known_uses: Mapping[str, ColumnUse] | None = None,
    are_profiles: bool = False,
) -> Cohort:
    """Read and check the named columns, and leave out the rows where any is missing.

    A name may be a `Code` or a `Measurement`, and `known_uses` has what a fitted model knows of
    it. With `are_profiles`, a row of a frame may be made of other rows' means or the like.
    """
    if isinstance(data, Cohort):
        return data
    for option, name in (("weights", weights), ("cluster", cluster)):
        if name is not None and not isinstance(name, str):
            raise DataError(f"`{option}` must be the name of a column, not {type(name).__name__}.")
    marked = [
        *names,
        *map(Measurement, filter(None, [weights])),
        *map(Code, filter(None, [cluster])),
    ]
    uses = _list_uses(marked, private=set(marked) - set(names))
    uses |= {name: use for name, use in (known_uses or {}).items() if name in uses}
    table = load_table(data, marked, ReadingOptions(missing=missing))
    positions = table.require_columns(uses)
    if table.origin or not are_profiles:
        # Predictors rule out most rows sooner than a binary outcome does.
        refuse_summary_rows(table, list(positions.values())[::-1])
    cleaned = {name: clean_column(table, positions[name], name, use) for name, use in uses.items()}
    cohort = Cohort(
        {name: column.values for name, column in cleaned.items()},
        table.frame.index,
        origin=table.origin,
        positions=positions,
        labels={name: one for name in uses if (one := get_labels(table, positions[name]))},
    )
    gaps = {name: one.is_missing for name, one in cleaned.items() if one.is_missing is not None}
    incomplete = np.logical_or.reduce(list(gaps.values())) if gaps else None
    kept = None if incomplete is None else ~incomplete
    if weights:
        cohort = replace(cohort, weights=_frequencies(cohort, weights))
        if (absent := cohort.counts == 0).any():
            kept = ~absent if kept is None else kept & ~absent
    cohort = cohort if kept is None else cohort.take(kept)
    protected = _find_protected_columns(table.frame, cohort.columns)
    return replace(
        cohort,
        clusters=as_categories(cohort.columns[cluster]).codes if cluster else None,
        source=table.frame.index,
        kept=kept,
        incomplete=incomplete,
        missing={name: int(mask.sum()) for name, mask in gaps.items()},
        notes=(*table.notes, *(note for column in cleaned.values() for note in column.notes)),
        stated_missing={
            name: column.stated_missing
            for name, column in cleaned.items()
            if column.stated_missing and not uses[name].is_private
        },
        bounds={name: column.extremes for name, column in cleaned.items() if column.extremes},
        series={name: table.get_series(position) for name, position in positions.items()},
        borrowed=frozenset(uses) - protected if kept is None else frozenset(),
    )


def _list_uses(names: list[str], private: Collection[str]) -> dict[str, ColumnUse]:
    """Each column once. One that is both a `Code` and a `Measurement` is read as codes."""
    codes = {name for name in names if isinstance(name, Code)}
    numbers = {name for name in names if isinstance(name, Measurement)} - codes
    return {str(name): ColumnUse(name in codes, name in numbers, name in private) for name in names}


def _find_protected_columns(frame: pd.DataFrame, columns: dict[str, Column]) -> set[str]:
    """The columns in memory that pandas allocated, so that its copy-on-write guards every write.

    A caller's array enters a frame transposed or reshaped, so its block is always a view. A block
    that owns its memory is therefore pandas' own. No public API tells the two apart.
    """
    arrays = (block.values for block in frame._mgr.blocks)  # type: ignore[operator]
    owners = {id(array) for array in arrays if isinstance(array, np.ndarray) and array.base is None}
    return {
        name
        for name, column in columns.items()
        if isinstance(column, np.ndarray) and id(column.base) in owners
    }


def require_patients(cohort: Cohort) -> None:
    """Refuse a cohort with no rows, and say where they went."""
    if not len(cohort):
        gaps = ", ".join(f"{name!r} is missing in {n}" for name, n in cohort.missing.items())
        raise DataError(f"No complete rows are left: {gaps}." if gaps else "The data have no rows.")


def _frequencies(cohort: Cohort, name: str) -> np.ndarray:
    weights = as_numbers(cohort.columns[name], name, cohort.locate).astype(float)
    if (wrong := (weights < 0) | (weights % 1 > 0)).any():
        at = wrong.argmax()
        raise DataError(
            f"The weight {name!r} is {weights[at]:g} in {cohort.locate(at, name)}. Weights "
            "count patients, so they must be whole numbers from 0. Sampling weights are not "
            "supported."
        )
    return weights
