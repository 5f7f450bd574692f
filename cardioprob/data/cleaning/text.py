"""A column of text or of Python objects, as numbers or as levels. Each value is read once."""

import re
from decimal import Decimal
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data import spellings
from cardioprob.data.cell_error import CellError
from cardioprob.data.cleaning import markers, numerals
from cardioprob.data.cleaning.rules import ColumnRules
from cardioprob.data.columns import MAX_EXACT_INTEGER, Column, sort_levels
from cardioprob.data.table import list_values, quote_name

_PLAIN_WORD = re.compile(r"[A-Za-z](?:[ -~]*[!-~])?")
_SPECIAL_WORDS = markers.TEXT_MARKERS | {"true", "false"}
MAX_PLAIN_LEVELS = 100
_CANONICAL_NUMERAL = r"-?(0|[1-9][0-9]*)([.,]([0-9]*[1-9]|0))?"
_SPREADSHEET_ERROR = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#+)"
_NUMBER_WITH_UNIT = r"[0-9][0-9.,]* ?(%|kg|cm|mm|mg|ml|mmHg)"
_MAX_CODE_LEVELS = 20


class _Distinct(NamedTuple):
    """A column's distinct values, indexed by position. `stored` is NaN where one is no number."""

    text: pd.Series
    counts: np.ndarray
    stored: np.ndarray
    is_value: np.ndarray  # neither missing nor a marker
    is_marker: np.ndarray  # missing, unless it is a level


def format_cell(cell: object) -> str:
    """A cell as its user would write it: 12 for 12.0, and a date without midnight."""
    if isinstance(cell, str):
        return cell
    return str(cell).removesuffix(".0").removesuffix(" 00:00:00")


def interpret_text(series: pd.Series, rules: ColumnRules) -> tuple[Column, list[str]]:
    """The column, and remarks on what was assumed."""
    try:
        codes, values = series.array.factorize()
    except (TypeError, NotImplementedError):  # fmt: skip
        reason = "is neither a number nor text. Store one value in each cell"
        raise CellError(series.notna().argmax(), reason) from None
    if len(values) <= MAX_PLAIN_LEVELS and are_plain_levels(levels := list_values(values), rules):
        return sort_levels(codes, levels), []
    try:
        distinct = _resolve_dash_grade(
            _classify_values(pd.Series(values, dtype=series.dtype), codes, rules), rules
        )
        if (numbers := _read_numbers(distinct, rules)) is None:
            text, remarks = _read_levels(distinct, rules)
            level_codes, levels = text.reindex(distinct.text.index).factorize()
            return sort_levels(np.append(level_codes, -1)[codes], levels.tolist()), remarks
    except CellError as error:
        raise CellError((codes == error.position).argmax(), error.reason) from None
    has_missing = codes.min(initial=0) < 0 or not distinct.is_value.all()
    if _has_long_integers(distinct, numbers):
        integers = [int(digits) for digits in distinct.text[distinct.is_value]]
        if has_missing or max(map(abs, integers)) >= 2**63:
            level_codes = np.where(distinct.is_value, distinct.is_value.cumsum() - 1, -1)
            return sort_levels(np.append(level_codes, -1)[codes], list(map(str, integers))), []
        return np.array(integers)[codes], []
    return np.append(numbers, np.nan)[codes], []


def are_plain_levels(levels: list, rules: ColumnRules) -> bool:
    """Whether no rule could change these values. It spares a small fit the cost of the rules."""
    if rules.missing.values or not levels or not all(isinstance(one, str) for one in levels):
        return False
    if set(levels) <= set(rules.use.known_levels):
        return True
    return (
        not rules.use.is_number
        and all(_PLAIN_WORD.fullmatch(one) and one.lower() not in _SPECIAL_WORDS for one in levels)
        and len(set(map(spellings.compute_spelling_key, levels))) == len(levels)
    )


def _classify_values(values: pd.Series, codes: np.ndarray, rules: ColumnRules) -> _Distinct:
    raw, stored = values, np.full(len(values), np.nan)
    if not isinstance(values.dtype, pd.StringDtype):
        cells = values.tolist()
        # A lone surrogate, from text that was decoded wrongly, cannot be stored in Arrow.
        texts = [format_cell(cell).encode(errors="backslashreplace").decode() for cell in cells]
        raw = pd.Series(texts, dtype="str")
        is_number = [isinstance(cell, Real | Decimal | np.bool_) for cell in cells]
        if not all(is_number):  # Beside words, True and False are levels.
            is_number = [isinstance(one, Real | Decimal) and type(one) is not bool for one in cells]
        stored[is_number] = [_convert_number(cell) for cell in values[is_number]]
    raw = raw.astype("str")
    # A level of the training data is that level, whatever a rule would make of it.
    is_known = raw.isin([one for one in rules.use.known_levels if isinstance(one, str)])
    text = spellings.normalise_text(raw).mask(is_known, raw)
    keys = text.str.lower()
    is_missing = keys.isin(rules.missing.values) | (keys.isin(markers.NULL_MARKERS) & ~is_known)
    is_marker = (keys.isin(markers.TEXT_MARKERS) & ~is_known & ~is_missing).to_numpy()
    is_marker = is_marker & ~markers.find_negative_grades(text)
    counts = np.bincount(codes + 1, minlength=len(text) + 1)[1:]
    return _Distinct(text, counts, stored, ~is_missing.to_numpy() & ~is_marker, is_marker)


