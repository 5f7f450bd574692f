"""CSV, TSV and other delimited text."""

__lazy_modules__ = ["bs4", "clevercsv", "pyarrow.csv"]

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import filterfalse, islice, zip_longest
from pathlib import Path

import bs4
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from cardioprob.data.cleaning.header import build_table, classify_cell, find_header
from cardioprob.data.cleaning.markers import DASHES, TEXT_MARKERS
from cardioprob.data.cleaning.numerals import detect_conventions, may_have_thousands_marks
from cardioprob.data.cleaning.rules import SAMPLE_ROWS
from cardioprob.data.columns import Code
from cardioprob.data.frames import convert_arrow_table
from cardioprob.data.table import Origin, Table, compute_name_key
from cardioprob.errors import DataError

_SAMPLE_BYTES = 30_000
_SNIFFED_CHARACTERS, _SNIFFED_EXTRA_LINES = 2000, 15  # the second is for a file of long lines
_BLOCK_BYTES = 1 << 20
_NO_DECIMAL_MARK = "\x01"  # Arrow then parses integers only
_PLAIN_CELL = re.compile(r"\s*[-+]?[0-9]{0,15}([.,][0-9]+)?([eE][-+]?[0-9]+)?\s*")


@dataclass(frozen=True)
class _Body:
    """The lines of UTF-8 `content` below the first `skip`, with `width` cells in each row."""

    content: bytes
    delimiter: str
    skip: int
    width: int


def read_delimited(
    path: Path, names: Collection[str], encoding: str | None, decimal: str | None
) -> Table:
    """Read a text file. `names` help to find the header, and a `Code` is left as text."""
    content, notes = _convert_to_utf8(path.read_bytes(), encoding)
    delimiter = _detect_delimiter(content)
    if delimiter == " ":
        content = content.replace(b'\\"', b'""')  # write.table escapes a quote with a backslash
    records = list(islice(_iterate_records(_iterate_lines(content), delimiter), SAMPLE_ROWS))
    head = [cells for _, cells in records]
    header = find_header(head, names)
    rows = [row for row in head[header + 1 :] if "".join(row).strip()]
    header_line = records[header][0][0]
    is_quoted = header_line.startswith('"') and header_line.rstrip().endswith('"')
    width = _count_cells(head[header], rows)
    if width == len(head[header]) + 1 and _has_row_names(rows, is_quoted):
        head[header].insert(0, "")
    samples = list(zip_longest(*rows, fillvalue=""))[:width]
    conventions = detect_conventions(samples)
    if delimiter == ",":
        conventions = replace(conventions, decimal_marks=conventions.decimal_marks | {"."})
    marks = {decimal} if decimal else conventions.decimal_marks
    text_keys = {compute_name_key(name) for name in names if isinstance(name, Code)}
    is_numeric = [
        compute_name_key(name) not in text_keys and _are_plain_numbers(sample)
        for name, sample in zip_longest(head[header], samples, fillvalue="")
    ]
    unquoted_na = re.compile(f"(^|[{delimiter}])NA([{delimiter}]|$)")
    has_unquoted_na = is_quoted and any(unquoted_na.search(lines[0]) for lines, _ in records)
    skip = sum(len(lines) for lines, _ in records[: header + 1])
    arrow_table, row_numbers = _parse_body(
        _Body(content, delimiter, skip, width),
        _build_convert_options(is_numeric, marks, has_unquoted_na=has_unquoted_na),
    )
    origin = Origin(path.name, "line", row_numbers)
    table = build_table(head, header, convert_arrow_table(arrow_table), origin)
    for position in range(len(head[header]), width):
        if table.names[position]:
            row = (table.get_series(position).astype("str").str.strip().str.len() > 0).argmax()
            location = table.origin.locate(int(row))  # type: ignore[union-attr]
            raise _make_ragged_error(location, width, len(head[header]))
    conventions = replace(conventions, has_own_null=has_unquoted_na)
    return replace(table, conventions=conventions, notes=(*notes, *table.notes))


