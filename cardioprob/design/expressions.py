"""The factors of a formula, checked against an allowlist. Nothing reaches `eval`."""

import ast
import difflib
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cardioprob.data.limits import MAX_COLUMNS
from cardioprob.design.quoting import QUOTED
from cardioprob.design.r_equivalents import suggest_equivalent
from cardioprob.errors import FormulaError

OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
FUNCTIONS: dict[str, np.ufunc] = {"I": np.positive} | {
    name: getattr(np, name)
    for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "minimum", "maximum")
}
LEARNED = ("scale", "center", "standardize", "poly", "cr", "cs", "cc", "bs")
MEMBERSHIPS = ("low", "high")
_CALLABLE_NAMES = (*FUNCTIONS, *LEARNED, *MEMBERSHIPS, "C", "offset")
_CONTRASTS = {
    f"contr.{name}": name for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly")
}
_CONTRASTS |= {name.title(): name for name in ("treatment", "sum", "helmert", "diff", "poly")}
_CONSTANT_HINTS = {
    "TRUE": " Write True.",
    "FALSE": " Write False.",
    "c": " Write a list as [1, 2].",
}
_MAX_DEPTH = 40

type NodeKind = Literal["name", "constant", "level", "operator", "call"]
type Scalar = str | int | float | None
type Argument = Scalar | tuple[Scalar, ...] | Contrast


@dataclass(frozen=True)
class Contrast:
    """A coding of a categorical factor, by the name and arguments of formulaic's `contr`."""

    name: str = "treatment"
    arguments: tuple[Argument, ...] = ()
    options: tuple[tuple[str, Argument], ...] = ()


@dataclass(frozen=True)
class Node:
    """A node of a syntax tree.

    `value` is a column's name (`kind` "name"), a number, a level, an operator's type or a
    function's name. A call's `operands` are computed from the data. Its `arguments` and `options`
    are constants.
    """

    kind: NodeKind
    value: str | float | type[ast.AST]
    operands: tuple["Node", ...] = ()
    arguments: tuple[Argument, ...] = ()
    options: tuple[tuple[str, Argument], ...] = ()
    text: str = ""

    @property
    def name(self) -> str:
        """The name of a column or function, or the text of a level."""
        return str(self.value)

    @property
    def operator(self) -> type[ast.AST]:
        """The type of an operator; `ast.AST` for any other node."""
        return self.value if isinstance(self.value, type) else ast.AST

    @property
    def contrast(self) -> Contrast | None:
        """The contrast that a call of C states."""
        argument = self.get_argument(0, "contrasts")
        return argument if isinstance(argument, Contrast) else None

    @property
    def stated_levels(self) -> tuple[Scalar, ...] | None:
        """The `levels` that a call of C states."""
        levels = dict(self.options).get("levels")
        return levels if isinstance(levels, tuple) else None

    def get_argument(self, position: int, keyword: str) -> Argument:
        """A constant that is given by position or by keyword; None if it is absent."""
        if position < len(self.arguments):
            return self.arguments[position]
        return dict(self.options).get(keyword)

    def walk(self) -> list["Node"]:
        """This node and its descendants."""
        return [self, *(node for operand in self.operands for node in operand.walk())]

    def calls(self, *names: str) -> bool:
        """Whether this is a call of one of the named functions."""
        return self.kind == "call" and self.value in names

    @property
    def variables(self) -> list[str]:
        """The columns that it reads."""
        return list(dict.fromkeys(node.name for node in self.walk() if node.kind == "name"))


@dataclass(frozen=True)
class Factor:
    """One factor of a term. Factors with the same text are the same."""

    text: str
    node: Node = field(compare=False)


def parse_factor(text: str, is_column: bool) -> Factor:
    """Check a factor's syntax tree, and convert it to nodes, which hold no code."""
    if is_column:
        return Factor(text, Node("name", text, text=text))
    source = QUOTED.sub(lambda match: match[1] or f"Q({match[2]!r})", text)
    try:
        node = _convert_expression(ast.parse(source.strip(), mode="eval").body, 0)
    except FormulaError:
        raise
    except (
        SyntaxError,
        ValueError,
        TypeError,
        OverflowError,
        RecursionError,
        MemoryError,
    ) as error:
        raise FormulaError(f"Cannot read {text[:200]!r} in the formula.") from error
    if not node.variables:
        raise FormulaError(f"{text!r} in the formula names no column.")
    for inner in node.walk()[1:]:
        if inner.calls("C", "offset"):
            raise FormulaError(f"In {text!r}, {inner.value}(…) must be the outermost call.")
    return Factor(text, node)


def check_safety(node: Node) -> None:
    """Refuse a node whose evaluation could run other code, overwrite data or exhaust memory.

    These checks apply to a saved formula too, so no other check belongs here.
    """
    if node.kind == "operator":
        operand_count = OPERATORS[node.operator].nin
    elif node.kind == "call":
        operand_count = _count_operands(node.name, node.text)
    else:
        operand_count = 0
    if len(node.operands) != operand_count:  # a ufunc would write its result into a further one
        raise FormulaError(f"{node.text!r} must have {operand_count} operands.")
    if any(keyword.startswith("_") for keyword, _ in node.options):
        raise FormulaError(f"{node.text!r} has an option that is not allowed.")
    if node.contrast and node.contrast.name not in _CONTRASTS.values():
        raise FormulaError(f"{node.text!r} has a contrast that is not allowed.")
    sizes = [value for keyword, value in node.options if keyword in ("df", "degree")]
    if node.calls("poly", "cr", "cs", "cc", "bs"):
        sizes += node.arguments[: 3 if node.calls("bs") else 1]
    if any(isinstance(size, int | float) and size > MAX_COLUMNS for size in sizes):
        raise FormulaError(f"{node.text!r} exceeds the limit of {MAX_COLUMNS:,} columns.")


