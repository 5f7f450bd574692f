"""Which statistic of other rows a row equals, and the chance of that for a patient."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data.cell_error import CellError
from cardioprob.data.cleaning.header import classify_cell
from cardioprob.data.cleaning.rules import ColumnUse, build_rules
from cardioprob.data.cleaning.text import interpret_text
from cardioprob.data.table import Table, list_values

MIN_SUMMARISED_ROWS = 2
_STATISTICS = (
    "mean",
    "sum",
    "median",
    "minimum",
    "maximum",
    "standard deviation",
    "variance",
    "count",
)
_UNINFORMATIVE_CHANCE = 0.25  # such columns, as of 0 and 1, are too correlated to multiply
_MISMATCH_PENALTY = 100  # a row of totals may also hold a ratio
_INSPECTED_CELLS = 16


class Candidate(NamedTuple):
    """A row, the rows that it may summarise, and the column to compare first."""

    row: int
    block: slice
    first_column: int | None = None


class NumericColumns:
    """A table's columns as floats, converted on first use."""

    def __init__(self, table: Table, first_positions: Sequence[int]) -> None:
        self.table, self.requested_count = table, len(first_positions)
        self.positions = list(dict.fromkeys([*first_positions, *range(len(table.names))]))
        self._columns: dict[int, np.ndarray | None] = {}

    def iterate(self, first: int | None = None) -> Iterator[tuple[int, np.ndarray]]:
        for position in (
            self.positions if first is None else dict.fromkeys([first, *self.positions])
        ):
            if position not in self._columns:
                self._columns[position] = self._convert(position)
            if (values := self._columns[position]) is not None:
                yield position, values

    def _convert(self, position: int) -> np.ndarray | None:
        """None for text, and for row numbers, which go on counting in a summary's row."""
        series = self.table.get_series(position)
        if series.dtype.kind in "fiu":
            values = np.asarray(series.values, float)
        elif (parsed := self._parse(position)) is not None:
            values = parsed
        else:
            return None
        is_counter = values[-1] - values[0] == len(values) - 1 and (np.diff(values) == 1).all()
        return None if is_counter else values

    def _parse(self, position: int) -> np.ndarray | None:
        series = self.table.get_series(position)
        if series.dtype.kind != "O" or isinstance(series.dtype, pd.CategoricalDtype):
            return None
        tail = list_values(series.array, -_INSPECTED_CELLS)
        if any(classify_cell(cell) == "number" for cell in set(map(str, tail))):
            rules = build_rules(self.table, position, ColumnUse(is_number=True))
            with suppress(CellError):
                values, _ = interpret_text(series, rules)
                return values.astype(float) if isinstance(values, np.ndarray) else None
        return None


def compute_tolerance(value: float) -> float:
    """Half a unit of the last digit, since a summary may have been rounded."""
    decimals = len(f"{value:.9f}".rstrip("0").partition(".")[2])
    return max(0.5 * 10.0**-decimals, 1e-7 * abs(value) * (decimals > 2)) * (1 + 1e-9)


def compute_chances(columns: NumericColumns, candidate: Candidate) -> dict[str, float]:
    """For each statistic that the row resembles, the chance that a patient would do so."""
    chances = dict.fromkeys(_STATISTICS, 1.0)
    for _, values in columns.iterate(candidate.first_column):
        value, block = float(values[candidate.row]), values[candidate.block]
        if not math.isfinite(value) or (matches := _match_statistics(value, block)) is None:
            continue
        if not matches and min(chances.values()) * _MISMATCH_PENALTY > 1:
            return {}
        # A row of totals may give the mean of a column such as age.
        matches.setdefault("sum", matches.get("mean", _MISMATCH_PENALTY))
        chances = {name: p * matches.get(name, _MISMATCH_PENALTY) for name, p in chances.items()}
        if not (chances := {name: p for name, p in chances.items() if p <= 1}):
            return {}
    return chances


def _match_statistics(value: float, block: np.ndarray) -> dict[str, float] | None:
    """The statistics of `block` that equal `value`, each with the chance of that for a patient."""
    if not math.isfinite(total := float(np.add.reduce(block))):
        block = block[np.isfinite(block)]
        total = float(block.sum())
    if (count := len(block)) < MIN_SUMMARISED_ROWS:
        return None
    tolerance, mean = compute_tolerance(value), total / count
    squares = max(float(np.einsum("i,i", block, block)) - total * mean, 0)
    below = int(np.count_nonzero(block < value - tolerance))
    above = int(np.count_nonzero(block > value + tolerance))
    tie_count = count - below - above
    ranked = {
        "median": max(below, above) <= count / 2,
        "minimum": tie_count and not below,
        "maximum": tie_count and not above,
    }
    computed = [("sum", total), ("mean", mean), ("count", count)]
    for variance in (squares / count, squares / (count - 1)):
        computed += [("variance", variance), ("standard deviation", math.sqrt(variance))]
    rank_chance = chance = max(tie_count, 1) / count
    names = [name for name, statistic in computed if abs(statistic - value) <= tolerance]
    if names and not tie_count:
        distance = max(math.sqrt(squares / count), abs(value - mean), tolerance)
        chance = min(chance, 2 * tolerance / distance)
        if count in (below, above):
            chance /= count
    matches = {name: rank_chance for name in ranked if ranked[name]} | dict.fromkeys(names, chance)
    return {name: 1 if p > _UNINFORMATIVE_CHANCE else p for name, p in matches.items()}


def has_twin(columns: NumericColumns, candidate: Candidate) -> bool:
    """Whether one patient has most of the row's unusual values, as when columns are dependent."""
    ties = []
    for _, values in columns.iterate():
        value = float(values[candidate.row])
        is_tie = np.abs(values[candidate.block] - value) <= compute_tolerance(value)
        if math.isfinite(value) and is_tie.mean() <= _UNINFORMATIVE_CHANCE:
            ties.append(is_tie)
    return bool(ties) and 2 * np.sum(ties, axis=0).max() > len(ties)
