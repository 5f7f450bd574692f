"""From a cohort to design columns, the same way for training and for new patients."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, as_categories, as_numbers, recode
from cardioprob.data.labels import Level
from cardioprob.data.limits import MAX_LEVELS
from cardioprob.data.outcomes import find_labelled_coding
from cardioprob.design.bases import find_centred_factors
from cardioprob.design.encoding import Component, Encoding, FactorCoding, build_encoding
from cardioprob.design.evaluation import NodeValue, evaluate_node, evaluate_numeric
from cardioprob.design.expressions import Factor
from cardioprob.design.formula import Formula
from cardioprob.design.state import DesignState
from cardioprob.design.text_columns import check_inferred_categories
from cardioprob.errors import DataError

type CentreAndScale = tuple[np.ndarray, np.ndarray]
type Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Design:
    """A formula with all that it learned from the training data. It holds no rows.

    `levels` belong to the categorical inputs, `state` (knots and scalings) to the calls, and
    `ranges` to the components of a rescaled formula.
    """

    formula: Formula
    levels: dict[str, tuple[Level, ...]]
    factor_codings: tuple[FactorCoding, ...]
    state: DesignState
    ranges: dict[str, tuple[float, float]]

    @cached_property
    def encoding(self) -> Encoding:
        """The columns' names and components."""
        spanning_calls = frozenset(
            text for text, state in self.state.items() if state.get("spans_operand")
        )
        levels_key = repr(
            [labels[0] for is_categorical, labels in self.factor_codings if is_categorical]
        )
        return build_encoding(self.formula, self.factor_codings, spanning_calls, levels_key)

    def conform_cohort(self, cohort: Cohort) -> Cohort:
        """Code a cohort's categories as in training. Refuse new levels, and text for numbers."""
        columns = dict(cohort.columns)
        for name in self.formula.inputs:
            column = columns[name]
            if name in self.levels:
                columns[name] = recode(
                    as_categories(column), self.levels[name], name, cohort.locate
                )
            else:
                columns[name] = as_numbers(column, name, cohort.locate)
        return replace(cohort, columns=columns)

    def build_matrix(self, cohort: Cohort, scaling: CentreAndScale | None = None) -> np.ndarray:
        """All the columns of a conformed cohort, by column and row, as in `fill_columns`."""
        x = np.empty((len(self.encoding.names), len(cohort)))
        self.fill_columns(x, cohort, range(len(x)), scaling)
        return x

    def fill_columns(
        self,
        x: np.ndarray,
        cohort: Cohort,
        columns: Iterable[int],
        scaling: CentreAndScale | None = None,
    ) -> None:
        """Write some of the design's columns into `x`, standardised by `scaling` if it is given."""
        factor_cache: dict[int, NodeValue] = {}
        component_cache: dict[str, np.ndarray] = {}
        for column in columns:
            components = self.encoding.components[column]
            product: np.ndarray | float = 1.0
            for position, component in enumerate(components):
                if (values := component_cache.get(component.name)) is None:
                    values = self.compute_component(component, cohort, factor_cache)
                    component_cache[component.name] = values
                if position:
                    values = np.multiply(product, values, out=x[column], dtype=float)
                product = values
            centre, scale = (0, 1) if scaling is None else (scaling[0][column], scaling[1][column])
            if centre or len(components) < 2:  # a product of several is in x already
                np.subtract(product, centre, out=x[column], dtype=float)
            if scale != 1:
                x[column] *= 1 / scale

    def compute_component(
        self, component: Component, cohort: Cohort, factor_cache: dict[int, NodeValue]
    ) -> np.ndarray:
        """One column of one factor. `factor_cache` has the factors computed for this cohort."""
        if component.factor not in factor_cache:
            factor_cache[component.factor] = self._evaluate_factor(component.factor, cohort)
        factor = factor_cache[component.factor]
        if isinstance(factor, Categories):
            value = cast(np.ndarray, component.table).take(factor.codes)
        else:
            value = factor[component.label] if isinstance(factor, dict) else factor
        if component.name in self.ranges:
            minimum, maximum = self.ranges[component.name]
            value = np.subtract(value, (maximum + minimum) / 2, dtype=float)
            value *= 2 / (maximum - minimum)
        return value

    def _evaluate_factor(self, index: int, cohort: Cohort) -> NodeValue:
        factor, (_, levels) = self.formula.factors[index], self.factor_codings[index]
        value = evaluate_node(factor.node, cohort, self.state)
        if isinstance(value, Categories):
            return recode(value, levels, factor.text, cohort.locate)
        return value

    def compute_offsets(self, cohort: Cohort) -> np.ndarray:
        """The sum of each part's offsets, by part and row."""
        total = np.zeros((len(self.formula.parts), len(cohort)))
        for row, part in zip(total, self.formula.parts, strict=True):
            for offset in part.offsets:
                row += evaluate_numeric(offset.node, cohort, self.state)
        return total

    def find_columns_of(self, variable: str) -> list[int]:
        """The design columns that change with a variable."""
        factors = enumerate(self.formula.factors)
        dependent = {index for index, factor in factors if variable in factor.node.variables}
        return [
            column
            for column, components in enumerate(self.encoding.components)
            if any(component.factor in dependent for component in components)
        ]


