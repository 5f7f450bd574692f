"""Splines and polynomials: their size checks, and how they keep a design at full rank."""

from collections.abc import Collection

import numpy as np

from cardioprob.design.expressions import Factor, Node
from cardioprob.design.formula import Formula, Part, Term
from cardioprob.design.grammar import Basis
from cardioprob.errors import DataError, FormulaError

CUBIC_SPLINES = ("cr", "cs", "cc")


def spans_operand(node: Node) -> bool:
    """Whether a learned call's columns and a constant span every straight line in its operand."""
    options = dict(node.options)
    degree = node.get_argument(2, "degree")
    is_restricted = not options.keys().isdisjoint({"extrapolation", "constraints", "cyclic"})
    return not (node.calls("cc") or degree == 0 or is_restricted)


def check_size(node: Node, values: np.ndarray, *, is_centred: bool) -> None:
    """Refuse a `df` or `degree` that the basis or the distinct `values` cannot support."""
    if not node.calls(*CUBIC_SPLINES, "bs", "poly"):
        return
    option = "degree" if node.calls("poly") else "df"
    size = node.get_argument(0, option)
    if size is None:
        return
    if not isinstance(size, int) or size < 1:
        raise FormulaError(f"In {node.text}, {option} must be an integer >= 1; got {size!r}.")
    variable = node.operands[0].text
    if node.calls("cr", "cs") and size < (minimum := 2 if is_centred else 3):
        raise FormulaError(
            f"{node.text} has no interior knot, so it is a straight line. Write {variable} "
            f"itself, or use df >= {minimum}."
        )
    required_count = size + 1 if is_centred else size
    # The first rows usually have enough distinct values, which avoids sorting a large column.
    if len(np.unique(values[:1000])) <= size and (count := len(np.unique(values))) < required_count:
        raise DataError(
            f"{node.text} needs {required_count} distinct values, but {variable} has {count}. "
            f"Use a smaller {option}, or C({variable})."
        )


def check_knots(node: Node, basis: np.ndarray | Basis) -> None:
    """Refuse a B-spline in which tied or outlying knots leave a column of zeros."""
    if node.calls("bs") and isinstance(basis, dict) and not all(map(np.any, basis.values())):
        raise DataError(
            f"{node.text} has a basis function that is 0 in every row, because its knots are tied "
            "or have no values between them. Use a smaller df, other knots, or cr."
        )


def find_centred_factors(formula: Formula, categorical: Collection[Factor]) -> set[Factor]:
    """The factors whose splines must be centred, because other terms span their sum.

    An uncentred cubic spline's columns add up to 1, as a categorical factor's indicators do.
    """
    centred = {f for part in formula.parts if part.intercept for term in part.terms for f in term}
    for part in formula.parts:
        summing_to_one = set(categorical)
        for term in part.terms:
            for factor in (f for f in term if f.node.calls(*CUBIC_SPLINES)):
                others = [other for other in part.terms if factor not in other]
                if _spans_margin(others, set(term) - {factor}, summing_to_one):
                    centred.add(factor)
                elif factor not in centred:
                    summing_to_one.add(factor)
    return centred


def find_implied_terms(
    formula: Formula, part: Part, categorical: Collection[Factor], spanning: Collection[str]
) -> list[Term]:
    """Terms that are not written but that a basis spans, as ``cr(age, df=3)`` spans ``age``."""
    by_text = {factor.node.text: factor for factor in formula.factors}
    implied = []
    for term in part.terms:
        for factor in (f for f in term if f.node.text in spanning and f.node.operands):
            operand = by_text.get(factor.node.operands[0].text)
            if operand and _spans_margin(part.terms, set(term) - {factor}, categorical):
                implied.append(tuple(operand if f == factor else f for f in term))
    written = [set(term) for term in part.terms]
    return [term for term in dict.fromkeys(implied) if set(term) not in written]


def _spans_margin(
    terms: Collection[Term], margin: set[Factor], summing_to_one: Collection[Factor]
) -> bool:
    return any(
        margin <= set(term) and all(factor in summing_to_one for factor in set(term) - margin)
        for term in terms
    )
