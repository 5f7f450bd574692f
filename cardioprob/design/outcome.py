"""Reading and coding the outcome, by the type of its support."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, Level, as_categories, plain, recode
from cardioprob.data.labels import NO_LABELS
from cardioprob.data.limits import MAX_CLASSES
from cardioprob.data.outcomes import read_binary
from cardioprob.data.table import quote_name
from cardioprob.design.evaluation import evaluate_column, evaluate_numeric
from cardioprob.design.expressions import Factor
from cardioprob.errors import DataError
from cardioprob.likelihoods.support import Binary, Counts, Interval, OrderedClasses, Support

_ROMAN_NUMERALS = ("I", "II", "III", "IV")
_MAX_COUNT = 2.0**53


@dataclass(frozen=True)
class OutcomeCoding:
    """How the outcome was read in training. The family sees ``(outcome - centre) / scale``.

    `levels` are the labels of the codes 0, 1, …, and `largest` is the largest code in the training
    data. `values` are the numbers that text labels stand for. If it `has_event`, code 1 is that.
    """

    levels: tuple[Level, ...] = ()
    centre: float = 0.0
    scale: float = 1.0
    largest: int = 0
    values: tuple[float, ...] = ()
    has_event: bool = False

    def to_outcome_units(self, coded: np.ndarray) -> np.ndarray:
        """A continuous outcome in its own units; a class as its code."""
        return coded * self.scale + self.centre


type CodedOutcome = tuple[OutcomeCoding, np.ndarray]


class OutcomeSource(NamedTuple):
    """An outcome's expression and rows, with the `coding` of training if these are new rows."""

    factor: Factor
    cohort: Cohort
    coding: OutcomeCoding | None = None
    event: Level | None = None

    def describe_value(self, value: object, row: int | np.integer) -> str:
        """The start of an error message about one cell."""
        name = self.factor.text
        return f"{name!r} is {plain(value)!r} in {self.cohort.locate(row, name)}"


def read_outcome(support: Support, source: OutcomeSource) -> CodedOutcome:
    """Check and code an outcome."""
    return _READERS[type(support)](support, source)


def _read_continuous(support: Support, source: OutcomeSource) -> CodedOutcome:
    outcome, (lower, upper) = (
        evaluate_numeric(source.factor.node, source.cohort, {}),
        support.bounds,
    )
    if (is_invalid := (outcome <= lower) | (outcome >= upper)).any():
        row = is_invalid.argmax()
        allowed = f"> {lower:g}" if np.isinf(upper) else f"> {lower:g} and < {upper:g}"
        raise DataError(
            f"The outcome {source.describe_value(outcome[row], row)}, but the family's support "
            f"needs values {allowed}."
        )
    if source.coding is None and outcome.min() == outcome.max():
        raise _report_constant(source, outcome[0])
    return source.coding or OutcomeCoding(), outcome


def _read_binary(support: Support, source: OutcomeSource) -> CodedOutcome:
    factor, cohort, coding, event = source
    column = evaluate_column(factor.node, cohort, {})
    outcome, levels = read_binary(
        column.values() if isinstance(column, Categories) else column,
        factor.text,
        cohort.locate,
        event=event,
        labels=cohort.labels.get(factor.text, NO_LABELS),
        levels=coding.levels if coding else None,
    )
    return coding or OutcomeCoding(levels, largest=1, has_event=True), outcome


def _read_counts(support: Support, source: OutcomeSource) -> CodedOutcome:
    outcome, upper = evaluate_numeric(source.factor.node, source.cohort, {}), support.bounds[1]
    is_invalid = (outcome < 0) | (outcome > min(upper, _MAX_COUNT)) | (outcome != np.floor(outcome))
    if is_invalid.any():
        row, limit = is_invalid.argmax(), "" if np.isinf(upper) else f" to upper={upper}"
        raise DataError(
            f"The count {source.describe_value(outcome[row], row)}. Counts must be whole numbers "
            f"from 0{limit}."
        )
    if source.coding is None and outcome.min() == outcome.max() and outcome[0] in (0, upper):
        raise _report_constant(source, outcome[0])
    return source.coding or OutcomeCoding(largest=int(outcome.max())), outcome


def _read_classes(support: Support, source: OutcomeSource) -> CodedOutcome:
    factor, cohort, coding, _ = source
    column = evaluate_column(factor.node, cohort, {})
    if stated := factor.node.stated_levels:
        name, order = factor.node.operands[0].text, tuple(dict.fromkeys(map(plain, stated)))
        column = replace(recode(as_categories(column), order, name, cohort.locate), ordered=True)
    if coding is None:
        if not (isinstance(column, Categories) and (column.ordered or _is_roman(column))):
            remedy = (
                "An ordinal outcome is numbers, I to IV or an ordered Categorical. Otherwise give "
                f"its order, as in C({quote_name(factor.text)}, levels=['none', 'mild']) ~ …"
            )
            column = evaluate_numeric(factor.node, cohort, {}, remedy=remedy)
        coding = _learn_classes(as_categories(column), source)
    coded = recode(as_categories(column), coding.levels, factor.text, cohort.locate)
    return coding, coded.codes.astype(float)


def _is_roman(column: Categories) -> bool:
    """Whether the levels are classes I to IV, as of NYHA or Killip, in alphabetical order."""
    levels = list(column.levels)
    return set(levels) <= set(_ROMAN_NUMERALS) and levels == sorted(levels)


def _learn_classes(column: Categories, source: OutcomeSource) -> OutcomeCoding:
    levels = column.present()
    if len(levels) < 2:
        raise _report_constant(source, levels[0])
    if len(levels) > MAX_CLASSES:
        raise DataError(
            f"{source.factor.text!r} has {len(levels):,} classes; the limit is {MAX_CLASSES}."
        )
    values: tuple[float, ...] = ()
    if any(isinstance(level, str) for level in levels):
        # A class that no patient has keeps its number, so that the others keep theirs.
        order = _ROMAN_NUMERALS if _is_roman(column) else column.levels
        values = tuple(float(order.index(level)) for level in levels)
    return OutcomeCoding(levels, largest=len(levels) - 1, values=values)


def _report_constant(source: OutcomeSource, value: object) -> DataError:
    return DataError(
        f"The outcome {source.describe_value(value, 0)} and in every other row, so there is "
        "nothing to model."
    )


_READERS: dict[type[Support], Callable[[Support, OutcomeSource], CodedOutcome]] = {
    Interval: _read_continuous,
    Binary: _read_binary,
    Counts: _read_counts,
    OrderedClasses: _read_classes,
}
