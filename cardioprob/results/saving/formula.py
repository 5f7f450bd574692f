"""A formula as terms and syntax trees, so that loading it needs no parser."""

import ast
from typing import Literal, cast

from cardioprob.design.expressions import Argument, Contrast, Factor, Node, NodeKind, check_safety
from cardioprob.design.formula import Formula, Part, SavedFormula
from cardioprob.results.saving.schema import (
    Constant,
    ContrastRecord,
    ExpressionRecord,
    FactorRecord,
    FormulaRecord,
)

_OPERATORS: dict[str, type[ast.AST]] = {
    "add": ast.Add,
    "subtract": ast.Sub,
    "multiply": ast.Mult,
    "divide": ast.Div,
    "power": ast.Pow,
    "negative": ast.USub,
    "positive": ast.UAdd,
    "and": ast.BitAnd,
    "or": ast.BitOr,
    "less": ast.Lt,
    "less_equal": ast.LtE,
    "greater": ast.Gt,
    "greater_equal": ast.GtE,
    "equal": ast.Eq,
    "not_equal": ast.NotEq,
}
_OPERATOR_NAMES = {operator: name for name, operator in _OPERATORS.items()}
_SAVED_KINDS: dict[NodeKind, Literal["column", "number", "level", "operator", "call"]] = {
    "name": "column",
    "constant": "number",
    "level": "level",
    "operator": "operator",
    "call": "call",
}
_NODE_KINDS = {saved: kind for kind, saved in _SAVED_KINDS.items()}


def encode_formula(text: str, formula: Formula) -> FormulaRecord:
    """The record of `formula`, which is `text` as parsed."""
    indices = {factor: index for index, factor in enumerate(formula.factors)}
    return {
        "text": str(text),
        "outcome": _encode_factor(formula.outcome),
        "factors": [_encode_factor(factor) for factor in formula.factors],
        "parts": [
            {
                "terms": [[indices[factor] for factor in term] for term in part.terms],
                "offsets": [_encode_factor(offset) for offset in part.offsets],
            }
            for part in formula.parts
        ],
    }


def decode_formula(record: FormulaRecord) -> SavedFormula:
    """The text, with the terms that it had when it was saved."""
    factors = [_decode_factor(factor) for factor in record["factors"]]
    parts = tuple(
        Part(
            tuple(tuple(factors[index] for index in term) for term in part["terms"]),
            tuple(map(_decode_factor, part["offsets"])),
        )
        for part in record["parts"]
    )
    text = SavedFormula(record["text"])
    text.resolved = Formula(_decode_factor(record["outcome"]), parts)
    return text


def _encode_factor(factor: Factor) -> FactorRecord:
    return {"name": factor.text, "expression": _encode_node(factor.node)}


def _decode_factor(record: FactorRecord) -> Factor:
    return Factor(record["name"], _decode_node(record["expression"]))


def _encode_node(node: Node) -> ExpressionRecord:
    record: ExpressionRecord = {
        "kind": _SAVED_KINDS[node.kind],
        "value": _OPERATOR_NAMES[node.value] if isinstance(node.value, type) else node.value,
        "text": node.text,
    }
    if node.operands:
        record["operands"] = [_encode_node(operand) for operand in node.operands]
    if node.arguments:
        record["arguments"] = [_encode_argument(argument) for argument in node.arguments]
    if node.options:
        record["options"] = {name: _encode_argument(value) for name, value in node.options}
    return record


def _decode_node(record: ExpressionRecord) -> Node:
    kind, value = _NODE_KINDS[record["kind"]], record["value"]
    node = Node(
        kind,
        _OPERATORS[str(value)] if kind == "operator" else value,
        tuple(map(_decode_node, record.get("operands", ()))),
        tuple(map(_decode_argument, record.get("arguments", ()))),
        tuple((name, _decode_argument(v)) for name, v in record.get("options", {}).items()),
        record["text"],
    )
    check_safety(node)
    return node


def _encode_argument(argument: Argument) -> ContrastRecord | Constant:
    if isinstance(argument, Contrast):
        record = {
            "contrast": argument.name,
            "arguments": [_encode_argument(value) for value in argument.arguments],
            "options": {name: _encode_argument(value) for name, value in argument.options},
        }
        return cast(ContrastRecord, record)  # the parser allows no contrast inside another
    return list(argument) if isinstance(argument, tuple) else argument


def _decode_argument(record: ContrastRecord | Constant) -> Argument:
    if isinstance(record, dict):
        return Contrast(
            record["contrast"],
            tuple(map(_decode_argument, record["arguments"])),
            tuple((name, _decode_argument(value)) for name, value in record["options"].items()),
        )
    return tuple(record) if isinstance(record, list) else record
