"""Text that stands for a missing value, and the user's `missing=` option."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data.cell_error import CellError
from cardioprob.data.table import MissingValues
from cardioprob.errors import DataError

type MissingOption = str | float | Iterable[str | float] | Mapping[str, Iterable[str | float]]

MISSING_OPTION_HINT = (
    " missing= is an option of fit, sample and read_table, whose frame any other call accepts."
)
NULL_MARKERS = frozenset({"", r"\n", "(null)", "#n/a", "<na>"})
"""In lower case. No scale has such a level, so they are missing in every source."""
DASHES = frozenset({"-", "--", "---", "–", "—"})
# "None" is left out: it is a real level of severity scales.
TEXT_MARKERS = DASHES | {"na", "n/a", "n.a.", "nan", "null", "?", "."}
"""In lower case. They are missing among numbers, and may be levels among words."""
MAX_GRADES = 5
"""Beside no more positive integers than this, a dash may be the lowest grade."""
_POSSIBLE_LEVELS = DASHES | {"na", "null"}  # none or negative, noradrenaline, a null genotype
_CLOSED_SCALES = {
    "yes",
    "no",
    "y",
    "n",
    "true",
    "false",
    "male",
    "female",
    "m",
    "f",
    "alive",
    "dead",
}
_SIGNED_GRADE = r"(?i)[0-9]?\++|\+[0-9]|\+/?-|±|pos\.?|positive"
_ABBREVIATION = r"(?![IVX]+$)[A-Z]{2,4}"
_LEVEL_MIN_SHARE, _LEVEL_MIN_COUNT, _MAX_SCALE_LEVELS = 0.15, 5, 20


class StatedMissing(NamedTuple):
    """What `missing=` says of one column. With `is_settled`, no other value is in doubt."""

    column: str
    values: tuple[str, ...] = ()
    is_settled: bool = False
    is_given: bool = False

    @property
    def numbers(self) -> list[float]:
        """Those of `values` that are numbers."""
        texts = [value.replace(",", ".") for value in self.values]
        return [float(text) for text in texts if re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", text)]

    def format_option(self, *values: str | float) -> str:
        """The option that declares `values` missing, in a form that can join the one given."""
        return f"missing={ {self.column: list(values)} if self.is_given else list(values) }"


def parse_missing_option(missing: MissingOption | MissingValues) -> MissingValues:
    """Validate `missing=` and convert its values to lower-case text."""
    if isinstance(missing, MissingValues):
        return missing
    if isinstance(missing, Mapping):
        by_column = {str(name): parse_missing_values(values) for name, values in missing.items()}
        return MissingValues(by_column=by_column)
    shared = parse_missing_values(missing)
    return MissingValues(shared, settles_all_columns=not shared)


def parse_missing_values(values: object) -> tuple[str, ...]:
    """Convert one value, or a list of numbers and text, to lower-case text."""
    listed = [values] if isinstance(values, str) or not isinstance(values, Iterable) else [*values]
    if not all(isinstance(one, str | Real) and not isinstance(one, bool) for one in listed):
        raise DataError(
            "missing must be a list of numbers and text, or a dict of such lists by column; got "
            f"{values!r}."
        )
    return tuple(
        one.strip().lower() if isinstance(one, str) else str(one).removesuffix(".0")
        for one in listed
    )


def find_negative_grades(text: pd.Series) -> np.ndarray:
    """Mark a dash beside grades such as `1+` or `positive`, where it is a negative test."""
    is_dash = text.isin(DASHES).to_numpy()
    return is_dash & (is_dash.any() and text.str.fullmatch(_SIGNED_GRADE).any())


def is_closed_scale(levels: pd.Series) -> bool:
    """Whether these are levels such as yes and no, which leave no meaning for a marker."""
    keys = set(levels.str.lower())
    return len(keys) > 1 and keys <= _CLOSED_SCALES


def refuse_possible_levels(
    markers: pd.Series, levels: pd.Series, counts: np.ndarray, stated: StatedMissing
) -> None:
    """Refuse a marker that resembles the column's `levels`, or is as frequent as a level.

    The index of both Series is the position in `counts`.
    """
    if len(levels) > _MAX_SCALE_LEVELS:  # identifiers, dates or free text
        return
    has_abbreviations = any(re.fullmatch(_ABBREVIATION, level) for level in levels)
    for position, marker in zip(markers.index, markers, strict=True):
        is_frequent = counts[position] >= max(_LEVEL_MIN_COUNT, _LEVEL_MIN_SHARE * counts.sum())
        is_similar = marker == "NA" and has_abbreviations
        if marker.lower() in _POSSIBLE_LEVELS and (is_frequent or is_similar or len(levels) == 1):
            raise CellError(
                position,
                f"could be a level or a missing value. Give {stated.format_option(marker)} if it "
                f"is missing, or {stated.format_option()} to keep it as a level",
            )
