"""A table before its columns are interpreted, with what its source says about it."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from cardioprob.data.labels import Labels
from cardioprob.errors import DataError

_MAX_LISTED_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class Origin:
    """The file that a table came from, and the file's own number for each row, from 1."""

    name: str
    unit: Literal["line", "cell", "record"]
    row_numbers: np.ndarray

    def locate(self, row: int, column: int | None = None) -> str:
        """Such as `line 7` or `cell C7`, for a row and a column counted from 0."""
        if self.unit == "cell" and column is not None:
            return f"cell {format_column_letters(column)}{self.row_numbers[row]}"
        return f"{'row' if self.unit == 'cell' else self.unit} {self.row_numbers[row]}"


@dataclass(frozen=True)
class Conventions:
    """The decimal marks and the missing-value markers that a table uses among its numbers.

    With `has_own_null`, a text file marks a missing value as R does, so a quoted NA is a level.
    """

    decimal_marks: frozenset[str] = frozenset()
    markers: frozenset[str] = frozenset()
    has_own_null: bool = False


@dataclass(frozen=True)
class MissingValues:
    """The `missing=` option, with its values as lower-case text.

    `shared` applies to every column. A column in `by_column` must exist, and its other values are
    not checked for missing-value codes. `settles_all_columns` disables that check in every column.
    """

    shared: tuple[str, ...] = ()
    by_column: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    settles_all_columns: bool = False


@dataclass(frozen=True)
class History:
    """What `read_table` knew of its frame's columns, and a model fitted on the frame needs.

    `unreadable` has the offending value and the message of each column that was kept as raw text.
    `missing` has the values that the user declared missing. `settled` lists the columns with no
    other value in doubt, and `categories` those
    that the user asked for as codes. `warnings` are for the user only, and enter no result.
    """

    header: list[str] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)
    unreadable: dict[str, list[str]] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    settled: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Table:
    """Raw columns under their header. Names may repeat, and need not be text.

    Attributes
    ----------
    origin
        None for a table in memory, whose rows are named by their index labels.
    is_typed
        Whether the source has column types and a null of its own. Text files and sheets do not.
    conventions
        Given by a reader that has already parsed some numbers, and so hidden their spelling.
    missing, decimal
        The user's options.
    notes, labels
        Sentences on the whole table, and labels by column name.
    history
        What `read_table` found earlier, if it returned this frame.
    """

    frame: pd.DataFrame
    origin: Origin | None = None
    is_typed: bool = True
    conventions: Conventions | None = None
    missing: MissingValues | None = None
    decimal: str | None = None
    notes: tuple[str, ...] = ()
    labels: Mapping[str, Labels] = field(default_factory=dict)
    history: History = field(default_factory=History)
    _series: dict[int, pd.Series] = field(default_factory=dict, init=False)

    @cached_property
    def _column_labels(self) -> list:
        columns = self.frame.columns
        return list_values(columns.array) if columns.nlevels == 1 else columns.tolist()

    @cached_property
    def names(self) -> list[str]:
        """Each column's name as text."""
        return list(map(str, self._column_labels))

    def get_series(self, position: int) -> pd.Series:
        """One raw column."""
        if position not in self._series:
            if self.frame.columns.is_unique and self.frame.columns.nlevels == 1:
                self._series[position] = self.frame[self._column_labels[position]]
            else:  # twice as slow
                self._series[position] = self.frame.iloc[:, position]
        return self._series[position]

    def locate(self, row: int, column: int | None = None) -> str:
        """Name a row as its user would look for it."""
        if self.origin is None:
            return describe_row(self.frame.index, row)
        return f"{self.origin.name}, {self.origin.locate(row, column)}"

    def find_columns(self, names: Collection[str]) -> dict[str, int]:
        """The position of each of `names` that the table has. An exact match wins."""
        exact = _group_positions(enumerate(self.names))
        loose = {}
        if not all(name in exact for name in names):
            unclaimed = (pair for pair in enumerate(self.names) if pair[1] not in names)
            loose = _group_positions((index, compute_name_key(name)) for index, name in unclaimed)
        positions = {}
        for name in names:
            found = exact.get(name) or loose.get(compute_name_key(name), [])
            if len(found) > 1:
                both = " and ".join(f"{j + 1} ({quote(self.names[j])})" for j in found[:2])
                raise DataError(
                    f"The data have more than one column {name!r}: the name fits both columns "
                    f"{both}. Rename or drop one."
                )
            if found:
                positions[name] = found[0]
        return positions

    def require_columns(self, names: Collection[str]) -> dict[str, int]:
        """As `find_columns`, but an absent name is an error that suggests the nearest."""
        positions = self.find_columns(names)
        if len(positions) == len(names):
            return positions
        name = next(name for name in names if name not in positions)
        header = filter(None, (*self.history.header, *self.names))
        by_key = {compute_name_key(column): column for column in header}
        close = [by_key[key] for key in difflib.get_close_matches(compute_name_key(name), by_key)]
        listed = ", ".join(map(quote, close or list(by_key.values())[:_MAX_LISTED_COLUMNS]))
        hint = f"Did you mean {listed}?" if close else f"The columns are {listed}."
        raise DataError(" ".join([f"The data have no column {name!r}.", hint, *self.notes]))


def list_values(array: ExtensionArray, start: int = 0) -> list:
    """The values from `start` on. pandas takes five times as long to list a few Arrow strings."""
    if isinstance(array, pd.arrays.ArrowStringArray):
        return array.__arrow_array__()[start:].to_pylist()
    return array[start:].tolist()


def _group_positions(pairs: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for position, name in pairs:
        groups.setdefault(name, []).append(position)
    return groups


def normalise_name(name: str) -> str:
    """A column's name without stray spaces or line breaks."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def compute_name_key(name: str) -> str:
    """What spellings of one name share, whatever their letter case, spaces and underscores."""
    return normalise_name(name.replace("_", " ")).casefold()


def describe_row(index: pd.Index, position: int | np.integer) -> str:
    """Such as `row 104`, by index label."""
    (label,) = index[position : position + 1].tolist()
    return f"row {label if isinstance(label, int | float | tuple) else repr(str(label))}"


def format_column_letters(position: int) -> str:
    """A spreadsheet's letters for a column counted from 0."""
    prefix, last = divmod(position, 26)
    return (format_column_letters(prefix - 1) if prefix else "") + chr(ord("A") + last)


def quote(text: str) -> str:
    """A cell or a name for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_name(name: str) -> str:
    """A column's name as a formula spells it."""
    return name if name.isidentifier() else f"`{name}`"
