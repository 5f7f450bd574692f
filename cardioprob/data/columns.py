"""One column of a cohort, as numbers or as categories."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cardioprob.data.limits import MAX_LEVELS
from cardioprob.data.spellings import compute_spelling_key, is_case_sensitive
from cardioprob.errors import DataError

type Locator = Callable[[int | np.integer, str], str]
"""From a row's position and a column's name to words such as `row 104` or `cell C7 of a.xlsx`."""

MAX_EXACT_INTEGER = 2**53

type Level = str | float | bool
type RowSelection = slice | np.ndarray


@dataclass(frozen=True, eq=False)
class Categories:
    """Each row's position in `levels`, or -1 where it is missing.

    `is_inferred` marks levels that were found in text, and that nobody declared as categories.
    """

    codes: np.ndarray
    levels: tuple
    ordered: bool = False
    is_inferred: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: RowSelection) -> "Categories":
        return Categories(self.codes[rows], self.levels, self.ordered, self.is_inferred)

    def copy(self) -> "Categories":
        """The same values with codes of their own."""
        return replace(self, codes=self.codes.copy())

    def present(self) -> tuple:
        """The levels that some row has."""
        counts = np.bincount(self.codes, minlength=len(self.levels))
        return tuple(self.levels[code] for code in np.flatnonzero(counts))

    def values(self) -> np.ndarray:
        """Each row's level."""
        return np.array(self.levels, dtype=object)[self.codes]


class Code(str):
    """The name of a column of categories, so that a file's codes are not taken for numbers."""


class Measurement(str):
    """The name of a column that enters arithmetic, so that it must hold numbers."""


Column = np.ndarray | Categories


def plain(value: object) -> Level:
    """A level or a label as a value that prints well and that JSON keeps."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float) else str(value)


def sort_levels(codes: np.ndarray, levels: list[str]) -> Categories:
    """Text as categories in alphabetical order, whatever the letter case."""
    if len(levels) > 4 * MAX_LEVELS:  # identifiers, whose order nothing reads
        return Categories(codes, tuple(levels), is_inferred=True)
    order = sorted(range(len(levels)), key=lambda code: (levels[code].casefold(), levels[code]))
    ranks = np.full(len(levels) + 1, -1)
    ranks[order] = np.arange(len(order))
    return Categories(ranks[codes], tuple(levels[code] for code in order), is_inferred=True)


def as_categories(column: Column) -> Categories:
    """Numbers as categories, in increasing order."""
    if isinstance(column, Categories):
        return column
    codes, levels = pd.factorize(column, sort=True)
    return Categories(codes, tuple(map(plain, levels.tolist())))


def _compute_level_key(level: object) -> str:
    """What a level has in common with itself in another spelling, precision or type of date."""
    if isinstance(level, float) and abs(level) < 1e30 and float(np.float32(level)) == level:
        level = np.float32(level)  # whose text is the shortest decimal
    return compute_spelling_key(str(level).removesuffix(" 00:00:00"))


def recode(column: Categories, levels: tuple, name: str, locate: Locator) -> Categories:
    """The same values as positions in `levels`. Another spelling of exactly one level is it."""
    if column.levels == levels:
        return column
    positions = {level: code for code, level in enumerate(levels)}
    keys = list(map(_compute_level_key, levels))

    def find_code(level: object) -> int:
        if level in positions:
            return positions[level]
        key = _compute_level_key(level)
        if set(keys) in ({"y", "n"}, {"yes", "no"}) and key in ("y", "n", "yes", "no"):
            return [one[0] for one in keys].index(key[0])
        is_match = keys.count(key) == 1 and not is_case_sensitive(key, keys)
        return keys.index(key) if is_match else -1

    codes = np.array([find_code(level) for level in column.levels], dtype=int)[column.codes]
    if codes.min(initial=0) < 0:
        row = codes.argmin()
        raise DataError(
            f"Column {name!r} has the level {column.levels[column.codes[row]]!r} in "
            f"{locate(row, name)}, which the model does not know. "
            f"Its levels are {', '.join(map(repr, levels))}."
        )
    return Categories(codes, levels)


def as_numbers(column: Column, name: str, locate: Locator, remedy: str = "") -> np.ndarray:
    """A column where numbers are needed. Levels such as 01 are converted, and words refused."""
    if not isinstance(column, Categories):
        return column
    numbers = pd.to_numeric(pd.Series(column.levels, dtype=object), errors="coerce")
    values = np.append(numbers.to_numpy(float), np.nan)[column.codes]
    if (is_word := ~np.isfinite(values) & (column.codes >= 0)).any():
        row = is_word.argmax()
        raise DataError(
            f"Column {name!r} has {column.levels[column.codes[row]]!r} in {locate(row, name)}, "
            f"which is not a number. {remedy or 'Correct that cell, or empty it if it is missing.'}"
        )
    return values
