"""Numbers written as text: decimal marks, thousands marks and words among them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from cardioprob.data.cell_error import CellError
from cardioprob.data.cleaning.markers import DASHES, MAX_GRADES, TEXT_MARKERS
from cardioprob.data.table import Conventions

_SIGN = "[-+−]?"
_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
NUMERAL = rf"{_SIGN}[.,]?[0-9](?:[0-9.,]|[ '’][0-9]{{3}})*{_EXPONENT}"
"""Anything that was meant as a number, well formed or not."""
_BOUND_OR_PERCENTAGE = rf"(?:[<>]=?|[≤≥~]) ?{NUMERAL}|{NUMERAL} ?%"
_LETTER = "[A-Za-zµμ°À-ÿА-я]"
_MEASURE = rf"{NUMERAL}(?: ?%| ?{_LETTER}(?:{_LETTER}|[/²])+| {_LETTER})|[$€£] ?{NUMERAL}"
_AMBIGUOUS = rf"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"
_DOTTED_DATE = r"[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}"
_OTHER_MARK = {".": ",", ",": "."}
_NUMERAL_LINE = re.compile(f"(?m)^{NUMERAL}$")
_DECIMAL_LINES = {
    mark: re.compile(f"(?m)^(?!{_AMBIGUOUS}$){_SIGN}[0-9]*[{mark}][0-9]+$") for mark in _OTHER_MARK
}
_MAX_DOSE_LEVELS = 10  # more distinct values such as "10 mg" are measurements


def detect_conventions(columns: Iterable[Sequence[str]]) -> Conventions:
    """Look at the text of every column, so that asking for fewer columns changes no value."""
    marks: set[str] = set()
    markers: set[str] = set()
    for column in columns:
        distinct = set(map(str.strip, set(column))) - {""}
        text = "\n".join(distinct)  # One search of all cells is faster than one of each.
        numeral_count = len(_NUMERAL_LINE.findall(text))
        found = TEXT_MARKERS.intersection(map(str.lower, distinct))
        if numeral_count and 2 * numeral_count >= len(distinct) - len(found):
            markers |= found if numeral_count > MAX_GRADES else found - DASHES
            marks |= {m for m, line in _DECIMAL_LINES.items() if m in text and line.search(text)}
    return Conventions(frozenset(marks), frozenset(markers))


def may_have_thousands_marks(cells: Iterable[str]) -> bool:
    """Whether values such as 1,998 lie among integers such as 850, and among no other decimals."""
    integers, leading, is_ambiguous = [], [], re.compile(_AMBIGUOUS).fullmatch
    for cell in cells:
        if cell.isdecimal():
            integers.append(float(cell))
        elif is_ambiguous(cell):
            leading.append(float(cell.replace("−", "-")[:-4]))
        elif _NUMERAL_LINE.fullmatch(cell):
            return False
    return bool(integers and leading and 5 * np.median(leading) < np.median(integers) >= 50)


def is_numeric(text: pd.Series, counts: np.ndarray, is_stored: np.ndarray) -> bool:
    """Whether a column was meant to hold numbers.

    `text` has its distinct values, `counts` how often each occurs, and `is_stored` marks those
    that the source itself keeps as numbers.
    """
    is_number = is_stored | text.str.fullmatch(NUMERAL).to_numpy()
    is_number &= ~text.str.fullmatch(_DOTTED_DATE).to_numpy()
    words = text[~is_number]
    measure_count = words.str.fullmatch(_MEASURE).sum()
    return bool(
        counts[is_number].sum() >= counts[~is_number].sum()
        or is_number.sum() > len(words)  # a test that was mostly "not done"
        or (is_number.any() and words.str.fullmatch(_BOUND_OR_PERCENTAGE).all())
        or measure_count > max(_MAX_DOSE_LEVELS, len(words) / 2)
    )


def parse_numerals(text: pd.Series, stated_mark: str | None, conventions: Conventions) -> pd.Series:
    """Distinct texts as floats. A `CellError` has the index label of one that is no number."""
    mark = stated_mark or _infer_mark(text, conventions.decimal_marks)
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]} '’][0-9]{{3}})+"
    form = f"{_SIGN}(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    if not (is_valid := text.str.fullmatch(form)).all():
        raise CellError(
            text.index[is_valid.argmin()],
            f"is not a number with a decimal {'point' if mark == '.' else 'comma'}, which is how "
            "this column is read. Correct the cell, or export the column again with one decimal "
            "mark and no thousands marks",
        )
    digits = text.str.replace(f"[{_OTHER_MARK[mark]} '’]", "", regex=True)
    return digits.str.replace("−", "-").str.replace(",", ".").astype("double[pyarrow]")


def _infer_mark(text: pd.Series, seen: frozenset[str]) -> str:
    """The decimal mark. A thousands mark needs proof, since a wrong guess costs 1000-fold."""
    is_ambiguous = text.str.fullmatch(_AMBIGUOUS)
    evidence = text[~is_ambiguous]
    votes = {m: evidence.str.fullmatch(f"[^{m}]*[{m}][^.,]*").sum() for m in _OTHER_MARK}
    groups = {m: evidence.str.fullmatch(f".*[{m}].*[.,].*").any() for m in _OTHER_MARK}
    mark, is_settled = max(votes, key=votes.__getitem__), True
    if not votes[mark] and groups[","] != groups["."]:
        repeated = "," if groups[","] else "."
        # 1,458,333 among decimal commas is a number that a spreadsheet has damaged.
        mark = repeated if repeated in seen else _OTHER_MARK[repeated]
    elif not votes[mark]:
        mark, is_settled = "," if seen == {","} else ".", len(seen) == 1
        is_settled &= not (is_ambiguous.any() and may_have_thousands_marks(text))
    if is_settled:
        other = _OTHER_MARK[mark]
        is_ambiguous &= text.str.contains(other, regex=False) & (not groups[other])
    if is_ambiguous.any():
        cell = text.iloc[is_ambiguous.argmax()]
        mark = "," if "," in cell else "."
        raise CellError(
            text.index[is_ambiguous.argmax()],
            f"could be {cell.replace(',', '.')} or {cell.replace(mark, '')}. Give "
            f"decimal={mark!r} for the first or decimal={_OTHER_MARK[mark]!r} for the second",
        )
    return mark
