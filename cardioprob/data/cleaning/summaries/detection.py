"""Which rows to examine, and the error for one that is a summary."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NoReturn

import numpy as np

from cardioprob.data.cleaning.summaries.labels import (
    MAX_LABELLED_ROWS,
    WITH_LABEL,
    find_labelled_rows,
    find_threshold,
    find_unmatched_summary,
    is_plain_tail,
    iterate_label_columns,
)
from cardioprob.data.cleaning.summaries.statistics import (
    MIN_SUMMARISED_ROWS,
    Candidate,
    NumericColumns,
    compute_chances,
    compute_tolerance,
    has_twin,
)
from cardioprob.data.table import Table, list_values, quote
from cardioprob.errors import DataError

_NEGLIGIBLE_CHANCE = 1e-7
_TAIL_ROWS, _PLAIN_TAIL_ROWS = 8, 3
_SAMPLE_ROWS, _LARGE_TABLE_ROWS = 1000, 100_000
_LABEL_COLUMNS, _MAX_SUM_COLUMNS, _MAX_BLOCKS = 2, 4, 4


def refuse_summary_rows(table: Table, positions: Sequence[int]) -> None:
    """Refuse a row that summarises others. The columns at `positions` are compared first."""
    row_count = len(table.frame)
    if row_count <= MIN_SUMMARISED_ROWS:
        return
    tail_start = max(row_count - _TAIL_ROWS, MIN_SUMMARISED_ROWS)
    label_columns = list(iterate_label_columns(table, _LABEL_COLUMNS))
    tails = [list_values(column.array, tail_start) for column in label_columns]
    # Each candidate costs a small fit a fiftieth of its time, and a large table a pass over a
    # column, so there a tail with no sign of a summary gets fewer.
    is_plain = all(map(is_plain_tail, tails))
    if table.origin:
        has_gap = np.ptp(table.origin.row_numbers[tail_start - 1 :]) > row_count - tail_start
        is_plain &= row_count > _LARGE_TABLE_ROWS and not has_gap
    first_row = max(row_count - _PLAIN_TAIL_ROWS, tail_start) if is_plain else tail_start
    searched_count = _LARGE_TABLE_ROWS if table.origin else _SAMPLE_ROWS
    columns = NumericColumns(table, positions)
    with np.errstate(all="ignore"):
        candidates = list(_list_candidates(columns, first_row))
        labelled = [find_labelled_rows(column, searched_count) for column in label_columns]
        candidates += _list_labelled_candidates(sorted(set().union(*labelled)), row_count)
        for candidate in sorted(candidates, key=lambda one: one.row):
            if statistic := _identify_statistic(columns, candidate):
                _raise_for_row(table, candidate.row, f"holds the {statistic} of other rows")
        for column, labels in zip(label_columns, labelled, strict=True):
            if (row := find_unmatched_summary(columns, column, labels)) is not None:
                _raise_for_row(table, row, f"says {quote(labels[row])}")


def _identify_statistic(columns: NumericColumns, candidate: Candidate) -> str | None:
    """The statistic that the row holds, if that is unlikely to be chance."""
    chances = compute_chances(columns, candidate)
    for statistic in sorted(chances, key=chances.__getitem__):
        chance = chances[statistic]
        if chance <= WITH_LABEL and (
            chance <= find_threshold(columns.table, candidate, statistic)
            or (chance <= _NEGLIGIBLE_CHANCE and not has_twin(columns, candidate))
        ):
            return statistic
    return None


def _raise_for_row(table: Table, row: int, cause: str) -> NoReturn:
    location = table.locate(row) if table.origin else table.locate(row).replace("row", "Row", 1)
    raise DataError(
        f"{location} {cause}, so it looks like a summary, not a patient. Delete that row."
    )


def _list_candidates(columns: NumericColumns, tail_start: int) -> Iterator[Candidate]:
    """The first and last rows, and a column's largest value where adjacent rows add up to it."""
    row_count = len(columns.table.frame)
    column_count = min(max(columns.requested_count, 2), _MAX_SUM_COLUMNS)
    for position, values in islice(columns.iterate(), column_count):
        if min(values[:_TAIL_ROWS].tolist()) < 0:  # a sum need not be the largest value
            continue
        row = int(values.argmax())
        row = row if values[row] == values[row] else int(np.nan_to_num(values).argmax())
        total = float(values[row])
        for size in _find_block_sizes(values[:row][::-1], total):
            yield Candidate(row, slice(row - size, row), position)
        for size in _find_block_sizes(values[row + 1 :], total):
            yield Candidate(row, slice(row + 1, row + 1 + size), position)
    yield from (Candidate(row, slice(0, row)) for row in range(tail_start, row_count))
    yield Candidate(0, slice(1, row_count))


def _find_block_sizes(values: np.ndarray, total: float) -> list[int]:
    """The numbers of leading `values` that add up to `total`."""
    if total <= 1 or len(values) < 2 or values[0] + values[1] > total + 0.5:
        return []
    sums = np.fmax(values[:_SAMPLE_ROWS], 0).cumsum()  # NaN counts as 0
    if len(values) > len(sums) and sums[-1] <= total:
        sums = np.fmax(values, 0).cumsum()
    sizes = np.flatnonzero(np.abs(sums - total) <= compute_tolerance(total)) + 1
    return sizes[sizes >= MIN_SUMMARISED_ROWS][:_MAX_BLOCKS].tolist()


def _list_labelled_candidates(rows: list[int], row_count: int) -> Iterator[Candidate]:
    """Each labelled row, with the run of other rows above it and the run below."""
    edges = [-1, *rows, row_count]
    runs = [slice(first + 1, last) for first, last in pairwise(edges) if last - first > 1]
    for row in rows[:MAX_LABELLED_ROWS]:
        above = [run for run in runs if run.stop <= row]
        below = [run for run in runs if run.start > row]
        yield from (Candidate(row, run) for run in above[-1:] + below[:1])
