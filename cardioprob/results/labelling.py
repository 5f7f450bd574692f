"""A file's variable and value labels in a result."""

import re

import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import as_categories
from cardioprob.data.labels import Labels
from cardioprob.data.table import quote_name
from cardioprob.design.matrix import Design
from cardioprob.errors import DataError

# The column and the level of a term such as zero.C(nyha)[T.2].
_TERM = re.compile(r"(?:zero\.)?(?:C\()?`?(.+?)`?(?:[,)].*?)?(?:\[(?:T\.)?([^][]+)\])?")
_MAX_VALUE_LABELS = 50  # more than this are names, not a scale


def select_labels(cohort: Cohort, design: Design) -> dict[str, Labels]:
    """The labels of the formula's columns, for the values that some patient has."""
    selected = {}
    for name in (name for name in design.formula.variables if name in cohort.labels):
        labels = cohort.labels[name].discard_if_stale()
        present = as_categories(cohort.columns[name]).present() if labels.values else ()
        values = {code: labels.values[code] for code in present if code in labels.values}
        if len(values) > _MAX_VALUE_LABELS:
            values = {}
        if labels.variable or values:
            selected[str(name)] = Labels(labels.variable, values)
    return selected


def describe_labels(labels: dict[str, Labels], design: Design) -> list[str]:
    """A sentence for each labelled column."""
    notes = []
    for name, entry in labels.items():
        codes = ", ".join(f"{code} = {text}" for code, text in entry.values.items())
        parts = [f"is {entry.variable!r}"] if entry.variable else []
        parts += [f"is coded {codes}"] if codes else []
        note = f"{name} {' and '.join(parts)}."
        if len(entry.values) > 2 and name in design.formula.bare_names - design.levels.keys():
            note += f" Its codes have one slope; write C({quote_name(name)}) for categories."
        notes.append(note)
    return notes


def label_rows(table: pd.DataFrame, labels: dict[str, Labels]) -> pd.DataFrame:
    """A table by term, with the meaning of a labelled term after its name."""

    def add_label(term: object) -> object:
        match = _TERM.fullmatch(str(term))
        entry = labels.get(str(term)) or (labels.get(match[1]) if match else None)
        if entry is None or ":" in str(term):
            return term
        meaning = entry.variable
        if match and match[2] and term not in labels:
            meaning = {str(code): text for code, text in entry.values.items()}.get(match[2], "")
        elif len(codes := list(entry.values)) == 2 and _is_successor(codes[1], codes[0]):
            meaning = f"{entry.values[codes[1]]} vs {entry.values[codes[0]]}"
        return f"{term} ({meaning})" if meaning else term

    return table.rename(index=add_label) if labels else table


def _is_successor(code: object, previous: object) -> bool:
    return isinstance(previous, int | float) and code == previous + 1


def check_same_coding(cohort: Cohort, labels: dict[str, Labels]) -> None:
    """Raise `DataError` if the new file gives a code of the training data another label."""
    for name in labels.keys() & cohort.labels.keys():
        new = cohort.labels[name].discard_if_stale()
        for code, text in labels[name].values.items():
            is_relabelled = new.values.get(code, text).strip().casefold() != text.strip().casefold()
            if is_relabelled or (code not in new.values and new.find_code(text) is not None):
                codes = ", ".join(map(new.describe, list(new.values)[:_MAX_VALUE_LABELS]))
                raise DataError(
                    f"Column {name!r} is coded {codes}, but the model was fitted with "
                    f"{labels[name].describe(code)}. Code it the same way. If only the wording "
                    "differs, pass a frame whose attrs are cleared."
                )
