"""Translation of the Python options in a message to their command-line spelling."""

__lazy_modules__ = ["cardioprob.data.cleaning.markers"]

import ast
import re
import shlex

from cardioprob.data.cleaning.markers import MISSING_OPTION_HINT

_STRING = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""
_ITEM = rf"(?:{_STRING}|-?[0-9.]+)"
_MISSING_OPTION = rf"missing=(?:\{{({_STRING}): )?(\[(?:{_ITEM}(?:, {_ITEM})*)?\])\}}?"
_SCALAR_OPTION = r"(?<![\w'])(event|sheet|decimal|encoding|upper|holdout)= ?"


def translate_options(message: str) -> str:
    """Replace options such as `event=` and `missing=[999]` by `--event` and `--missing 999`."""
    message = message.replace(MISSING_OPTION_HINT, "")
    message = re.sub(_MISSING_OPTION, _translate_missing_option, message)
    return re.sub(_SCALAR_OPTION, r"--\1 ", message)


def _translate_missing_option(match: re.Match[str]) -> str:
    column, values = match.groups()
    prefix = f"{ast.literal_eval(column)}=" if column else ""
    tokens = [f"{prefix}{value}" for value in ast.literal_eval(values)] or [prefix]
    return " ".join(f"--missing {shlex.quote(token)}" for token in tokens)
