"""Groups of command-line options, and their conversion to the library's objects."""

__lazy_modules__ = [
    "cardioprob.data.cleaning.markers",
    "cardioprob.data.files.loading",
    "cardioprob.data.table",
    "cardioprob.models.model",
]

import dataclasses
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, Token, convert

import cardioprob as cp
from cardioprob.data.cleaning.markers import parse_missing_values
from cardioprob.data.files.loading import ReadingOptions, load_table
from cardioprob.data.table import MissingValues, Table
from cardioprob.models.model import Model

_MODELS: dict[str, tuple[str, dict[str, str]]] = {
    "linear": ("Linear", {}),
    "ipa": ("IPA", {}),
    "logit": ("Logit", {}),
    "fuzzy": ("Fuzzy", {}),
    "count": ("Count", {}),
    "poisson": ("Count", {"family": "poisson"}),
    "negbin": ("Count", {"family": "negbin"}),
    "double_poisson": ("Count", {"family": "double_poisson"}),
    "zidp": ("ZIDP", {}),
    "tzidp": ("TZIDP", {}),
    "ordinal": ("Ordinal", {}),
}


def _convert_strictly(annotation: type, tokens: Sequence[Token]) -> object:
    """Convert an option. By default cyclopts rounds 3.5 to an integer and reads "none" as unset."""
    text = tokens[0].value
    if annotation is int and not re.fullmatch(r"[-+]?[\d_]+(\.0*)?([eE]\+?\d+)?", text):
        raise ValueError(f"expected an integer; got {text!r}.")
    return convert(annotation, tokens)


STRICT = Parameter(converter=_convert_strictly)


def parse_choice(kind: str, name: str, choices: Collection[str]) -> str:
    """Match `name` to one of `choices`, ignoring letter case and treating - as _."""
    if (key := name.lower().replace("-", "_")) not in choices:
        raise cp.DataError(f"There is no {kind} {name!r}. Choose from {', '.join(choices)}.")
    return key


def check_options_apply(options: Iterable[str], accepted: Collection[str], target: str) -> None:
    """Raise `DataError` if one of `options` is not in `accepted`."""
    if rejected := sorted(set(options).difference(accepted)):
        raise cp.DataError(f"--{rejected[0]} does not apply to {target}.")


@Parameter(name="*", group="Reading the file")
@dataclass
class FileOptions:
    sheet: str | None = None
    """The sheet of a workbook, by name or by index from 0."""
    decimal: Annotated[Literal[".", ","] | None, STRICT] = None
    """The decimal mark, if it is ambiguous in the file."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1250."""
    missing: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    """A value that means missing, as 999, or pr=999 for one column. It may be repeated. An empty
    value, as '' or pr=, keeps a suspected missing-value code as data."""

    def load_table(self, path: Path, names: Sequence[str]) -> "Table":
        """Read a file's raw table. The column `names` help to find its sheet and header."""
        missing = None if self.missing is None else _parse_missing(self.missing)
        options = ReadingOptions(self.sheet, self.decimal, self.encoding, missing)
        return load_table(path, names, options)


def _parse_missing(tokens: list[str]) -> "MissingValues":
    """Parse --missing tokens: values and COLUMN=VALUE pairs. A bound such as >=90 is a value."""
    shared: list[str] = []
    by_column: dict[str, list[str]] = {}
    for token in filter(None, tokens):
        pair = re.fullmatch(r"(.*[^<>])=(.*)", token, re.DOTALL)
        if pair is None or not pair[1].strip():
            shared.append(token)
            continue
        name, value = pair.groups()
        column_values = by_column.setdefault(name, [])
        if value:
            column_values.append(value)
    return MissingValues(
        parse_missing_values(shared),
        {name: parse_missing_values(values) for name, values in by_column.items()},
        settles_all_columns="" in tokens,
    )


@Parameter(name="*", group="The model")
@dataclass
class ModelOptions:
    event: str | None = None
    """The value that marks the event (logit, fuzzy)."""
    firth: bool = False
    """Use Firth's method (logit)."""
    weighting: Annotated[Literal["equal", "auc", "dxy", "learned"] | None, STRICT] = None
    """How memberships are weighted (fuzzy); dxy by default."""
    family: Annotated[Literal["poisson", "negbin", "double_poisson"] | None, STRICT] = None
    """The distribution (count)."""
    upper: Annotated[int | None, STRICT] = None
    """The largest possible count; 3 by default for tzidp."""
    truncate: Annotated[Literal["count", "mixture"] | None, STRICT] = None
    """What is truncated; the count by default."""
    ridge: Annotated[float | Literal["auto"] | None, STRICT] = None
    """A ridge penalty, or auto (linear, ipa)."""

    def build_model(self, name: str, formula: str) -> "Model":
        """Construct the named model. An option that it does not accept is an error."""
        class_name, fixed_options = _MODELS[parse_choice("model", name, _MODELS)]
        model_class = getattr(cp, class_name)
        options = {
            key: value
            for key, value in vars(self).items()
            if value is not None and value is not False
        }
        accepted = {field.name for field in dataclasses.fields(model_class) if field.init}
        check_options_apply(options, accepted - set(fixed_options), f"the {name} model")
        return model_class(formula, **fixed_options, **options)
