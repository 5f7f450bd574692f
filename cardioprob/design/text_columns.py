"""Refusing a column of text whose values are probably not categories."""

import re

from cardioprob.data.cleaning.numerals import NUMERAL
from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories
from cardioprob.data.table import quote_name
from cardioprob.errors import DataError

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    "|(sep|sept|nov|dec)(ember)?|oct(ober)?)"
)
_DATE_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})",  # 2020-01-31, 31.1.20
    r"\d{4}(-(0\d|1[012])|-?Q[1-4])",  # pandas' periods
    rf"\d\d?[-. ]*{_MONTH}([-. ]*\d{{2,4}})?",  # 31JAN2020
    rf"{_MONTH}[-. ]+(\d\d?,? )?\d{{2,4}}",  # Jan-20
    r"\d\d?\.? [^\W\d]+\.? \d{4}",  # 1. März 2020
    r"(-?\d+ days?,? \+?)?(?!1:\d+$)\d+:\d\d",  # times and durations, but no titre
)
_DATE_OR_TIME = re.compile(rf"(?i)(\w+, )?({'|'.join(_DATE_FORMS)})([T:/ ]\d.*| ?[ap]m)?")


def check_inferred_categories(column: Categories, name: str, cohort: Cohort) -> None:
    """Raise `DataError` for dates, and for numbers that the source declares to be text."""
    sample = column.levels[:100]
    if 2 * sum(bool(_DATE_OR_TIME.fullmatch(level)) for level in sample) > len(sample):
        cause, remedy = "dates or times", "Turn it into numbers, such as days since enrolment"
    elif all(re.fullmatch(NUMERAL, level) for level in sample):
        cause, remedy = "numbers as text", f"Write I({quote_name(name)}) for one slope"
    else:
        return
    raise DataError(
        f"Column {name!r} holds {cause}, such as {column.levels[column.codes[0]]!r} in "
        f"{cohort.locate(0, name)}. {remedy}, or write C({quote_name(name)}) for categories."
    )
