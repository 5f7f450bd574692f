"""Computing a checked expression on a cohort."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, Column, as_categories, as_numbers, plain
from cardioprob.data.labels import Level
from cardioprob.design import bases, grammar
from cardioprob.design.expressions import FUNCTIONS, MEMBERSHIPS, OPERATORS, Node
from cardioprob.design.grammar import Basis
from cardioprob.design.knots import compute_ramp_knots
from cardioprob.design.state import CallState, DesignState
from cardioprob.errors import CardioprobError, DataError, FormulaError
from cardioprob.likelihoods import memberships

type NodeValue = Column | Basis


def evaluate_node(
    node: Node, cohort: Cohort, state: DesignState, *, centred: bool | None = None
) -> NodeValue:
    """An expression's values, which must be finite.

    Knots and scalings come from `state`. If `centred` is given, those that it lacks are learned
    from the cohort, and `centred` decides whether a spline gets a centring constraint.
    """
    if node.kind == "name":
        return cohort.columns[node.name]
    with np.errstate(all="ignore"):
        if node.calls("C"):
            return as_categories(evaluate_column(node.operands[0], cohort, state, centred=centred))
        value = _apply_function(node, cohort, state, centred)
    for column in value.values() if isinstance(value, dict) else (value,):
        if not (is_finite := np.isfinite(column)).all():
            row = int(is_finite.argmin())
            cells = [f"{name} = {_get_cell(cohort, name, row)!r}" for name in node.variables]
            condition = f", where {', '.join(cells)}" if cells else ""
            raise DataError(
                f"{node.text} has no finite value in {cohort.locate(row)}{condition}. Correct the "
                "value or change the term."
            )
    return value


def evaluate_column(
    node: Node, cohort: Cohort, state: DesignState, *, centred: bool | None = None
) -> Column:
    """An expression that must be one column."""
    value = evaluate_node(node, cohort, state, centred=centred)
    if isinstance(value, dict):
        raise FormulaError(f"{node.text} has several columns, so it cannot be used inside a call.")
    return value


def evaluate_numeric(
    node: Node, cohort: Cohort, state: DesignState, *, centred: bool | None = None, remedy: str = ""
) -> np.ndarray:
    """An expression that must be one column of numbers."""
    column = evaluate_column(node, cohort, state, centred=centred)
    return np.asarray(as_numbers(column, node.text, cohort.locate, remedy), dtype=float)


def evaluate_basis(node: Node, points: np.ndarray, state: DesignState) -> Basis:
    """A spline or polynomial basis at given values of its operand."""
    call = replace(node, operands=(Node("name", "x", text="x"),))
    cohort = Cohort({"x": points}, pd.RangeIndex(len(points)))
    return cast(Basis, evaluate_node(call, cohort, state))


def _get_cell(cohort: Cohort, name: str, row: int) -> Level:
    column = cohort.columns[name]
    if isinstance(column, Categories):
        return column.levels[column.codes[row]]
    return plain(column[row])


def _apply_function(
    node: Node, cohort: Cohort, state: DesignState, centred: bool | None
) -> np.ndarray | Basis:
    if node.kind == "constant":
        return cast(np.ndarray, np.float64(cast(float, node.value)))  # it broadcasts as an array
    if node.operands[-1].kind == "level":
        return _compare_with_level(node, cohort, state, centred)
    operands = [
        evaluate_numeric(operand, cohort, state, centred=centred) for operand in node.operands
    ]
    if node.kind == "operator" or node.name in FUNCTIONS:
        function = OPERATORS[node.operator] if node.kind == "operator" else FUNCTIONS[node.name]
        return np.asarray(function(*operands), dtype=float)
    try:
        if centred is not None and node.text not in state:
            state[node.text] = _learn_state(node, cohort.repeated(operands[0]), centred)
        if node.calls(*MEMBERSHIPS):
            membership = memberships.high if node.calls("high") else memberships.low
            return np.asarray(membership(operands[0], *state[node.text]["knots"]))
        return _apply_transform(node, operands[0], state[node.text], is_centred=False)
    except CardioprobError:
        raise
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        raise DataError(f"Cannot compute {node.text}: {str(error).rstrip('.')}.") from error


def _compare_with_level(
    node: Node, cohort: Cohort, state: DesignState, centred: bool | None
) -> np.ndarray:
    operand, level = node.operands[0], node.operands[1].name
    column = as_categories(evaluate_column(operand, cohort, state, centred=centred))
    if level not in column.levels:
        levels = ", ".join(map(repr, column.levels[:20]))
        raise DataError(f"In {node.text}, {level!r} is not among the levels: {levels}.")
    return OPERATORS[node.operator](column.codes, column.levels.index(level)).astype(float)


def _learn_state(node: Node, values: np.ndarray, is_centred: bool) -> CallState:
    if node.calls(*MEMBERSHIPS):
        stated = cast(tuple[float, ...], node.arguments)
        return {"knots": list(compute_ramp_knots(values, stated, is_rising=node.calls("high")))}
    state: CallState = {}
    bases.check_size(node, values, is_centred=is_centred)
    bases.check_knots(node, _apply_transform(node, values, state, is_centred=is_centred))
    if bases.spans_operand(node):
        state["spans_operand"] = True
    return state


def _apply_transform(
    node: Node, values: np.ndarray, state: CallState, *, is_centred: bool
) -> np.ndarray | Basis:
    options = dict(node.options)
    if node.calls("bs"):
        options.setdefault("extrapolation", "extend")
    elif is_centred and node.calls(*bases.CUBIC_SPLINES):
        # Otherwise its columns add up to the intercept.
        options.setdefault("constraints", "center")
    return grammar.apply_transform(node.name, values, node.arguments, options, state)
