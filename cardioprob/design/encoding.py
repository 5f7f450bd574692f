"""Which columns a formula's terms expand to, given each factor's levels."""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from cardioprob.data.labels import Level
from cardioprob.data.limits import MAX_COLUMNS
from cardioprob.design import grammar
from cardioprob.design.bases import find_implied_terms
from cardioprob.design.expressions import Contrast, Factor
from cardioprob.design.formula import Formula, Part
from cardioprob.errors import FormulaError

type FactorCoding = tuple[bool, tuple[Level, ...]]
"""Whether a factor is categorical, and its levels or the labels of its columns."""


class Component(NamedTuple):
    """One column of one factor. A categorical factor has its value by level in `table`."""

    name: str
    factor: int
    label: str
    table: np.ndarray | None


class Encoding(NamedTuple):
    """Design columns as products of components. A column that two parts share appears once."""

    names: tuple[str, ...]
    components: tuple[tuple[Component, ...], ...]
    parts: tuple[tuple[int, ...], ...]


@lru_cache(maxsize=512)
def build_encoding(
    formula: Formula,
    codings: tuple[FactorCoding, ...],
    spanning_calls: frozenset[str],
    levels_key: str,
) -> Encoding:
    """The design's columns.

    `spanning_calls` holds the text of each call whose columns span its operand. `levels_key` gives
    the equal levels 1 and True separate cache entries.
    """
    columns: dict[str, tuple[Component, ...]] = {}
    names_by_part = []
    for part in formula.parts:
        names = []
        for term in _list_scoped_terms(formula, part, codings, spanning_calls):
            choices = [
                _list_components(formula.factors[index], index, codings[index], is_reduced)
                for index, is_reduced in term
            ]
            # The first factor varies fastest, as in R.
            for reversed_components in product(*reversed(choices)):
                names.append(_add_column(columns, reversed_components[::-1]))
        names_by_part.append(names)
    _check_size(len(columns))
    indices = {name: index for index, name in enumerate(columns)}
    parts = tuple(tuple(indices[name] for name in names) for names in names_by_part)
    return Encoding(tuple(columns), tuple(columns.values()), parts)


def _list_scoped_terms(
    formula: Formula, part: Part, codings: tuple[FactorCoding, ...], spanning_calls: frozenset[str]
) -> list[list[tuple[int, bool]]]:
    """`grammar.list_scoped_terms` for one part, with its size checked before and after."""
    indices = {factor: index for index, factor in enumerate(formula.factors)}
    categorical = frozenset(index for index, coding in enumerate(codings) if coding[0])

    def count_columns(index: int, is_reduced: bool) -> int:
        label_count = len(codings[index][1])
        return label_count - 1 if is_reduced else label_count

    terms = tuple(tuple(indices[factor] for factor in term) for term in part.terms)
    min_sizes = ([max(count_columns(i, i in categorical), 1) for i in term] for term in terms)
    _check_size(sum(map(math.prod, min_sizes)))
    _check_size(max(2 ** len(categorical.intersection(term)) for term in terms))
    categorical_factors = {formula.factors[index] for index in categorical}
    implied = tuple(
        tuple(indices[factor] for factor in term)
        for term in find_implied_terms(formula, part, categorical_factors, spanning_calls)
    )
    scoped = grammar.list_scoped_terms(terms, categorical, implied)
    _check_size(sum(math.prod(count_columns(*factor) for factor in term) for term in scoped))
    return scoped


def _add_column(
    columns: dict[str, tuple[Component, ...]], components: tuple[Component, ...]
) -> str:
    name = ":".join(component.name for component in components) or "Intercept"
    existing = columns.setdefault(name, components)
    is_same = [(c.name, c.factor) for c in existing] == [(c.name, c.factor) for c in components]
    if not is_same or (components and name == "Intercept"):
        raise FormulaError(f"Two different terms are both called {name!r}. Rename the column.")
    return name


def _check_size(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise FormulaError(
            f"The formula expands to {column_count:,} columns or more; the limit is "
            f"{MAX_COLUMNS:,}."
        )


def _list_components(
    factor: Factor, index: int, coding: FactorCoding, is_reduced: bool
) -> list[Component]:
    is_categorical, labels = coding
    if not is_categorical:
        return [Component(f"{factor.text}{label}", index, str(label), None) for label in labels]
    contrast = factor.node.contrast or Contrast()
    try:
        suffixes, matrix = grammar.build_contrast_matrix(contrast, labels, is_reduced)
    except (ValueError, TypeError) as error:
        raise FormulaError(f"Cannot code {factor.text}: {error}") from error
    return [
        Component(factor.text + suffix, index, suffix, values)
        for suffix, values in zip(suffixes, matrix, strict=True)
    ]
