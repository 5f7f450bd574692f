"""What the calls of a formula learn from the training data."""

from typing import TypedDict


class CallState(TypedDict, total=False):
    """One call's learned values. All keys but `spans_operand` are those of formulaic's transforms.

    `spans_operand` is present if the call's columns and a constant span every straight line in its
    operand. A result from a file in format 1 lacks it, and so keeps the coding of its fit.
    """

    spans_operand: bool
    # scale, center and standardize
    center: float | None
    scale: float | None
    ddof: float
    # Orthogonal polynomials: the coefficients of their three-term recurrence
    alpha: list[float]
    norms2: list[float]
    # Splines; a membership has only `knots`
    knots: list[float]
    lower_bound: float
    upper_bound: float
    constraints: list[list[float]] | None
    cyclic: bool


type DesignState = dict[str, CallState]
"""The state of each call, by the call's text."""
