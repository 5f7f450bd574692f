"""What a row's text, and an empty row above it, say about its being a summary."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from cardioprob.data.cleaning.header import classify_cell
from cardioprob.data.cleaning.summaries.statistics import Candidate, NumericColumns
from cardioprob.data.cleaning.text import format_cell
from cardioprob.data.table import Table, list_values

_LABELS_BY_STATISTIC = {
    "mean": "mean|average|avg",
    "sum": "(?:grand |sub-? ?)?totals?|sum|summe|gesamt|overall|all",
    "median": "median",
    "minimum": "min|minimum",
    "maximum": "max|maximum",
    "standard deviation": r"st?d|stdev|s\.d|standard",
    "variance": "variance",
    "count": "count",
}
_LABEL = re.compile(
    rf"(?i)\s*(?:{'|'.join(_LABELS_BY_STATISTIC.values())}|sem|range|iqr)\b"
    r"(?![-_/ ]?\d|-\w)"  # neither an identifier such as SD 12 nor a name such as Min-jun
)
# The largest chance at which a row is refused, by what else agrees.
WITH_LABEL, _WITH_GAP_OR_ODD_IDENTIFIER, _WITH_ODD_LEVEL = 0.1, 0.01, 1e-3
MAX_LABELLED_ROWS = 8
_MIN_LEVEL_ROWS, _MAX_LEVELS, _SAMPLE_ROWS = 5, 30, 1000


def iterate_label_columns(table: Table, limit: int | None = None) -> Iterator[pd.Series]:
    """The index and the columns that may hold text."""
    if table.frame.index.dtype.kind == "O" and table.frame.index.nlevels == 1:
        yield table.frame.index.to_series()
    columns = map(table.get_series, range(len(table.names))[:limit])
    yield from (column for column in columns if column.dtype.kind == "O")


def is_plain_tail(labels: list) -> bool:
    """Whether these cells of text show no sign of a summary."""
    is_filled = all(isinstance(label, str) for label in labels)
    return is_filled and len({label[-1:].isdigit() for label in labels}) == 1


def find_labelled_rows(column: pd.Series, searched_count: int) -> dict[int, str]:
    """The rows with a label such as `Mean`, unless it is a level. A long column's last are read."""
    start = 0 if len(column) <= searched_count else len(column) - _SAMPLE_ROWS
    cells = list_values(column.array, start)
    words = set(filter(_LABEL.match, {cell for cell in cells if isinstance(cell, str)}))
    words = {word for word in words if cells.count(word) <= max(1, len(cells) / 10)}
    if not words:
        return {}
    pairs = enumerate(cells, start)
    return {row: cell for row, cell in pairs if isinstance(cell, str) and cell in words}


def find_threshold(table: Table, candidate: Candidate, statistic: str) -> float:
    """The largest chance at which the row is refused for its text or for an empty row above it."""
    row, threshold = candidate.row, 0.0
    if table.origin is None:
        has_gap = row > 0 and table.frame.iloc[row - 1].isna().all()
    else:
        has_gap = row > 0 and np.ptp(table.origin.row_numbers[row - 1 : row + 1]) > 1
    for column in iterate_label_columns(table):
        (label,) = _format_labels(column.iloc[[row]])
        others = _format_labels(column.iloc[candidate.block].iloc[:_SAMPLE_ROWS])
        if label in others or (label and (column == label).sum() > 1):
            continue
        is_named = re.match(rf"(?i)({_LABELS_BY_STATISTIC[statistic]})\b", label)
        if is_named and not _are_levels(others) and len(others) >= _MIN_LEVEL_ROWS:
            return WITH_LABEL
        if len(others) >= min(_MIN_LEVEL_ROWS, len(column) / 2):  # a few names share any pattern
            has_gap |= _is_odd_identifier(label, others)
        if is_named or min(Counter(others).values()) >= _MIN_LEVEL_ROWS:
            threshold = _WITH_ODD_LEVEL
    return _WITH_GAP_OR_ODD_IDENTIFIER if has_gap else threshold


def find_unmatched_summary(
    columns: NumericColumns, column: pd.Series, labels: dict[int, str]
) -> int | None:
    """A row such as `Total` whose numbers are stale, or of a statistic that we lack.

    The word could be a name or a level, so it must stand among identifiers, or beside other such
    words, or in a row far outside the others.
    """
    if not labels:
        return None
    is_other = ~np.isin(np.arange(len(column)), list(labels))
    others = [cell for cell in _format_labels(column[is_other].iloc[:_SAMPLE_ROWS]) if cell]
    are_statistics = len(set(filter(_LABEL.fullmatch, labels.values()))) > 3
    for row, label in islice(labels.items(), MAX_LABELLED_ROWS):
        distances = [
            abs(values[row] - np.median(values[is_present])) / np.ptp(values[is_present])
            for _, values in columns.iterate()
            if (is_present := is_other & np.isfinite(values)).sum() >= 2 * _MIN_LEVEL_ROWS
        ]
        far_count = sum(distance > 2 for distance in distances)
        is_far = far_count > max(len(distances) / 2, 1 if _are_levels(others) else 0)
        if are_statistics or is_far or _is_odd_identifier(label, others):
            return row
    return None


def _format_labels(cells: pd.Series) -> list[str]:
    return ["" if pd.isna(cell) is True else format_cell(cell).strip() for cell in cells]


def _are_levels(cells: list[str]) -> bool:
    return len(set(cells)) <= min(len(cells) / 2, _MAX_LEVELS)


def _is_odd_identifier(label: str, others: list[str]) -> bool:
    """Whether `others` are identifiers of one pattern, and `label` is a word unlike them."""
    patterns = {re.sub(r"\d+", "0", other) for other in others}
    are_identifiers = len(patterns) == 1 and not _are_levels(others)
    is_unlike = re.sub(r"\d+", "0", label) not in patterns and classify_cell(label) == "word"
    return are_identifiers and is_unlike
