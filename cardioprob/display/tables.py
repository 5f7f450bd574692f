"""Formatting of tables in journal style, as text and as HTML."""

import math
import textwrap
from collections.abc import Hashable
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from numbers import Integral, Real

import numpy as np
import pandas as pd

MISSING_TEXT = "–"
_MIN_RELATIVE_WIDTH = 1e-13  # a narrower interval, relative to its value, counts as a point
_HEADINGS = {
    word: word.upper()
    for word in ("se", "sd", "ess", "aic", "bic", "auc", "cv", "ppv", "at", "mle", "rmse")
}
_HEADINGS |= {"minus2ll": "-2LL", "r2": "R²", "bayes": "Bayes", "holdout": "hold-out"}
_DECIMALS = {"ess": 0} | dict.fromkeys(("minus2ll", "aic", "bic", "elpd", "seconds"), 2)
_DECIMALS |= dict.fromkeys(("r_hat", "auc", "r2", "sensitivity", "specificity", "ppv"), 3)


def format_number(value: object, column: str = "", width: float = math.inf) -> str:
    """Four significant digits, or the format that the `column` name implies.

    More digits are added if needed to show two digits of `width`, the width of its interval.
    """
    if value is None or value is pd.NA:
        return MISSING_TEXT
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        return f"{int(value):,}"
    return _format_float(float(value), column, width)


def _format_float(value: float, column: str, width: float) -> str:
    if math.isnan(value):
        return MISSING_TEXT
    if math.isinf(value):
        return "+∞" if value > 0 else "-∞"
    if column == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if column in ("df", "n"):
        return f"{value:,.0f}" if value.is_integer() else f"{value:.2f}"
    has_width = _MIN_RELATIVE_WIDTH * abs(value) < width < abs(value)
    decimals = 1 - math.floor(math.log10(width)) if has_width else -math.inf
    if column in _DECIMALS:
        return f"{value:.{max(_DECIMALS[column], decimals)}f}"
    if value == 0 or 1e3 <= abs(value) < 1e9:
        return f"{value:,.{max(0, decimals)}f}"
    digits = max(4, decimals + math.floor(math.log10(abs(value))) + 1)
    return f"{value:#.{digits}g}".removesuffix(".")


def _find_interval_widths(table: pd.DataFrame, name: Hashable) -> np.ndarray:
    """For each cell of a column, the width of the narrowest enclosing interval in its row."""
    widths = np.full(len(table), np.inf)
    for left, right in pairwise(table.columns):
        if str(left).endswith("lower") and str(right).endswith("upper"):
            value, lower, upper = (
                pd.to_numeric(table[key], errors="coerce").to_numpy(float, na_value=np.nan)
                for key in (name, left, right)
            )
            is_inside = (lower <= value) & (value <= upper) & (lower < upper)
            widths[is_inside] = np.minimum(widths[is_inside], upper[is_inside] - lower[is_inside])
    return widths


def format_cells(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """Headings and rows of text. Labels come first; lower and upper merge into one column."""
    columns: list[tuple[str, list[str]]] = []
    for name in table.columns:
        suffix = str(name).rsplit("_", 1)[-1] if str(name) not in _DECIMALS else str(name)
        style = "r_hat" if suffix == "hat" else suffix
        if suffix in ("lower", "upper") and "auc" in table.columns:
            style = "auc"
        values = zip(table[name], _find_interval_widths(table, name), strict=True)
        texts = [format_number(value, style, width) for value, width in values]
        if suffix == "upper" and columns and columns[-1][0].endswith("lower"):
            heading, lower = columns.pop()
            pairs = zip(lower, texts, strict=True)
            joined = [
                MISSING_TEXT if start == end == MISSING_TEXT else f"{start} to {end}"
                for start, end in pairs
            ]
            columns.append((heading.removesuffix("lower") + "95% interval", joined))
        else:
            columns.append((_format_heading(str(name)), texts))
    labels = [
        ", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in table.index
    ]
    index_heading = ", ".join(str(name) for name in table.index.names if name)
    rows = zip(labels, *(texts for _, texts in columns), strict=True)
    return [index_heading, *(heading for heading, _ in columns)], [list(row) for row in rows]


def _format_heading(name: str) -> str:
    words = name.replace("r_hat", "R-hat").replace("_at_ppv", "_when_ppv_0.5").split("_")
    return " ".join(_HEADINGS.get(word, word) for word in words)


def format_table_text(table: pd.DataFrame) -> str:
    """A table in aligned columns."""
    headings, rows = format_cells(table)
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]

    def format_line(row: list[str]) -> str:
        aligned = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        return "  ".join([row[0].ljust(widths[0]), *aligned]).rstrip()

    return "\n".join(
        [format_line(headings), "-" * (sum(widths) + 2 * len(widths) - 2), *map(format_line, rows)]
    )


def format_table_html(table: pd.DataFrame, caption: str = "") -> str:
    """A table whose every cell is escaped."""
    headings, rows = format_cells(table)
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in headings)
    body = "".join(
        f'<tr><th scope="row">{escape(label)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in row_cells)
        + "</tr>\n"
        for label, *row_cells in rows
    )
    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    return f"<table>{title}<thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table>"


@dataclass(frozen=True)
class Printout:
    """A title, header lines, tables by caption, and notes."""

    title: str
    header_lines: list[str]
    tables: dict[str, pd.DataFrame]
    notes: list[str] = field(default_factory=list)

    def to_text(self, *, notes: bool = True) -> str:
        """Format as plain text."""
        blocks = ["\n".join([self.title, *self.header_lines])]
        blocks += [
            f"{caption}\n{format_table_text(table)}" for caption, table in self.tables.items()
        ]
        if notes and self.notes:
            blocks.append(format_notes(self.notes))
        return "\n\n".join(blocks)

    def to_html(self) -> str:
        """Format as an HTML fragment, for a notebook."""
        header_lines = "".join(f"<br>{escape(line)}" for line in self.header_lines)
        tables = "".join(
            format_table_html(table, caption) for caption, table in self.tables.items()
        )
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return (
            f"<div><p><b>{escape(self.title)}</b>{header_lines}</p>{tables}<ul>{notes}</ul></div>"
        )


class Printable:
    """A mixin that derives the text and notebook representations from `build_printout`."""

    def build_printout(self) -> Printout:
        """The content to print, before formatting."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.build_printout().to_text()

    def _repr_html_(self) -> str:
        return self.build_printout().to_html()


def format_notes(notes: list[str]) -> str:
    """Notes as wrapped paragraphs."""
    return "\n".join(textwrap.fill(f"Note: {note}", 100, subsequent_indent="  ") for note in notes)
