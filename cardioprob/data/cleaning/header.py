"""Where the table lies in a sheet or a text file: its header, and the rows below it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from cardioprob.data.cleaning.markers import NULL_MARKERS, TEXT_MARKERS
from cardioprob.data.cleaning.numerals import NUMERAL
from cardioprob.data.cleaning.text import format_cell
from cardioprob.data.table import (
    Origin,
    Table,
    compute_name_key,
    format_column_letters,
    normalise_name,
)
from cardioprob.errors import DataError

type CellKind = Literal["empty", "missing", "number", "word"]
type Rows = Sequence[Sequence[str]]

HEADER_SEARCH_ROWS = 200
_NUMERAL = re.compile(NUMERAL)


def classify_cell(cell: str) -> CellKind:
    """What a cell of text looks like."""
    cell = cell.strip()
    if not cell:
        return "empty"
    # "Na" heads a column of sodium.
    if cell != "Na" and (cell.lower() in TEXT_MARKERS or cell.lower() in NULL_MARKERS):
        return "missing"
    return "number" if _NUMERAL.fullmatch(cell) else "word"


def count_names(row: Sequence[str], names: Collection[str]) -> int:
    """How many of `names` a row holds."""
    keys = set(map(compute_name_key, names))
    return len(keys.intersection(map(compute_name_key, row))) if keys else 0


def find_header(head: Rows, names: Collection[str]) -> int:
    """The index of the row of column names, among a file's first rows."""
    kinds = {i: list(map(classify_cell, row)) for i, row in enumerate(head[:HEADER_SEARCH_ROWS])}
    kinds = {i: row for i, row in kinds.items() if set(row) - {"empty"}}
    if not kinds:
        raise DataError("it is empty")
    name_counts = {i: count_names(head[i], names) for i in kinds}
    # A single name could be a level that happens to be spelled like a column.
    if max(name_counts.values()) > 1:
        return max(name_counts, key=name_counts.__getitem__)

    def rank_row(i: int) -> tuple[int, int, bool]:
        """A title has fewer words than the header, or a gap below. A row of units comes later."""
        words = {cell for cell, kind in zip(head[i], kinds[i], strict=True) if kind == "word"}
        return name_counts[i], len(words), i + 1 in kinds

    return max(_list_candidates(kinds), key=rank_row)


def _list_candidates(kinds: dict[int, list[CellKind]]) -> list[int]:
    """The rows that could be the header: well filled, and above the first patient."""
    filled = {i: len(row) - row.count("empty") for i, row in kinds.items()}
    fullest = max(filled, key=filled.__getitem__)
    wide = [i for i in kinds if 2 * filled[i] > filled[fullest]]
    below = {i: kinds[j] for i, j in pairwise(wide)}
    pairs = {i: list(zip(kinds[i], below.get(i, []), strict=False)) for i in wide}
    # A header may hold a year, but then it also has words above numbers.
    patients = [
        i for i in wide if pairs[i].count(("word", "number")) < kinds[i].count("number") / 2
    ]
    if not patients:
        return wide[:1]
    first = patients[0]
    # Export details such as "Rows, 299" look like patients in a narrow table.
    if (
        first < fullest
        and set(kinds[fullest]) <= {"word", "empty"}
        and ("word", "number") in pairs[fullest]
        and all(filled[i] <= 2 for i in wide if i < fullest)
    ):
        return [fullest]
    # Of two columns, one may have no name: pandas and R write their index so.
    if above := [i for i in (wide if filled[fullest] > 2 else kinds) if i < first]:
        return above
    raise DataError(
        f"row {first + 1} holds values, with no column names above it. "
        "Give each column a name, in one row"
    )


def build_table(head: Rows, header: int, body: pd.DataFrame, origin: Origin) -> Table:
    """The table with row `header` of `head` as its names, and the non-empty rows of `body`."""
    raw_names = [*head[header], *[""] * body.shape[1]][: body.shape[1]]
    is_filled = ~_mark_rows_equal_to(body, [""] * body.shape[1])
    first_rows = np.flatnonzero(is_filled)[:2]
    if len(first_rows) == 2 and _is_ruler(body.iloc[first_rows], origin, int(first_rows[0])):
        is_filled[first_rows[0]] = False
    if not is_filled.all():
        body = body[is_filled].reset_index(drop=True)
        origin = replace(origin, row_numbers=origin.row_numbers[is_filled])
    if len(raw_names) > 1 and (is_header := _mark_rows_equal_to(body, raw_names)).any():
        location = origin.locate(int(is_header.argmax()))
        raise DataError(f"{location} repeats the column names. Delete that row")
    notes: tuple[str, ...] = ()
    if any(cell.strip() for row in head[:header] for cell in row):
        # The text is not quoted, since it may name a person.
        notes = (f"The column names were taken from row {header + 1}; the text above was skipped.",)
    frame = body.set_axis(_name_columns(raw_names, body), axis="columns")
    return Table(frame, origin, is_typed=False, notes=notes)


def _format_cells(cells: pd.Series) -> pd.Series:
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object).map(format_cell, na_action="ignore").astype("str")
    return cells.fillna("").str.strip()


def _mark_rows_equal_to(body: pd.DataFrame, cells: Sequence[str]) -> np.ndarray:
    """Compare column by column, numbers first, until no row is left."""
    rows = np.arange(len(body))
    for position in np.argsort([dtype.kind == "O" for dtype in body.dtypes], kind="stable"):
        column, cell = body.iloc[:, position], cells[position].strip()
        column = column if len(rows) == len(body) else column.iloc[rows]
        if column.dtype.kind in "if" and classify_cell(cell) != "number":
            rows = rows[:0] if cell else rows[column.isna()]
        else:
            rows = rows[_format_cells(column) == cell]
        if not len(rows):
            break
    is_equal = np.zeros(len(body), dtype=bool)
    is_equal[rows] = True
    return is_equal


def _is_ruler(first_rows: pd.DataFrame, origin: Origin, position: int) -> bool:
    """Whether the first row is a line of dashes. A row of units is refused: it may be a patient."""
    cells = first_rows.to_numpy(object, na_value="").tolist()
    first, second = ([classify_cell(format_cell(cell)) for cell in row] for row in cells)
    above_numbers = [one for one, other in zip(first, second, strict=True) if other == "number"]
    if len(above_numbers) < 2 or "number" in first:
        return False
    if all(re.fullmatch(r"[-–—=\s]*", str(cell)) for cell in cells[0]):
        return True
    if above_numbers.count("word") > 1:
        raise DataError(
            f"{origin.locate(position)} has words above the numbers, such as units or a second "
            "row of names. Delete that row, or correct it"
        )
    return False


def _name_columns(raw_names: Sequence[str], body: pd.DataFrame) -> list[str]:
    """A column with values but no name is called `column C`. One with neither stays unnamed."""
    names = [normalise_name(name) for name in raw_names]
    use_counts = Counter(names)
    for position, name in enumerate(names):
        if not name and not _mark_rows_equal_to(body.iloc[:, [position]], [""]).all():
            names[position] = f"column {format_column_letters(position)}"
        elif name and use_counts[name] > 1:
            names[position] = raw_names[position]  # spaces may be all that tells two apart
    return names
