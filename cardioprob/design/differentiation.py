"""Exact derivatives of a design with respect to one variable, by forward differentiation.

At a kink the derivative is the mean of those on its two sides. Where the variable is 0 and cannot
be negative, it is the derivative from the right.
"""

__lazy_modules__ = ["scipy.interpolate"]

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import cast

import numpy as np
import scipy.interpolate
from numpy.polynomial import polynomial

from cardioprob.data.cohort import Cohort
from cardioprob.design.encoding import Component
from cardioprob.design.evaluation import NodeValue, evaluate_basis, evaluate_numeric
from cardioprob.design.expressions import MEMBERSHIPS, Node
from cardioprob.design.grammar import Basis
from cardioprob.design.spec import DesignSpec
from cardioprob.design.state import DesignState

type Derivative = np.ndarray | float

# The partial derivative in each operand, as a function of the operands' values.
_PARTIALS: dict[object, tuple[Callable[..., Derivative], ...]] = {
    ast.Add: (lambda a, b: 1.0, lambda a, b: 1.0),
    ast.Sub: (lambda a, b: 1.0, lambda a, b: -1.0),
    ast.Mult: (lambda a, b: b, lambda a, b: a),
    ast.Div: (lambda a, b: 1 / b, lambda a, b: -a / b / b),
    ast.Pow: (
        lambda a, b: np.where(b == 0, 0, b * a ** (b - 1)),
        lambda a, b: np.where(a == 0, 0, a**b * np.log(a)),
    ),
    ast.USub: (lambda a: -1.0,),
    ast.UAdd: (lambda a: 1.0,),
    "I": (lambda a: 1.0,),
    "log": (lambda a: 1 / a,),
    "log2": (lambda a: 1 / (a * np.log(2)),),
    "log10": (lambda a: 1 / (a * np.log(10)),),
    "log1p": (lambda a: 1 / (1 + a),),
    "exp": (np.exp,),
    "sqrt": (lambda a: 0.5 / np.sqrt(a),),
}


@dataclass(frozen=True, eq=False)
class Differentiator:
    """Derivatives with respect to `variable`, at the rows of a conformed cohort."""

    spec: DesignSpec
    cohort: Cohort
    variable: str
    is_non_negative: bool

    def differentiate_columns(self, columns: Sequence[int]) -> np.ndarray:
        """The derivatives of standardised design columns, by column and row."""
        design, result = self.spec.design, np.zeros((len(columns), len(self.cohort)))
        factor_cache: dict[int, NodeValue] = {}
        derivatives = {
            index: self.differentiate_node(factor.node)
            for index, factor in enumerate(design.formula.factors)
            if self.variable in factor.node.variables
        }
        for row, column in zip(result, columns, strict=True):
            components = design.encoding.components[column]
            for component in components:
                if component.factor not in derivatives:
                    continue
                others = (
                    design.compute_component(other, self.cohort, factor_cache)
                    for other in components
                    if other is not component
                )
                derivative = self._select_component(component, derivatives[component.factor])
                row += reduce(np.multiply, others, derivative / self.spec.scale[column])
        return result

    def differentiate_offsets(self) -> np.ndarray:
        """The derivatives of `DesignSpec.compute_offsets`."""
        offset_terms = self.spec.list_offset_terms()
        result = np.zeros((len(offset_terms), len(self.cohort)))
        for row, terms in zip(result, offset_terms, strict=True):
            for node, divisor in terms:
                row += self._differentiate_column(node) / divisor
        return result

    def _select_component(self, component: Component, derivative: Derivative | Basis) -> Derivative:
        derivative = derivative[component.label] if isinstance(derivative, dict) else derivative
        minimum, maximum = self.spec.design.ranges.get(component.name, (-1, 1))
        return derivative * (2 / (maximum - minimum))

    def _differentiate_column(self, node: Node) -> Derivative:
        return cast(Derivative, self.differentiate_node(node))  # evaluation refused a basis here

    def differentiate_node(self, node: Node) -> Derivative | Basis:
        """An expression's derivative."""
        if self.variable not in node.variables:
            return 0.0
        if node.kind == "name":
            return 1.0
        state = self.spec.design.state
        operands = [evaluate_numeric(operand, self.cohort, state) for operand in node.operands]
        tangents = [self._differentiate_column(operand) for operand in node.operands]
        with np.errstate(all="ignore"):
            if node.value in _PARTIALS:
                return sum(
                    np.where(tangent == 0, 0, partial(*operands) * tangent)
                    for partial, tangent in zip(_PARTIALS[node.value], tangents, strict=True)
                )
            if node.calls("abs", "minimum", "maximum", *MEMBERSHIPS):
                return self._differentiate_piecewise_linear(node, operands, tangents)
            if node.calls("scale", "center", "standardize"):
                return tangents[0] / (state[node.text].get("scale") or 1.0)
            if node.calls("poly", "cr", "cs", "cc", "bs"):
                rule = _differentiate_poly if node.calls("poly") else _differentiate_spline
                slopes = rule(node, operands[0], state)
                return {label: slope * tangents[0] for label, slope in slopes.items()}
        return 0.0  # comparisons and logical operators are piecewise constant

    def _differentiate_piecewise_linear(
        self, node: Node, operands: list[np.ndarray], tangents: list[Derivative]
    ) -> np.ndarray:
        is_one_sided = self.is_non_negative & (np.asarray(self.cohort.columns[self.variable]) == 0)

        def compute_step(difference: np.ndarray, tangent: Derivative) -> np.ndarray:
            return np.heaviside(difference, np.where(is_one_sided, tangent > 0, 0.5))

        value, tangent = operands[0], tangents[0]
        if node.calls("abs"):
            return (2 * compute_step(value, tangent) - 1) * tangent
        if node.calls(*MEMBERSHIPS):
            lower, upper = self.spec.design.state[node.text]["knots"]
            inside = compute_step(value - lower, tangent) - compute_step(value - upper, tangent)
            return inside * tangent / (upper - lower if node.calls("high") else lower - upper)
        first_is_larger = compute_step(value - operands[1], tangent - tangents[1])
        weight = first_is_larger if node.calls("maximum") else 1 - first_is_larger
        return weight * tangent + (1 - weight) * tangents[1]


