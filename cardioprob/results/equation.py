"""A result as text in the data's units, complete enough to check by hand."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.design.encoding import Component
from cardioprob.design.evaluation import evaluate_basis
from cardioprob.design.expressions import LEARNED, MEMBERSHIPS, Node
from cardioprob.design.matrix import Design
from cardioprob.design.spec import DesignSpec
from cardioprob.design.state import CallState

type Term = tuple[float, str]
"""A coefficient and the text that it multiplies, which is empty for a constant."""

_INVERSE_LINKS = {"identity": "eta", "log": "exp(eta)", "logit": "1 / (1 + exp(-eta))"}


class Equation(NamedTuple):
    """A model's lines. `memberships`, if given, replace the definitions of the formula's own."""

    lines: list[str]
    memberships: list[str] | None = None


class _Piece(NamedTuple):
    """A range on which a basis is one polynomial in ``x - origin``."""

    condition: str
    origin: float
    start: float
    end: float


def format_equation(design: Design, equation: Equation, caveats: list[str]) -> str:
    """The lines of the model, then the definitions of its columns, then the caveats."""
    lines, definitions = list(equation.lines), _list_definitions(design)
    if equation.memberships is not None:
        others = [line for line in definitions if not line.startswith(MEMBERSHIPS)]
        definitions = equation.memberships + others
    if definitions:
        lines += ["", "where", *definitions]
    return "\n\n".join(["\n".join(lines), *caveats])


def build_family_equation(spec: DesignSpec, params: pd.Series, coefficients: pd.Series) -> Equation:
    """The lines of any family: its linear predictors, its parameters and its mean."""
    family, design, outcome = spec.family, spec.design, spec.design.formula.outcome.text
    lines = [format_predictor(design, coefficients, "eta")]
    for part, name in enumerate(family.linear_params, 1):
        lines.append(format_predictor(design, coefficients, name, part, f"{name}."))
    lines += [f"{name} = {format_value(params[name])}" for name in family.params]
    arguments = ", ".join(["eta", *family.linear_params, *family.params])
    family_name = type(family).__name__
    lines.append(f"{outcome} ~ {family_name}({arguments})")
    mean = _INVERSE_LINKS[family.link] if family.link else f"{family_name}.mean({arguments})"
    if spec.outcome.has_event:
        return Equation([*lines, f"P({outcome} = {spec.outcome.levels[1]}) = {mean}"])
    return Equation([*lines, f"E[{outcome}] = {mean}"])


def format_logistic_risk(spec: DesignSpec) -> str:
    """The line that maps `eta` to the probability of the event."""
    outcome, event = spec.design.formula.outcome.text, spec.outcome.levels[1]
    return f"P({outcome} = {event}) = {_INVERSE_LINKS['logit']}"


def format_predictor(
    design: Design,
    coefficients: pd.Series,
    name: str,
    part: int = 0,
    prefix: str = "",
    *,
    include_offsets: bool = True,
) -> str:
    """A linear predictor, from the `coefficients` that are named `prefix` and a column."""
    names, components = design.encoding.names, design.encoding.components
    # Without a prefix, a column of another part could have the name of a family's parameter.
    columns = range(len(names)) if prefix else sorted(design.encoding.parts[part])
    terms = [
        (coefficients[prefix + names[column]], format_product(design, components[column]))
        for column in columns
        if prefix + names[column] in coefficients
    ]
    if include_offsets:
        terms += [(1, f"({offset.node.text})") for offset in design.formula.parts[part].offsets]
    return f"{name} = {format_sum(terms)}"


def format_value(value: float) -> str:
    """A number with 12 significant digits."""
    return f"{value:.12g}".replace("inf", "∞").replace("nan", "undetermined")


def format_difference(text: str, value: float) -> str:
    """`text` minus `value`, with one sign."""
    return f"{text} {'-' if value >= 0 else '+'} {format_value(abs(value))}"


def format_sum(terms: Iterable[Term], separator: str = "\n    ") -> str:
    """A sum of terms, by default with one on each line."""
    summands = []
    for coefficient, text in terms:
        signed = f"{'-' if coefficient < 0 else '+'} {format_value(abs(coefficient))}"
        summands.append(f"{signed} * {text}" if text else signed)
    return separator.join(summands).removeprefix("+ ") or "0"


def format_product(design: Design, components: Iterable[Component]) -> str:
    """A column of the design, which is empty for the intercept."""
    return " * ".join(_format_component(design, component) for component in components)


def format_membership(node: Node, lower: float, upper: float, rounding: float = 0.0) -> str:
    """The definition of a membership, whose corners are softplus curves if `rounding` > 0."""
    operand, width = node.operands[0], format_value(upper - lower)
    x = f"({operand.text})" if operand.operands else operand.text
    ramp = f"min(1, max(0, ({format_difference(x, lower)}) / {width}))"
    if rounding:
        scale = format_value(rounding)
        first, second = (
            f"log(1 + exp(({format_difference(x, knot)}) / {scale}))" for knot in (lower, upper)
        )
        ramp = f"({first} - {second}) * {scale} / {width}"
    return f"{node.text} = 1 - {ramp}" if node.calls("low") else f"{node.text} = {ramp}"


def _format_component(design: Design, component: Component) -> str:
    node = design.formula.factors[component.factor].node
    if component.table is None:
        return f"({component.name})" if node.kind == "operator" else component.name
    variable, levels = (node.operands or [node])[0].text, design.factor_codings[component.factor][1]
    indicators = [
        (value, f"({variable} == {level!r})")
        for value, level in zip(component.table, levels, strict=True)
        if value
    ]
    if len(indicators) == 1 and indicators[0][0] == 1:
        return indicators[0][1]
    return f"({format_sum(indicators, ' ')})"


def _list_definitions(design: Design) -> list[str]:
    """The definition of each transform that learned something from the training data."""
    nodes = {node.text: node for node in design.formula.nodes if node.calls(*LEARNED, *MEMBERSHIPS)}
    lines = []
    for text, node in nodes.items():
        state = design.state[text]
        if node.calls(*MEMBERSHIPS):
            lines.append(format_membership(node, *state["knots"]))
        elif "ddof" in state:
            centred = format_difference(node.operands[0].text, state["center"] or 0)
            lines.append(f"{text} = ({centred}) / {format_value(state['scale'] or 1)}")
        else:
            lines += _format_polynomials(node, state)
    return lines


def _format_polynomials(node: Node, state: CallState) -> list[str]:
    """A basis is a polynomial between knots. Each is recovered exactly from a few of its values."""
    x = node.operands[0].text

    def evaluate_columns(values: np.ndarray) -> dict[str, np.ndarray]:
        return evaluate_basis(node, values, {node.text: state})

    if node.calls("poly"):
        centre = state["alpha"][0] if "alpha" in state else 0.0
        sd = np.sqrt(state["norms2"][1] / state["norms2"][0]) if "alpha" in state else 1.0
        degree = len(evaluate_columns(np.zeros(1)))
        pieces = [_Piece("", centre, centre - 2 * sd, centre + 2 * sd)]
    else:
        degree = state["knots"].count(min(state["knots"])) - 1 if node.calls("bs") else 3
        pieces = _list_spline_pieces(node, np.unique(state["knots"]))
    lines = []
    for condition, origin, start, end in pieces:
        width = end - start
        points = start + width * (np.arange(degree + 1) + 0.5) / (degree + 1)
        for label, values in evaluate_columns(points).items():
            scaled = np.polynomial.polynomial.polyfit((points - origin) / width, values, degree)
            powers = np.flatnonzero(np.abs(scaled) > 1e-11 * np.abs(scaled).max()).tolist()
            base = f"({format_difference(x, origin)})"
            terms = [
                (scaled[power] / width**power, f"{base}^{power}" if power else "")
                for power in powers
            ]
            lines.append(f"{node.text}{label} = {format_sum(terms, ' ')}{condition}")
    return lines


def _list_spline_pieces(node: Node, knots: np.ndarray) -> list[_Piece]:
    x = node.operands[0].text
    pieces = [
        _Piece(f" for {format_value(start)} <= {x} <= {format_value(end)}", start, start, end)
        for start, end in pairwise(knots)
    ]
    if node.calls("cc") or dict(node.options).get("extrapolation", "extend") != "extend":
        return pieces
    first, last = knots[0], knots[-1]
    return [
        _Piece(f" for {x} < {format_value(first)}", first, first - (last - first), first),
        *pieces,
        _Piece(f" for {x} > {format_value(last)}", last, last, last + (last - first)),
    ]
