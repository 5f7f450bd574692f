"""What a column's type means: from a raw Series to numbers or categories."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cardioprob.data.cell_error import CellError
from cardioprob.data.cleaning.markers import MISSING_OPTION_HINT
from cardioprob.data.cleaning.rules import ColumnRules, ColumnUse, build_rules
from cardioprob.data.cleaning.sentinels import refuse_sentinels
from cardioprob.data.cleaning.text import format_cell, interpret_text
from cardioprob.data.columns import MAX_EXACT_INTEGER, Categories, Column, plain
from cardioprob.data.frames import convert_arrow_column
from cardioprob.data.table import Table, quote
from cardioprob.errors import DataError

_SAMPLE_ROWS = 1000


class CleanColumn(NamedTuple):
    """A column's values, a mask of the missing ones if there are any, and notes for the user.

    `extremes` are the lowest and the highest of its numbers, and `stated_missing` the values that
    the user has declared missing.
    """

    values: Column
    is_missing: np.ndarray | None
    notes: list[str]
    extremes: tuple[float, float] | None
    stated_missing: tuple[str, ...]


class ColumnError(DataError):
    """A `CellError` with its location. `value` is the cell's text."""

    def __init__(self, message: str, value: str = "") -> None:
        super().__init__(message)
        self.value = value


def clean_column(
    table: Table, position: int, name: str, use: ColumnUse, *, check_sentinels: bool = True
) -> CleanColumn:
    """The column of `table` at `position`, which messages call `name`."""
    series, rules = table.get_series(position), build_rules(table, position, use)
    if not (rules.missing.is_given or rules.use.is_category):
        _refuse_uncorrected(series, table.history.unreadable.get(table.names[position]))
    try:
        values, remarks = _interpret_series(series, rules)
        if isinstance(values, Categories):
            is_missing = values.codes < 0 if values.codes.min(initial=0) < 0 else None
            extremes = None
        else:
            values, is_missing, extremes = _check_numbers(values, rules, check_sentinels)
    except CellError as error:
        raise _locate_error(error, table, position, name) from None
    notes = [f"In column {quote(name)}, {remark}." for remark in remarks]
    if not use.is_private:
        notes = list(dict.fromkeys(table.history.notes.get(table.names[position], []) + notes))
    return CleanColumn(values, is_missing, notes, extremes, rules.missing.values)


def _refuse_uncorrected(series: pd.Series, fault: list[str] | None) -> None:
    """Repeat the error of a column that `read_table` kept as raw text, if its cell is still bad."""
    if fault and series.dtype.kind == "O" and (series == fault[0]).any():
        raise ColumnError(fault[1], fault[0])


def _locate_error(error: CellError, table: Table, position: int, name: str) -> ColumnError:
    cell = table.get_series(position).iloc[error.position]
    value, location = format_cell(cell).strip(), table.locate(error.position, position)
    if table.origin is None:
        shown = quote(value) if isinstance(cell, str) else value
        message = f"Column {quote(name)} has {shown} in {location}, which {error.reason}."
    else:
        message = f"{location}, column {quote(name)}: {quote(value)} {error.reason}."
    return ColumnError(message + MISSING_OPTION_HINT * ("missing=" in error.reason), value)


def _interpret_series(series: pd.Series, rules: ColumnRules) -> tuple[Column, list[str]]:
    if isinstance(series.dtype, pd.ArrowDtype):
        series = convert_arrow_column(pa.chunked_array(pa.array(series)))
    elif isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if not rules.use.is_number:
            return _read_declared_categories(series, rules), []
        series, dtype = series.astype(object), np.dtype(object)
    if dtype.kind in "mc":
        kind = "a duration" if dtype.kind == "m" else "a complex number"
        raise CellError(series.notna().argmax(), f"is {kind}. Turn it into numbers, such as days")
    if dtype.kind not in "fiub":
        return interpret_text(series, rules)
    if isinstance(dtype, np.dtype):
        return series.values, []  # type: ignore[return-value]  # `to_numpy` is slower
    if dtype.kind in "iu" and (series.abs() >= MAX_EXACT_INTEGER).any():
        return interpret_text(series.astype(object), rules)
    is_single = dtype.kind == "f" and dtype.itemsize == 4  # type: ignore[attr-defined]
    return series.to_numpy(np.float32 if is_single else float, na_value=np.nan), []


def _read_declared_categories(series: pd.Series, rules: ColumnRules) -> Categories:
    array: pd.Categorical = series.array  # type: ignore[assignment]
    levels, codes = tuple(map(plain, array.categories.tolist())), array.codes
    if rules.missing.values:
        is_stated = [str(level).strip().lower() in rules.missing.values for level in levels]
        codes = np.where(np.array([*is_stated, True])[codes], -1, codes)
    return Categories(codes, levels, bool(array.ordered))


def _check_numbers(
    values: np.ndarray, rules: ColumnRules, check_sentinels: bool
) -> tuple[np.ndarray, np.ndarray | None, tuple[float, float] | None]:
    """The numbers without those stated to be missing, a mask of the missing, and the extremes."""
    if values.dtype.kind == "b" or not len(values):
        return values, None, None
    is_short = values.dtype.kind == "f" and values.dtype.itemsize < 8
    if rules.missing.values:
        with np.errstate(over="ignore"):
            stated = np.array(rules.missing.numbers, values.dtype if is_short else float)
        if (is_stated := np.isin(values, stated)).any():
            values = np.where(is_stated, np.nan, values)
    if is_short and rules.use.restores_decimals:
        values = restore_decimals(values)
    lowest, highest = float(np.minimum.reduce(values)), float(np.maximum.reduce(values))
    is_missing = None
    if lowest != lowest:
        is_missing = np.isnan(values)
        lowest, highest = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.inf in (-lowest, highest):
        raise CellError(
            np.isinf(values).argmax(),
            "is not a number, or is too large. Correct the value, or make it missing to leave "
            "the row out",
        )
    use = rules.use
    if use.is_category and values.dtype.kind == "f" and max(-lowest, highest) > MAX_EXACT_INTEGER:
        raise CellError(
            np.nanargmax(np.abs(values)),
            "has more digits than a float keeps, so different codes may have become equal. Store "
            "the column as integers or text",
        )
    if check_sentinels and not (use.is_category or use.is_private or rules.missing.is_settled):
        refuse_sentinels(values, (lowest, highest), rules.labels, rules.missing, use.known_range)
    return values, is_missing, (lowest, highest)


def restore_decimals(values: np.ndarray) -> np.ndarray:
    """Short floats as the decimals that were typed, so that a float32 1.2 is not above 1.2."""
    digits, sample = np.finfo(values.dtype).precision, values[:: len(values) // _SAMPLE_ROWS + 1]
    # Most values of a long column that was computed, and not typed, have no short decimal.
    if len(sample) < len(values) / 10 and _round_significant(sample, digits)[1].mean() < 0.2:
        return values
    restored, is_same = _round_significant(values, digits)
    longer, is_longer_same = _round_significant(values[~is_same], digits + 1)
    restored[~is_same] = np.where(is_longer_same, longer, values[~is_same])
    return restored


def _round_significant(values: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray]:
    """Values at so many significant digits, and whether that is how each is stored."""
    with np.errstate(all="ignore"):
        magnitude = np.floor(np.log10(np.abs(values, dtype=float)))
        decimals = np.nan_to_num(digits - 1 - magnitude).clip(0, 22)
        scale = (10.0 ** np.arange(23))[decimals.astype(int)]
        rounded = np.rint(values * scale) / scale
    return rounded, (rounded.astype(values.dtype) == values) | np.isnan(values)