def _differentiate_poly(node: Node, x: np.ndarray, state: DesignState) -> Basis:
    """Differentiate raw powers, or the three-term recurrence of orthogonal polynomials."""
    labels, learned = list(evaluate_basis(node, x[:1], state)), state[node.text]
    if "alpha" not in learned:
        return {label: (power + 1) * x**power for power, label in enumerate(labels)}
    norms = learned["norms2"]
    result: Basis = {}
    values: tuple[Derivative, Derivative] = 0.0, 1.0
    slopes: tuple[Derivative, Derivative] = 0.0, 0.0
    for degree, label in enumerate(labels):
        centred = x - learned["alpha"][degree]
        ratio = norms[degree] / norms[degree - 1] if degree else 0.0
        slopes = slopes[1], values[1] + centred * slopes[1] - ratio * slopes[0]
        values = values[1], centred * values[1] - ratio * values[0]
        result[label] = np.asarray(slopes[1] / np.sqrt(norms[degree + 1]))
    return result


def _differentiate_spline(node: Node, x: np.ndarray, state: DesignState) -> Basis:
    """Differentiate the polynomial of each interval, which degree + 1 values determine exactly."""
    all_knots = np.array(state[node.text]["knots"])
    knots = np.unique(all_knots)
    degree = int(np.sum(all_knots == knots[0])) - 1 if node.calls("bs") else 3
    span = knots[-1] - knots[0]
    edges = np.concatenate([[knots[0] - span], knots, [knots[-1] + span]])
    if node.calls("cc") and dict(node.options).get("extrapolation", "extend") == "extend":
        x = np.where((x < knots[0]) | (x > knots[-1]), knots[0] + (x - knots[0]) % span, x)
    # A boundary knot belongs to the interval inside it, and an inner knot to both adjacent ones.
    left = np.searchsorted(knots, x, "left") + (x == knots[0])
    right = np.searchsorted(knots, x, "right") - (x == knots[-1])
    labels = list(evaluate_basis(node, knots[:1], state))
    result = np.zeros((len(labels), len(x)))
    for interval in np.union1d(left, right):
        is_outside = interval in (0, len(knots))
        interval_degree = 1 if is_outside and not node.calls("bs") else degree
        nodes = (np.arange(interval_degree + 1) + 0.5) / (interval_degree + 1)
        start, width = edges[interval], edges[interval + 1] - edges[interval]
        basis = np.array(list(evaluate_basis(node, start + width * nodes, state).values()))
        slope = polynomial.polyder(polynomial.polyfit(nodes, basis.T, interval_degree)) / width
        weight = 0.5 * (left == interval) + 0.5 * (right == interval)
        rows = np.flatnonzero(weight)
        result[:, rows] += weight[rows] * polynomial.polyval((x[rows] - start) / width, slope)
    if node.calls("bs") and degree > 1:
        # Interpolation loses the small slopes of an interval that an outlier has made very wide.
        inside = (x >= knots[0]) & (x <= knots[-1])
        coefficients = np.eye(len(all_knots) - degree - 1)[:, -len(labels) :]
        spline = scipy.interpolate.BSpline(all_knots, coefficients, degree)
        result[:, inside] = spline(x[inside], 1).T
    return dict(zip(labels, result, strict=True))