def _count_operands(name: str, text: str) -> int:
    """The number of a function's arguments that are computed from the data."""
    if name not in _CALLABLE_NAMES:
        similar = difflib.get_close_matches(name.lower(), _CALLABLE_NAMES, cutoff=0.75)
        suggestion = suggest_equivalent(text) if text.startswith(f"{name}(") else None
        alternatives = ", ".join(similar or _CALLABLE_NAMES)
        raise FormulaError(
            suggestion or f"{name[:80]!r} is not allowed in a formula. Use {alternatives}."
        )
    return FUNCTIONS[name].nin if name in FUNCTIONS else 1


def _convert_expression(tree: ast.expr, depth: int) -> Node:
    if depth > _MAX_DEPTH:
        raise FormulaError(f"An expression in the formula is nested more than {_MAX_DEPTH} deep.")
    operator_type: type[ast.AST] = ast.AST
    subtrees: list[ast.expr] = []
    match tree:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return Node("name", name, text=name)
        case ast.Constant(int(number) | float(number)):
            return Node("constant", float(number), text=str(number))
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as comparison], [ast.Constant(str(level))]):
            compared = (_convert_expression(left, depth + 1), Node("level", level))
            return Node("operator", type(comparison), compared, text=ast.unparse(tree))
        case ast.Call():
            return _convert_call(tree, depth)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            operator_type, subtrees = type(operator), [left, right]
        case ast.UnaryOp(unary_operator, operand):
            operator_type, subtrees = type(unary_operator), [operand]
    if operator_type not in OPERATORS:
        hint = " Write a power with **." if operator_type is ast.BitXor else ""
        if isinstance(tree, ast.BoolOp | ast.Compare):
            hint = " Join comparisons with & or |, as in I((age > 65) & (age < 80))."
        raise FormulaError(f"{ast.unparse(tree)[:200]!r} is not allowed in a formula.{hint}")
    operands = tuple(_convert_expression(subtree, depth + 1) for subtree in subtrees)
    return Node("operator", operator_type, operands, text=ast.unparse(tree))


def _convert_call(tree: ast.Call, depth: int) -> Node:
    name, text = ast.unparse(tree.func).removeprefix("np."), ast.unparse(tree)
    count = _count_operands(name, text)
    has_constants = len(tree.args) > count or tree.keywords
    if len(tree.args) < count or (has_constants and name in (*FUNCTIONS, "offset")):
        noun = "argument" if count == 1 else "arguments"
        hint = " For another base, use log2 or log10." if name == "log" else ""
        raise FormulaError(f"In {text!r}, {name} takes {count} {noun}.{hint}")
    operands = tuple(_convert_expression(argument, depth + 1) for argument in tree.args[:count])
    convert = _convert_coding_argument if name == "C" else _convert_constant
    arguments = tuple(map(convert, tree.args[count:]))
    options = tuple((str(keyword.arg), convert(keyword.value)) for keyword in tree.keywords)
    node = Node("call", name, operands, arguments, options, text)
    if not node.variables and name not in FUNCTIONS:
        raise FormulaError(f"{text!r} in the formula names no column.")
    if node.calls(*MEMBERSHIPS):
        _check_membership_arguments(node)
    elif node.calls("C"):
        _check_coding_arguments(node)
    check_safety(node)
    return node


def _get_leading_name(tree: ast.expr) -> str:
    return ast.unparse(tree.func if isinstance(tree, ast.Call) else tree)


def _convert_coding_argument(tree: ast.expr) -> Argument:
    if (name := _get_leading_name(tree)) not in _CONTRASTS:
        return _convert_constant(tree)
    call = tree if isinstance(tree, ast.Call) else ast.Call(tree, [], [])
    options = tuple(
        (
            "base" if keyword.arg == "reference" else str(keyword.arg),
            _convert_constant(keyword.value),
        )
        for keyword in call.keywords
    )
    return Contrast(_CONTRASTS[name], tuple(map(_convert_constant, call.args)), options)


def _convert_constant(tree: ast.expr) -> Argument:
    if isinstance(tree, ast.List | ast.Tuple):
        return tuple(map(_convert_scalar, tree.elts))
    return _convert_scalar(tree)


def _convert_scalar(tree: ast.expr) -> Scalar:
    if isinstance(tree, ast.Constant | ast.UnaryOp):
        value = ast.literal_eval(tree)
        if value is None or isinstance(value, str | int | float):
            return value
    hint = _CONSTANT_HINTS.get(_get_leading_name(tree), "")
    raise FormulaError(
        f"{ast.unparse(tree)[:200]!r} in the formula must be a number or text.{hint}"
    )


def _check_membership_arguments(node: Node) -> None:
    knots = [float(knot) for knot in node.arguments if isinstance(knot, int | float)]
    are_finite = len(knots) == len(node.arguments) and np.isfinite(knots).all()
    are_valid = len(knots) < 2 or (len(knots) == 2 and knots[0] < knots[1])
    if node.options or not are_finite or not are_valid:
        raise FormulaError(
            f"In {node.text!r}, give two increasing knots, one critical value, or neither."
        )


def _check_coding_arguments(node: Node) -> None:
    keywords = set(dict(node.options))
    has_unknown_arguments = not keywords <= {"contrasts", "levels"} or len(node.arguments) > 1
    has_invalid_contrast = (node.arguments or "contrasts" in keywords) and node.contrast is None
    has_invalid_levels = "levels" in keywords and node.stated_levels is None
    if has_unknown_arguments or has_invalid_contrast or has_invalid_levels:
        raise FormulaError(
            f"Write {node.text!r} as C(x), C(x, contr.treatment('a')) or C(x, levels=[…])."
        )
