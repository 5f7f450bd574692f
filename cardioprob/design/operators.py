"""Refusals of arithmetic that a formula's operators would silently read as something else."""

from formulaic.parser.types import ASTNode, Token

from cardioprob.errors import FormulaError

type Operand = ASTNode | Token
_PRODUCTS = (":", "*", "/", "in")


def check_operators(root: ASTNode) -> None:
    """Refuse operators in the outcome, a factor times itself, and a `-` that removes nothing."""
    outcome, predictors = root.args
    if isinstance(outcome, ASTNode):
        raise FormulaError(
            "Put exactly one outcome before '~', where operators combine terms. "
            f"For arithmetic, write I({format_operand(outcome)})."
        )
    for node in list_nodes(predictors):
        if isinstance(node, ASTNode) and node.operator.symbol == "-":
            _check_removal(node)
        elif isinstance(node, ASTNode) and node.operator.symbol in _PRODUCTS:
            _check_product(node)


def list_nodes(root: Operand) -> list[Operand]:
    """Every node of a syntax tree, each before its children."""
    nodes = [root]
    for node in nodes:
        nodes.extend(node.args if isinstance(node, ASTNode) else ())
    return nodes


def format_operand(operand: Operand) -> str:
    """The formula text of a syntax tree."""
    if isinstance(operand, Token):
        needs_backticks = operand.kind is Token.Kind.NAME and not operand.token.isidentifier()
        return f"`{operand}`" if needs_backticks else str(operand)
    parts = [
        f"({format_operand(argument)})"
        if isinstance(argument, ASTNode)
        else format_operand(argument)
        for argument in operand.args
    ]
    symbol = operand.operator.symbol
    return f" {symbol} ".join(parts) if len(parts) > 1 else symbol + parts[0]


def _list_terms(operand: Operand) -> list[frozenset[str]]:
    return [frozenset(factor.expr for factor in term.factors) for term in operand.to_terms()]


def _check_removal(node: ASTNode) -> None:
    *left, right = node.args
    present = set(_list_terms(left[0]) if left else ())
    removed = set(_list_terms(right)) - {frozenset({"1"})}
    if not removed or removed & present:
        return
    text = format_operand(right) if isinstance(right, Token) else f"({format_operand(right)})"
    if text.startswith("offset("):
        remedy = f"To subtract an offset, write + offset(-{text.removeprefix('offset')})."
    else:
        while left and isinstance(left[0], ASTNode):
            left = list(left[0].args)[-1:]
        minuend = format_operand(left[0]) if left else "1"
        arithmetic = f"-{text}" if minuend == "1" else f"{minuend} - {text}"
        remedy = f"For arithmetic, write I({arithmetic}); otherwise delete '- {text}'."
    raise FormulaError(
        f"In a formula '-' removes a term, and {text} is not among the terms before it. {remedy}"
    )


def _check_product(node: ASTNode) -> None:
    if any(isinstance(side, Token) and side.kind is Token.Kind.VALUE for side in node.args):
        raise FormulaError(
            f"A formula's operators combine terms, not constants. Write I({format_operand(node)})."
        )
    left, right = map(_list_terms, node.args)
    if len(left) > 1 and len(right) > 1:
        return  # (a + b) * (a + b) is a usual way to write all pairs
    if shared := (frozenset().union(*left) & frozenset().union(*right)) - {"1"}:
        tokens = (t for t in list_nodes(node) if isinstance(t, Token) and t.token in shared)
        name = format_operand(next(tokens))
        raise FormulaError(
            f"In a formula, {name} crossed with itself is {name}, not its square. "
            f"For the square write I({name}**2); otherwise write {name} once in the product."
        )
