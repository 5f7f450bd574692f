"""The variable and value labels of SPSS, Stata and SAS."""

from dataclasses import dataclass, field

type Level = str | int | float


@dataclass(frozen=True)
class Labels:
    """One column's description, and the meaning of each of its codes.

    With `is_stale`, the column may have been recoded since a file gave it value labels.
    """

    variable: str = ""
    values: dict[Level, str] = field(default_factory=dict)
    is_stale: bool = False

    def discard_if_stale(self) -> "Labels":
        """The labels that can be trusted."""
        return Labels(self.variable) if self.is_stale else self

    def find_code(self, label: object) -> Level | None:
        """The one code with this label, in any letter case."""
        key = str(label).strip().casefold()
        codes = [code for code, text in self.values.items() if text.strip().casefold() == key]
        return codes[0] if len(codes) == 1 else None

    def describe(self, code: Level) -> str:
        """Such as `1 ('dead')`."""
        return f"{code!r} ({self.values[code]!r})" if code in self.values else repr(code)

    def to_json(self) -> dict:
        """Codes go in pairs, because JSON would turn a key into text."""
        return {"variable": self.variable, "values": [list(pair) for pair in self.values.items()]}

    @classmethod
    def from_json(cls, record: dict) -> "Labels":
        return cls(str(record["variable"]), {code: str(text) for code, text in record["values"]})


NO_LABELS = Labels()