def learn_design(
    formula: Formula, cohort: Cohort, ranges: Ranges | None = None
) -> tuple[Design, Cohort]:
    """Learn levels, knots and ranges from a cohort, and return it conformed."""
    levels = {}
    for name in formula.inputs:
        if isinstance(column := cohort.columns[name], Categories):
            if column.is_inferred and name not in formula.declared_categorical:
                check_inferred_categories(column, name, cohort)
            levels[str(name)] = _learn_levels(column, name)
        elif name in cohort.labels and (coding := _find_reversed_coding(formula, cohort, name)):
            levels[str(name)] = coding
    state: DesignState = {}
    cohort = Design(formula, levels, (), state, {}).conform_cohort(cohort) if levels else cohort
    categorical = {f for f in formula.factors if f.node.calls("C") or f.node.text in levels}
    centred = find_centred_factors(formula, categorical)
    codings = tuple(_learn_coding(f, cohort, state, f in centred) for f in formula.factors)
    for offset in (offset for part in formula.parts for offset in part.offsets):
        evaluate_numeric(offset.node, cohort, state, centred=False)
    design = Design(formula, levels, codings, state, {})
    if formula.rescaled:
        design = replace(design, ranges=_learn_ranges(design, cohort, ranges or {}))
    return design, cohort


def _find_reversed_coding(formula: Formula, cohort: Cohort, name: str) -> tuple[Level, ...] | None:
    """The codes of no and yes, where their order would turn a slope into "no against yes"."""
    use_count = sum(node.kind == "name" and node.value == name for node in formula.nodes)
    # A term without its margin spans more columns for a category than for a number.
    has_margins = all(
        {factor for factor in term if factor.text != name} in map(set, part.terms)
        for part in formula.parts
        for term in part.terms
    )
    if name not in formula.bare_names or use_count > 1 or not has_margins:
        return None
    labels = cohort.labels[name].discard_if_stale()
    coding = find_labelled_coding(labels, as_categories(cohort.columns[name]).levels)
    return coding if coding and coding[0] > coding[1] else None


def iterate_chunks(cohort: Cohort, size: int) -> Iterator[tuple[slice, Cohort]]:
    """A cohort in chunks of `size` rows, so that intermediate arrays fit in the CPU cache."""
    for start in range(0, len(cohort), size):
        rows = slice(start, start + size)
        yield rows, cohort.take(rows)


def describe_spelling_variants(design: Design) -> list[str]:
    """A warning for levels that differ only in letter case or spaces."""
    return [
        f"Column {name!r} has levels that differ only in case or spaces, and they were fitted as "
        f"different levels: {', '.join(map(repr, levels))}."
        for name, levels in design.levels.items()
        if len({str(level).strip().casefold() for level in levels}) < len(levels)
    ]


def _learn_levels(column: Categories, name: str) -> tuple[Level, ...]:
    levels = column.present()
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"{name!r} has {len(levels):,} levels; the limit is {MAX_LEVELS}. Group them."
        )
    if len(levels) < 2:
        raise DataError(f"Column {name!r} is constant: every row has {levels[0]!r}. Leave it out.")
    return levels


def _learn_coding(
    factor: Factor, cohort: Cohort, state: DesignState, is_centred: bool
) -> FactorCoding:
    value = evaluate_node(factor.node, cohort, state, centred=is_centred)
    if not isinstance(value, Categories):
        return False, tuple(value) if isinstance(value, dict) else ("",)
    if factor.node.kind == "name":
        return True, value.levels
    present, stated = _learn_levels(value, factor.text), factor.node.stated_levels
    if stated is None:
        return True, present
    present = recode(value, stated, factor.text, cohort.locate).present()
    return True, tuple(
        level for level in dict.fromkeys(stated) if level is not None and level in present
    )


def _learn_ranges(design: Design, cohort: Cohort, stated: Ranges) -> dict[str, tuple[float, float]]:
    ranges = {}
    factor_cache: dict[int, NodeValue] = {}
    main_effects = (column[0] for column in design.encoding.components if len(column) == 1)
    for component in main_effects:
        if component.name in stated:
            ranges[component.name] = stated[component.name]
        else:
            values = design.compute_component(component, cohort, factor_cache)
            ranges[component.name] = find_observed_range(values, component.name)
    return ranges


def find_observed_range(values: np.ndarray, name: str) -> tuple[float, float]:
    """The smallest and largest value, which must differ."""
    minimum, maximum = float(values.min()), float(values.max())
    if minimum == maximum:
        raise DataError(f"Column {name!r} is constant: every row has {minimum:g}.")
    return minimum, maximum
