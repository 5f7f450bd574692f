"""A formula, parsed and checked."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations

from cardioprob.data.columns import Code, Measurement
from cardioprob.data.limits import MAX_COLUMNS
from cardioprob.data.table import quote_name
from cardioprob.design import grammar
from cardioprob.design.expressions import LEARNED, MEMBERSHIPS, Factor, Node, parse_factor
from cardioprob.errors import FormulaError

type Term = tuple[Factor, ...]


class SavedFormula(str):
    """The text of a formula from a saved result. It is `resolved` already, and is never parsed."""

    resolved: "Formula"


@dataclass(frozen=True)
class Part:
    """The terms of one linear predictor, where () is the intercept, and its offsets."""

    terms: tuple[Term, ...]
    offsets: tuple[Factor, ...] = ()

    @property
    def intercept(self) -> bool:
        """Whether it has an intercept."""
        return () in self.terms


@dataclass(frozen=True, eq=False)
class Formula:
    """An outcome and its parts. With `rescaled`, each factor is mapped to [-1, 1].

    Formulas come from cached functions and compare by identity, so hashing one is fast.
    """

    outcome: Factor
    parts: tuple[Part, ...]
    rescaled: bool = False

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Every factor of a term, once."""
        return tuple(dict.fromkeys(f for part in self.parts for term in part.terms for f in term))

    @cached_property
    def nodes(self) -> list[Node]:
        """Every node on the right of `~`."""
        offsets = (offset for part in self.parts for offset in part.offsets)
        return [node for factor in (*self.factors, *offsets) for node in factor.node.walk()]

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        names = dict.fromkeys(node.name for node in self.nodes if node.kind == "name")
        typed_names: dict[str, str] = {
            name: Measurement(name) for name in names if name not in self.bare_names
        }
        typed_names |= {name: Code(name) for name in self.declared_categorical}
        return [typed_names.get(name, name) for name in names]

    @cached_property
    def bare_names(self) -> frozenset[str]:
        """The columns that are untransformed factors, so that their dtype decides their coding."""
        return frozenset(factor.node.name for factor in self.factors if factor.node.kind == "name")

    @cached_property
    def covariates(self) -> list[str]:
        """The inputs that appear in a term, and not only in an offset."""
        return list(dict.fromkeys(name for f in self.factors for name in f.node.variables))

    @cached_property
    def variables(self) -> list[str]:
        """The columns that a fit needs."""
        outcome = self.outcome.node
        return [*map(Code if outcome.calls("C") else str, outcome.variables), *self.inputs]

    @cached_property
    def declared_categorical(self) -> frozenset[str]:
        """The columns that the formula itself treats as categories."""
        return frozenset(
            node.operands[0].name
            for node in self.nodes
            if (node.calls("C") or (node.operands and node.operands[-1].kind == "level"))
            and node.operands[0].kind == "name"
        )

    @cached_property
    def has_learned_columns(self) -> bool:
        """Whether the columns' values depend on the training data, through knots or scaling."""
        return self.rescaled or any(
            node.calls(*LEARNED) or (node.calls(*MEMBERSHIPS) and len(node.arguments) < 2)
            for node in self.nodes
        )


def parse_formula(text: str) -> Formula:
    """Parse a formula. It reads no data and runs no code."""
    if not isinstance(text, str):
        raise FormulaError(f"A formula is text such as 'y ~ age + sex', not {type(text).__name__}.")
    if isinstance(text, SavedFormula):
        return text.resolved
    return _parse_text(str(text), strict=True)


def parse_legacy_formula(text: str) -> Formula:
    """Parse a formula from a file in format 1 or 2. A new refusal must apply only if `strict`."""
    return _parse_text(text, strict=False)


@lru_cache(maxsize=512)
def _parse_text(text: str, *, strict: bool) -> Formula:
    left, parts = grammar.expand_formula(text, strict=strict)
    if len(left) != 1 or len(left[0]) != 1:
        raise FormulaError(f"Put exactly one outcome before '~' in {text[:200]!r}.")
    outcome = parse_factor(*left[0][0])
    column = outcome.node.operands[0] if _has_stated_order(outcome.node) else outcome.node
    if any(node.calls(*LEARNED, *MEMBERSHIPS, "C", "offset") for node in column.walk()):
        raise FormulaError(
            f"The outcome {outcome.text!r} may hold arithmetic and log(…) only. The classes of an "
            "ordinal outcome are ordered as in C(grade, levels=['none', 'mild', 'severe'])."
        )
    formula = Formula(outcome, tuple(map(_build_part, parts)))
    if outcome in formula.factors or (column.kind == "name" and column.text in formula.inputs):
        raise FormulaError(f"The outcome {outcome.text!r} is also among the predictors.")
    return formula


def _has_stated_order(node: Node) -> bool:
    """Whether this is C(name, levels=[…]) with no other argument."""
    options = [name for name, _ in node.options]
    return node.calls("C") and not node.arguments and options == ["levels"]


def _build_part(written: grammar.Terms) -> Part:
    terms, offsets = [], []
    for term in (tuple(parse_factor(*factor) for factor in term) for term in written):
        if not any(factor.node.calls("offset") for factor in term):
            terms.append(term)
        elif len(term) == 1:
            offsets.append(Factor(term[0].text, term[0].node.operands[0]))
        else:
            raise FormulaError("An offset cannot be part of an interaction.")
    if not terms:
        raise FormulaError("Each part of a formula needs a term or an intercept.")
    return Part(tuple(terms), tuple(offsets))


@lru_cache(maxsize=512)
def add_pairwise_products(formula: Formula) -> Formula:
    """The IPA's expansion: rescaled factors, all their pairwise products and a constant."""
    part, count = formula.parts[0], len(formula.factors)
    if not count or not part.intercept or part.offsets or any(len(t) > 1 for t in part.terms):
        raise FormulaError(
            "An IPA formula lists its factors, as in 'y ~ a + b + c'. The model adds the constant "
            "and the products itself, and takes no offset."
        )
    if 1 + count * (count + 1) // 2 > MAX_COLUMNS:
        raise FormulaError(
            f"{count} factors and their pairs exceed the limit of {MAX_COLUMNS:,} columns."
        )
    terms = (*part.terms, *combinations(formula.factors, 2))
    return replace(formula, parts=(Part(terms),), rescaled=True)


@lru_cache(maxsize=512)
def add_zero_part(formula: Formula) -> Formula:
    """The formula with ``| 1`` if it has no zero part."""
    return (
        formula if len(formula.parts) > 1 else replace(formula, parts=(*formula.parts, Part(((),))))
    )


def format_formula(outcome: Factor, *parts: Part) -> str:
    """The text of a formula with these parts."""

    def format_factor(factor: Factor) -> str:
        if factor.node.kind == "name" and factor.text == factor.node.name:
            return quote_name(factor.text)
        return factor.text if factor.node.kind == "call" else f"{{{factor.text}}}"

    def format_part(part: Part) -> str:
        terms = [":".join(map(format_factor, term)) for term in part.terms if term]
        terms += [offset.text for offset in part.offsets]
        return " + ".join(terms if part.intercept else ["0", *terms]) or "1"

    return f"{format_factor(outcome)} ~ {' | '.join(map(format_part, parts))}"