def _convert_to_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    notes = []
    if encoding:
        content = content.decode(encoding).removeprefix("\ufeff").encode()
    else:
        decoded = bs4.UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        found = decoded.original_encoding or ""
        content = decoded.markup if found == "utf-8" else (decoded.unicode_markup or "").encode()
        if not found.lower().startswith("utf"):
            notes.append(
                f"The file is not UTF-8 and was read as {found.capitalize()}. "
                "If its letters look wrong, give encoding=."
            )
    if b"\0" in content or re.search(b"[\x01-\x08]", content[:_SAMPLE_BYTES]):
        raise DataError(
            "it holds binary data, so it is damaged, not a table, or needs encoding=. "
            "Export it again as CSV UTF-8"
        )
    content = content.rstrip(b"\x1a")
    return content if content.endswith((b"\n", b"\r")) else content + b"\n", notes


def _iterate_lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", errors="replace")


def _detect_delimiter(content: bytes) -> str:
    reader = _iterate_lines(content)
    lines = [*reader.readlines(_SNIFFED_CHARACTERS), *islice(reader, _SNIFFED_EXTRA_LINES)]
    if _is_separated_by_spaces(lines):
        return " "
    sample = "".join(lines).removesuffix("\n")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
    if dialect is None:
        raise DataError(
            "its separator is unclear. Save it with commas, semicolons or tabs between the cells"
        )
    # Only the separator is used: a guessed quote such as ' swallows rows. One column has none.
    return dialect.delimiter or ","


def _is_separated_by_spaces(lines: list[str]) -> bool:
    """Whether R's write.table wrote this. Elsewhere a space is part of a cell."""
    if re.fullmatch(r'"[^"]*"( "[^"]*")+\n', lines[0]):
        return True
    names, *rows = (line.split() for line in lines)
    return (
        len(names) > 1
        and not re.search(r"[,;\t|]", "".join(lines))
        and {len(row) - len(names) for row in rows if row} in ({0}, {1})
        and all("number" in map(classify_cell, row) for row in rows if row)
    )


def _iterate_records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each row's lines and cells."""
    consumed: list[str] = []

    def record_line(line: str) -> str:
        consumed.append(line)
        return line

    reader = csv.reader(
        map(record_line, lines), delimiter=delimiter, skipinitialspace=delimiter != " "
    )
    try:
        for cells in reader:
            yield consumed.copy(), cells
            consumed.clear()
    except csv.Error:  # a cell of over 128 kB
        if len(consumed) > 1:
            raise _make_quote_error(reader.line_num - len(consumed) + 1) from None
        raise DataError(f"line {reader.line_num} has a cell past the limit of 128 kB") from None


def _count_cells(names: list[str], rows: list[list[str]]) -> int:
    """A row's cells, where the header or the rows, but not both, may end in a separator."""
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(names)
    return len(names) if "".join(names[usual:]).strip() else usual


def _has_row_names(rows: list[list[str]], is_quoted: bool) -> bool:
    """Whether the header lacks a first cell, as R's write.table leaves it."""
    firsts = [row[0] for row in rows]
    is_counter = len(rows) >= 5 and firsts == [str(n + 1) for n in range(len(rows))]
    is_unique = is_quoted and len(set(firsts)) == len(firsts)
    return any(row[-1].strip() for row in rows) and (is_counter or is_unique)


def _are_plain_numbers(cells: Collection[str]) -> bool:
    distinct = set(cells)
    others = filterfalse(_PLAIN_CELL.fullmatch, distinct)
    is_plain = all(classify_cell(cell) == "missing" for cell in others)
    return is_plain and not may_have_thousands_marks(distinct)


def _build_convert_options(
    is_numeric: list[bool], marks: Collection[str], *, has_unquoted_na: bool
) -> "pyarrow.csv.ConvertOptions":
    """Arrow parses a column only where our rules could give no other result.

    It leaves as text any column with a cell that it cannot parse. In a file that quotes its text,
    as R does, an unquoted NA is the null.
    """
    markers = [case(one) for one in TEXT_MARKERS - DASHES for case in (str.lower, str.upper)]
    return pyarrow.csv.ConvertOptions(
        column_types={str(j): pa.large_string() for j, one in enumerate(is_numeric) if not one},
        decimal_point=next(iter(marks)) if len(marks) == 1 else _NO_DECIMAL_MARK,
        null_values=["", "NA"] if has_unquoted_na else ["", *markers],
        strings_can_be_null=has_unquoted_na,
        quoted_strings_can_be_null=not has_unquoted_na,
        true_values=[],
        false_values=[],
    )