def _resolve_dash_grade(distinct: _Distinct, rules: ColumnRules) -> _Distinct:
    """Beside grades such as 1 and 2, a dash follows the rules of a marker among words."""
    is_dash = distinct.is_marker & distinct.text.isin(markers.DASHES).to_numpy()
    grades = distinct.text[distinct.is_value]
    if not is_dash.any() or rules.use.is_number or not 0 < len(grades) <= markers.MAX_GRADES:
        return distinct
    if not grades.str.fullmatch("[1-9]").all() or not _are_markers_levels(
        distinct.text[is_dash], grades, distinct.counts, rules
    ):
        return distinct
    is_marker = distinct.is_marker & ~is_dash
    return distinct._replace(is_value=distinct.is_value | is_dash, is_marker=is_marker)


def _convert_number(cell: Real) -> float:
    if isinstance(cell, Integral) and abs(int(cell)) > 10**308:
        return np.inf
    return float(str(cell) if isinstance(cell, np.floating) else cell)


def _has_long_integers(distinct: _Distinct, numbers: np.ndarray) -> bool:
    """Whether these are identifiers whose last digits a float would lose."""
    return bool(
        (np.abs(numbers) >= MAX_EXACT_INTEGER).any()
        and distinct.text[distinct.is_value].str.fullmatch("-?[0-9]+").all()
    )


def _read_numbers(distinct: _Distinct, rules: ColumnRules) -> np.ndarray | None:
    """The number of each distinct value, or None if the column holds levels."""
    numbers = np.where(distinct.is_value, distinct.stored, np.nan)
    is_text = distinct.is_value & np.isnan(distinct.stored)
    text = distinct.text[is_text]
    if text.empty:
        return numbers
    keys = text.str.lower()
    is_all_text = len(text) == distinct.is_value.sum()
    has_booleans = (
        rules.use.is_number
        or rules.use.known_range
        or not (rules.is_typed or rules.use.known_levels)
    )
    if has_booleans and is_all_text and keys.isin(("true", "false")).all():
        numbers[is_text] = keys == "true"
        return numbers
    if not rules.use.is_number and not _is_meant_as_numbers(distinct, text, rules):
        return None
    if not (is_numeral := text.str.fullmatch(numerals.NUMERAL)).all():
        cell = text.iloc[is_numeral.argmin()]
        raise CellError(
            text.index[is_numeral.argmin()],
            "is not a number, in a column of numbers. Replace it with a plain number, or give "
            f"{rules.missing.format_option(cell[:60])} to leave such rows out. If the column "
            f"holds categories, write C({quote_name(rules.missing.column)}) in the formula",
        )
    numbers[is_text] = numerals.parse_numerals(text, rules.decimal, rules.get_conventions())
    return numbers


def _is_meant_as_numbers(distinct: _Distinct, text: pd.Series, rules: ColumnRules) -> bool:
    """`text` has the distinct values that the source does not store as numbers."""
    is_stored = ~np.isnan(distinct.stored[distinct.is_value])
    if rules.use.is_category or rules.use.known_levels:
        if not rules.is_typed:
            return bool(text.str.fullmatch(_CANONICAL_NUMERAL).all())
        if is_stored.any() and (is_numeral := text.str.fullmatch(numerals.NUMERAL)).any():
            raise CellError(
                text.index[is_numeral.argmax()],
                "is text, while other rows hold numbers. With such mixed types, one code could "
                "count as two. Convert the column to one type",
            )
        return False
    if text.isin(markers.DASHES).any():  # grades such as -, +1 and +2
        return False
    counts = distinct.counts[distinct.is_value]
    # A few repeated integers that the source declares to be text may be codes of categories.
    is_few = 2 < len(text) <= min(_MAX_CODE_LEVELS, counts.sum() / 2)
    is_declared = rules.is_typed and not distinct.is_marker.any() and not is_stored.any()
    if is_declared and is_few and text.str.fullmatch("-?[0-9]+").all():
        return False
    return numerals.is_numeric(distinct.text[distinct.is_value], counts, is_stored)


def _read_levels(distinct: _Distinct, rules: ColumnRules) -> tuple[pd.Series, list[str]]:
    """The level of each distinct value that is not missing, and remarks."""
    text, remarks = distinct.text[distinct.is_value], []
    if (is_error := text.str.fullmatch(_SPREADSHEET_ERROR)).any():
        reason = "is a spreadsheet's error. Correct its formula or empty the cell"
        raise CellError(text.index[is_error.argmax()], reason)
    if distinct.is_marker.any():
        found = distinct.text[distinct.is_marker]
        listed = ", ".join(map(repr, found))
        if _are_markers_levels(found, text, distinct.counts, rules):
            text = pd.concat([text, found])
            if not rules.missing.is_settled:
                option = rules.missing.format_option(*found)
                remarks.append(f"{listed} was kept as a level; give {option} if it is missing")
        else:
            remarks.append(f"{listed} was read as a missing value")
    if len(text) and text.str.fullmatch(_NUMBER_WITH_UNIT).all():
        remarks.append("numbers with a unit were read as categories; remove the unit for a slope")
    if rules.use.known_levels:  # `recode` matches spellings to those of the training data
        return text, remarks
    text, merged = spellings.merge_spellings(
        text, distinct.counts[text.index], is_typed=rules.is_typed, is_private=rules.use.is_private
    )
    return text, remarks + merged


def _are_markers_levels(
    found: pd.Series, levels: pd.Series, counts: np.ndarray, rules: ColumnRules
) -> bool:
    if rules.is_typed:
        return True
    if rules.use.known_levels or markers.is_closed_scale(levels):
        return False
    if rules.missing.is_settled or (rules.get_conventions().has_own_null and set(found) == {"NA"}):
        return True
    is_conventional = found.str.lower().isin(rules.get_conventions().markers)
    markers.refuse_possible_levels(found[~is_conventional], levels, counts, rules.missing)
    return False
