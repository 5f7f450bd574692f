"""What to write in place of functions that R's formulas have and ours do not."""

import re

_EQUIVALENTS = {
    ("factor", "as.factor", "as.character", "catg"): "C({x})",
    ("ordered", "as.ordered"): "C({x}, contr.poly)",
    ("relevel",): "C({x}, contr.treatment('reference level'))",
    ("ns", "splines::ns", "s", "pspline"): "cr({x}, df={df})",
    ("rcs", "rms::rcs"): "cr({x}, df=k), where k is the number of knots minus 1",
    ("splines::bs",): "bs({x}, df={df})",
    ("pol",): "poly({x}, 2)",
    ("pmin", "min"): "minimum({x}, limit)",
    ("pmax", "max"): "maximum({x}, limit)",
    ("ifelse", "cut"): "a comparison such as I(age > 65), or C() of a column made beforehand",
    ("as.numeric", "as.integer"): "I({x})",
    ("ln",): "log({x})",
    ("interaction",): "a:b",
    ("cbind",): "one outcome, with a row for each of its values and the counts in weights=",
}
_BY_NAME = {name: equivalent for names, equivalent in _EQUIVALENTS.items() for name in names}
_CALL = re.compile(
    rf"(?<![\w.])({'|'.join(map(re.escape, _BY_NAME))})\("
    r"(?:\s*(`[^`]*`|\w+)\s*(?=[,)])(?:,\s*(?:df\s*=\s*)?(\d+))?)?"
)


def suggest_equivalent(text: str) -> str | None:
    """A message for the first R function that `text` calls, if it calls one."""
    if (match := _CALL.search(text)) is None:
        return None
    equivalent = _BY_NAME[match[1]].format(x=match[2] or "x", df=match[3] or 3)
    return f"{match[1]!r} is not allowed in a formula. The equivalent here is {equivalent}."
