"""Backticked names inside calls, hidden from formulaic behind placeholders.

Formulaic passes such a name through Python's parser, which normalises µ and ₂ and rejects keywords.
"""

import re

from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`""")
_QUOTED_OR_WORD = re.compile(QUOTED.pattern + r"|(\w+)")


class MaskedFormula:
    """A formula's `text` with a placeholder for each backticked name inside a call."""

    def __init__(self, text: str) -> None:
        self._prefix, self._indices = "_name_", dict[str, int]()
        while self._prefix in text:
            self._prefix += "x"
        calls = [token for token in tokenize(text) if token.kind is Token.Kind.PYTHON]
        for token in reversed(calls):
            start, end = token.source_start or 0, (token.source_end or 0) + 1
            text = text[:start] + self._mask_call(text[start:end]) + text[end:]
        self.text = text

    def unmask(self, text: str) -> str:
        """`text` with each placeholder replaced by its backticked name."""
        names = list(self._indices)
        return re.sub(rf"{self._prefix}(\d+)_", lambda match: f"`{names[int(match[1])]}`", text)

    def _mask_call(self, call: str) -> str:
        backticked = {match[2] for match in QUOTED.finditer(call)} - {None}

        def mask_name(match: re.Match) -> str:
            # A bare use of a backticked name is masked too, so that both are spelled alike.
            name = match[2] or match[3]
            is_function = match[3] and call[match.end() :].startswith("(")
            if name not in backticked or is_function:
                return match[0]
            return f" {self._prefix}{self._indices.setdefault(name, len(self._indices))}_ "

        return _QUOTED_OR_WORD.sub(mask_name, call)