def _parse_body(body: _Body, options: "pyarrow.csv.ConvertOptions") -> tuple[pa.Table, np.ndarray]:
    """The body's rows, and the line on which each starts."""
    with suppress(pa.ArrowInvalid):
        table = _read_csv(body, options)
        if b'"' not in body.content or (
            # Arrow can drop a row of several lines that crosses a block, unless told of them.
            _count_lines(body.content) == body.skip + table.num_rows
            and not any(map(_has_irregular_quotes, table.columns))
        ):
            return table, np.arange(table.num_rows) + body.skip + 1
    if body.delimiter != " ":  # Arrow would take the quotes in `1, "a, b"` as part of the text.
        padding = f'(?<=[{body.delimiter}\r\n]) +(?="[^"]|""[{body.delimiter}\r\n])'
        body = replace(body, content=re.sub(padding.encode(), b"", body.content))
    row_numbers = np.array(list(_number_rows(body)), dtype=int)
    if not len(row_numbers):
        raise DataError("it has no rows below its column names")
    settings = {"newlines_in_values": True, "invalid_row_handler": lambda _: "skip"}
    return _read_csv(body, options, **settings), row_numbers


def _read_csv(body: _Body, options: "pyarrow.csv.ConvertOptions", **settings: object) -> pa.Table:
    names = [str(position) for position in range(body.width)]
    return pyarrow.csv.read_csv(
        pa.py_buffer(body.content),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=body.skip, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=body.delimiter, ignore_empty_lines=False, **settings),
        options,
    )


def _count_lines(content: bytes) -> int:
    """NumPy counts faster than `bytes.count`, in blocks that stay in cache."""
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // _BLOCK_BYTES + 1)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _has_irregular_quotes(column: pa.ChunkedArray) -> bool:
    """Whether a cell spans lines, or may have spaces before its opening quote."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return False
    # Searching the bytes of a chunk's cells is much faster than a regex on each.
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
    return any(b"\n" in one or b"\r" in one or (b'"' in one and b' "' in one) for one in texts)


def _number_rows(body: _Body) -> Iterator[int]:
    """The first line of each row that Arrow keeps. It refuses ragged rows and stray quotes."""
    line = 1
    for lines, cells in _iterate_records(_iterate_lines(body.content), body.delimiter):
        if line > body.skip:
            if any("\n" in cell for cell in cells) and _has_stray_quote(lines, body):
                raise _make_quote_error(line)
            if len(cells) in (0, body.width):
                yield line
            elif "".join(cells).strip():
                raise _make_ragged_error(f"line {line}", len(cells), body.width)
        line += len(lines)


def _has_stray_quote(lines: list[str], body: _Body) -> bool:
    """Whether a row of several lines is malformed, or each of its lines looks like a patient."""
    try:
        list(csv.reader(lines, delimiter=body.delimiter, strict=True))
    except csv.Error:
        return True
    filled = (line for line in lines if line.strip())
    return body.width > 1 and all(line.count(body.delimiter) == body.width - 1 for line in filled)


def _make_quote_error(line: int) -> DataError:
    return DataError(
        f'line {line} opens a quote (") that runs on over the rows below. Close it or delete it'
    )


def _make_ragged_error(location: str, cell_count: int, expected_count: int) -> DataError:
    remedy = "Complete or delete the line, and check that the file was not cut short"
    if cell_count > expected_count:
        remedy = (
            "Put quotes round any cell that holds the separator, such as a number with a comma. "
            "If each line starts with a row name, give that column a name"
        )
    cells = "1 cell" if cell_count == 1 else f"{cell_count} cells"
    return DataError(f"{location} has {cells}, where the table has {expected_count}. {remedy}")
