"""What is known of one column before its values are looked at."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from cardioprob.data.cleaning.markers import StatedMissing
from cardioprob.data.cleaning.numerals import detect_conventions
from cardioprob.data.labels import NO_LABELS, Labels
from cardioprob.data.table import Conventions, MissingValues, Table

SAMPLE_ROWS = 1000
"""The rows in which a table's conventions are looked for."""


class ColumnUse(NamedTuple):
    """How a model uses a column.

    `is_category` keeps codes such as 410.10 as they are written, `is_number` refuses words, and
    `is_private` keeps the column's values out of notes. The `known_…` fields are those of a
    model's training data.
    """

    is_category: bool = False
    is_number: bool = False
    is_private: bool = False
    known_levels: tuple = ()
    known_range: tuple[float, float] | None = None
    known_missing: tuple[str, ...] = ()
    restores_decimals: bool = True


class ColumnRules(NamedTuple):
    """A column's use, with what its table and the user's options say of it."""

    use: ColumnUse
    is_typed: bool
    labels: Labels
    missing: StatedMissing
    decimal: str | None
    get_conventions: Callable[[], Conventions]


def build_rules(table: Table, position: int, use: ColumnUse) -> ColumnRules:
    """The rules for the column of `table` at `position`."""
    name = table.names[position]
    labels = (get_labels(table, position) or NO_LABELS).discard_if_stale()
    if name in table.history.categories and not use.is_number:
        is_text = table.get_series(position).dtype.kind == "O"
        use = use._replace(is_category=use.is_category or is_text)
    missing = _select_missing(table, name, labels, use.known_missing)
    return ColumnRules(
        use, table.is_typed, labels, missing, table.decimal, lambda: get_conventions(table)
    )


def get_labels(table: Table, position: int) -> Labels | None:
    """The labels of the column at `position`, if it has any."""
    return table.labels.get(table.names[position])


def _select_missing(
    table: Table, name: str, labels: Labels, known: tuple[str, ...]
) -> StatedMissing:
    option = table.missing or MissingValues()
    values = list(option.shared)
    is_settled = option.settles_all_columns or name in table.history.settled
    if option.by_column:
        for key, position in table.find_columns(option.by_column).items():
            if table.names[position] == name:
                values += option.by_column[key]
                is_settled = True
    codes = [str(code).lower() for code in map(labels.find_code, values) if code is not None]
    stated = dict.fromkeys([*known, *table.history.missing.get(name, ()), *values, *codes])
    return StatedMissing(name, tuple(stated), is_settled, table.missing is not None)


def get_conventions(table: Table) -> Conventions:
    """The table's conventions, which are detected on first use."""
    if table.conventions is None:
        head = table.frame.head(SAMPLE_ROWS)
        columns = [column.tolist() for _, column in head.items() if column.dtype.kind == "O"]
        table.conventions = detect_conventions(map(_format_cells, columns))
    return table.conventions


def _format_cells(cells: list) -> list[str]:
    """Text cells as they are. A stored number shows that its column is numeric, and no more."""
    numbers = [str(index) for index, cell in enumerate(cells) if _is_stored_number(cell)]
    return [cell for cell in cells if isinstance(cell, str)] + numbers


def _is_stored_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not pd.isna(cell)
