"""Excel and OpenDocument workbooks."""

__lazy_modules__ = ["openpyxl", "python_calamine"]

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import python_calamine

from cardioprob.data.cleaning.header import (
    HEADER_SEARCH_ROWS,
    build_table,
    count_names,
    find_header,
)
from cardioprob.data.cleaning.text import format_cell
from cardioprob.data.table import Origin, Table, compute_name_key, quote
from cardioprob.errors import DataError

_MAX_UNPACKED_BYTES = 2 * 10**9
_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_LITERAL_IN_FORMAT = re.compile(r'"[^"]*"|\\.')


def read_workbook(path: Path, names: Collection[str], sheet_name: str | int | None) -> Table:
    """Read one sheet: by default the first visible table with the most of `names`."""
    content = path.read_bytes()
    members = _list_members(content)
    with python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == python_calamine.SheetTypeEnum.WorkSheet
            and sheet.visible == python_calamine.SheetVisibleEnum.Visible
        ]
        candidates = visible if sheet_name is None else [_find_sheet(book.sheet_names, sheet_name)]
        has_merges = "content.xml" not in members
        sheets = (book.get_sheet_by_name(one, load_merged_cells=has_merges) for one in candidates)
        sheet = _select_sheet(sheets, names)
        rows = _read_rows(sheet)
    head = _format_rows(rows[:HEADER_SEARCH_ROWS])
    notes = []
    if len(candidates) > 1:
        notes.append(
            f"The workbook has {len(visible)} sheets, and {quote(sheet.name)} was read. "
            "Give sheet= for another."
        )
    try:
        header = find_header(head, names)
        body = pd.DataFrame(rows[header + 1 :], columns=range(len(head[header])), dtype=object)
        body = body.map(_convert_cell).infer_objects()
        if "xl/styles.xml" in members:
            is_percentage = _find_percentages(content, sheet.name, header, body.shape)
        else:
            is_percentage = _guess_percentages(body)
        file_name = f"{path.name}, sheet {quote(sheet.name)}" if len(visible) > 1 else path.name
        origin = Origin(file_name, "cell", np.arange(len(body)) + header + 2)
        table = build_table(head, header, _show_mixed_percentages(body, is_percentage), origin)
    except DataError as error:
        raise DataError(". ".join([str(error), *notes]).removesuffix(".")) from None
    return replace(table, notes=(*table.notes, *notes))


def _list_members(content: bytes) -> list[str]:
    """The files of a zipped workbook. One that is too large or damaged is refused."""
    if not content.startswith(b"PK"):
        return []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > _MAX_UNPACKED_BYTES:
            raise DataError(
                f"it unpacks to {size / 1e9:.1f} GB, past the limit of 2 GB for a workbook. "
                "Save the sheet as CSV or Parquet"
            )
        # The sizes above are only claims. This stops at each, and fails where one is untrue.
        if archive.testzip() is not None:
            raise zipfile.BadZipFile("a checksum is wrong")
        return archive.namelist()


def _find_sheet(names: list[str], sheet: str | int) -> str:
    similar = [name for name in names if name.strip().casefold() == str(sheet).strip().casefold()]
    if isinstance(sheet, str) and (sheet in names or len(similar) == 1):
        return sheet if sheet in names else similar[0]
    if str(sheet).isdecimal() and int(sheet) < len(names):  # a command line gives it as text
        return names[int(sheet)]
    raise DataError(f"it has no sheet {sheet!r}. Its sheets are {', '.join(map(quote, names))}")


def _select_sheet(
    sheets: "Iterator[python_calamine.CalamineSheet]", names: Collection[str]
) -> "python_calamine.CalamineSheet":
    """A description, which has at most one row of several cells, comes after a table."""
    best, best_rank = None, (-1, False)
    for sheet in (sheet for sheet in sheets if sheet.start is not None):
        head = _format_rows(sheet.to_python(nrows=HEADER_SEARCH_ROWS))
        is_table = sum(sum(map(bool, row)) > 1 for row in head) > 1
        rank = max(count_names(row, names) for row in head), is_table
        if rank > best_rank:
            best, best_rank = sheet, rank
        if rank == (len(set(map(compute_name_key, names))), True):
            break
    if best is None:
        raise DataError("it is empty")
    return best


def _read_rows(sheet: "python_calamine.CalamineSheet") -> list[list]:
    """Read from cell A1, so that positions are the sheet's own."""
    rows: list[list] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell merged down several rows shows its value beside each, but stores it once.
    with suppress(python_calamine.MergedCellsNotSupported, python_calamine.MergedCellsNotLoaded):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            if left == right and left < len(rows[0]):
                for row in rows[top + 1 : bottom + 1]:
                    if any(cell != "" for cell in row):
                        row[left] = rows[top][left]
    return rows


def _format_rows(rows: list[list]) -> list[list[str]]:
    return [
        ["" if cell == "" else format_cell(_convert_cell(cell)) for cell in row] for row in rows
    ]


def _convert_cell(cell: object) -> float | str:
    """A number or text. TRUE is text, so that it is reported among numbers."""
    if type(cell) is float or type(cell) is int:
        return float(cell)
    if isinstance(cell, python_calamine.CellError):
        return cell.value
    return np.nan if cell == "" else format_cell(cell)


def _find_percentages(
    content: bytes, sheet_name: str, header: int, shape: tuple[int, int]
) -> np.ndarray:
    """Mark the cells that Excel shows as percentages. Calamine gives no formats."""
    is_percentage = np.zeros(shape, dtype=bool)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not shape[0] or not _PERCENT_STYLE.search(archive.read("xl/styles.xml")):
            return is_percentage
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    rows = book[sheet_name].iter_rows(header + 2, header + 1 + shape[0], 1, shape[1])
    for marks, row in zip(is_percentage, rows, strict=False):
        marks[:] = ["%" in _LITERAL_IN_FORMAT.sub("", cell.number_format or "") for cell in row]
    book.close()
    return is_percentage


def _guess_percentages(body: pd.DataFrame) -> np.ndarray:
    """Where no formats can be read: fractions, in a column whose other values are 10 to 100."""
    numbers = body.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    is_fraction = (numbers >= 0.1) & (numbers < 1)
    is_plausible = is_fraction | ((numbers >= 10) & (numbers <= 100)) | np.isnan(numbers)
    return is_fraction & is_plausible.all(axis=0)


def _show_mixed_percentages(body: pd.DataFrame, is_percentage: np.ndarray) -> pd.DataFrame:
    """Beside plain numbers, a percentage becomes the text that the sheet shows, and so an error."""
    for position in np.flatnonzero(is_percentage.any(axis=0)):
        numbers = pd.to_numeric(body[position], errors="coerce")
        is_marked = is_percentage[:, position] & numbers.notna()
        if (numbers[~is_marked].abs() > 1).any():
            shown = numbers.map(lambda number: f"{100 * number:g}%")
            body[position] = body[position].astype(object).mask(is_marked, shown)
    return body
