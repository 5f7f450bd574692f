"""Every use of formulaic: its grammar, its rank rules, contrasts and splines.

Formulaic never receives patients' rows as a table and never evaluates a factor. That prevents it
from running code in a formula, reading the caller's variables, coding an unseen level as the
reference and dropping rows silently.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import comb
from typing import Any, cast

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Token
from formulaic.transforms import TRANSFORMS

from cardioprob.data.labels import Level
from cardioprob.data.limits import MAX_COLUMNS, MAX_FORMULA
from cardioprob.design.expressions import Argument, Contrast
from cardioprob.design.operators import Operand, check_operators, format_operand, list_nodes
from cardioprob.design.quoting import MaskedFormula
from cardioprob.design.r_equivalents import suggest_equivalent
from cardioprob.design.state import CallState
from cardioprob.errors import FormulaError

type FactorSource = tuple[str, bool]  # its text, and whether that is a column's name
type Terms = list[tuple[FactorSource, ...]]
type Basis = dict[str, np.ndarray]  # columns by label

_MAX_POWER_CHOICES = 200_000  # formulaic expands a power by listing every ordered choice of terms
_TOO_MANY_COLUMNS = f"The formula expands past the limit of {MAX_COLUMNS:,} columns."


def expand_formula(text: str, *, strict: bool) -> tuple[Terms, list[Terms]]:
    """The terms on the left of `~`, and those of each part on the right. An intercept is ().

    `strict` also refuses arithmetic that the operators would read as operations on terms.
    """
    if len(text) > MAX_FORMULA:
        raise FormulaError(
            f"The formula has {len(text):,} characters; the limit is {MAX_FORMULA:,}."
        )
    try:
        masked = MaskedFormula(text)
        root = cast(Operand, DefaultFormulaParser().get_ast(masked.text))
        nodes = list_nodes(root)
        for token in (node for node in nodes if isinstance(node, Token)):
            token.token = masked.unmask(token.token)
        _check_term_count(nodes)
        if strict and isinstance(root, ASTNode) and root.operator.symbol == "~":
            check_operators(root)
        parsed: Any = formulaic.Formula(masked.text)
    except FormulaError:
        raise
    # On malformed text its parser also raises built-in errors.
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, AttributeError,
            RecursionError, MemoryError, StopIteration) as error:  # fmt: skip
        raise FormulaError(_explain_parse_error(text, error)) from error
    if not hasattr(parsed, "lhs") or isinstance(parsed.lhs, tuple):
        raise FormulaError(f"Write the formula as 'outcome ~ terms', not {text[:200]!r}.")
    parts = parsed.rhs if isinstance(parsed.rhs, tuple) else (parsed.rhs,)
    return _list_terms(parsed.lhs, masked), [_list_terms(part, masked) for part in parts]


def _explain_parse_error(text: str, error: Exception) -> str:
    reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
    if isinstance(error, SyntaxError):
        reason = "a call has invalid syntax. A name such as `class` or `SpO₂` goes in backticks."
    elif "Missing operator" in reason:
        reason += " A name with spaces goes in `backticks`."
    return f"Cannot read the formula {text[:200]!r}: {suggest_equivalent(text) or reason}"


def _list_terms(part: object, masked: MaskedFormula) -> Terms:
    if not isinstance(part, formulaic.SimpleFormula):
        raise FormulaError("A formula has one '~', and '|' only between its count and zero parts.")
    terms = []
    for term in part:
        literals = [factor.expr for factor in term.factors if factor.eval_method.value == "literal"]
        if literals and str(term) != "1":
            raise FormulaError(
                f"The term {masked.unmask(str(term))!r} holds a constant. Put arithmetic in I(…)."
            )
        named = [factor for factor in term.factors if not literals]
        terms.append(tuple((masked.unmask(f.expr), f.eval_method.value == "lookup") for f in named))
    return terms


def _check_term_count(nodes: list[Operand]) -> None:
    """Refuse a formula with too many terms before they are expanded."""
    counts: dict[int, int] = {}
    for node in reversed(nodes):
        count = 1
        if isinstance(node, ASTNode):
            count = _count_terms(node, [counts[id(argument)] for argument in node.args])
        if count > MAX_COLUMNS + 1:
            raise FormulaError(_TOO_MANY_COLUMNS)
        counts[id(node)] = count


def _count_terms(node: ASTNode, sizes: list[int]) -> int:
    symbol = node.operator.symbol
    if symbol == ".":
        raise FormulaError("'.' is not supported, since a model holds no data. List the terms.")
    if len(sizes) != 2 or symbol in ("~", "|", "-"):
        return max(sizes, default=0)
    left, right = sizes
    if symbol in ("**", "^"):
        power = int(str(list(node.args)[1]))
        if left == 1:
            base = next(iter(node.args))
            name = format_operand(base) if isinstance(base, Token) else f"({format_operand(base)})"
            raise FormulaError(f"In a formula {symbol} crosses terms. Write I({name}**{power}).")
        if power > 20 or left**power > _MAX_POWER_CHOICES:
            raise FormulaError(_TOO_MANY_COLUMNS)
        return sum(comb(left, degree) for degree in range(1, power + 1))
    return {":": left * right, "*": left * right + left + right}.get(symbol, left + right)


@lru_cache(maxsize=256)
def list_scoped_terms(
    terms: tuple[tuple[int, ...], ...],
    categorical: frozenset[int],
    implied: tuple[tuple[int, ...], ...] = (),
) -> list[list[tuple[int, bool]]]:
    """Each product of factors, with whether a factor loses a level to keep the rank full.

    Factors are indices here. The rule depends only on which of them are categorical, so
    formulaic gets a two-row placeholder. The `implied` terms get no columns, since `terms` span
    them, but count as margins of the interactions.
    """
    if all(len(term) < 2 or categorical.isdisjoint(term) for term in terms) and (
        () in terms or not categorical
    ):
        return [[(factor, factor in categorical) for factor in term] for term in terms]
    terms = tuple(sorted((*terms, *implied), key=len)) if implied else terms
    placeholder = pd.DataFrame(
        {f"f{f}": ["a", "b"] if f in categorical else [0.0, 1.0] for term in terms for f in term}
    )
    written = [":".join(f"f{factor}" for factor in term) or "1" for term in terms]
    matrix: Any = formulaic.Formula(written, _ordering="none").get_model_matrix(
        placeholder, context={}
    )
    return [
        [(int(factor.factor.expr[1:]), factor.reduced) for factor in scoped.factors]
        for term, row in zip(terms, matrix.model_spec.structure, strict=True)
        if term not in implied
        for scoped in row.scoped_terms
    ]


def build_contrast_matrix(
    contrast: Contrast, levels: Sequence[Level], is_reduced: bool
) -> tuple[list[str], np.ndarray]:
    """The labels of a categorical factor's columns, and their values by column and level."""
    coding_type = getattr(TRANSFORMS["contr"], contrast.name)
    coding = coding_type(*contrast.arguments, **dict(contrast.options))
    matrix = coding.get_coding_matrix(list(levels), reduced_rank=is_reduced)
    pattern = coding.get_factor_format(list(levels), reduced_rank=is_reduced)
    labels = [pattern.format(name="", field=field) for field in matrix.columns]
    return labels, np.ascontiguousarray(matrix.to_numpy(float).T)


def apply_transform(
    name: str,
    x: np.ndarray,
    arguments: Sequence[Argument],
    options: Mapping[str, Argument],
    state: CallState,
) -> np.ndarray | Basis:
    """A spline, polynomial or scaling of x.

    An empty `state` is filled with what is learned from x, as plain numbers and lists.
    """
    arrays = {key: np.array(v) if isinstance(v, list) else v for key, v in state.items()}
    function: Any = TRANSFORMS[name]
    result = function(x, *arguments, **options, _state=arrays)
    if not state:
        for key, value in arrays.items():
            ordered = [value[k] for k in sorted(value)] if isinstance(value, dict) else value
            cast(dict, state)[key] = np.asarray(ordered).tolist()
    metadata = getattr(result, "__formulaic_metadata__", None)
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, dict):
        return {f"[{label}]": np.asarray(column) for label, column in result.items()}
    if result.ndim == 2:
        labels = metadata.column_names if metadata else range(result.shape[1])
        return {f"[{label}]": column for label, column in zip(labels, result.T, strict=True)}
    return result
