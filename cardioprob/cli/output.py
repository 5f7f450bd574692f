"""The commands' output: results on standard output, and notes on standard error."""

__lazy_modules__ = [
    "cardioprob.data.files",
    "cardioprob.data.files.reading",
    "cardioprob.data.table",
    "cardioprob.display.tables",
    "pandas",
]

import json
import math
import sys
from collections.abc import Sequence

import pandas as pd

import cardioprob as cp
from cardioprob.cli.messages import translate_options
from cardioprob.data.files import write_csv
from cardioprob.data.files.reading import format_column
from cardioprob.data.table import Table
from cardioprob.display.tables import Printout, format_notes


def print_result(printout: "Printout", text: str | None = None) -> None:
    """Print `text`, by default the printout's tables, and then the printout's notes."""
    print(printout.to_text(notes=False) if text is None else text, flush=True)
    if printout.notes:
        notes = [translate_options(note) for note in printout.notes]
        print(f"\n{format_notes(notes)}", file=sys.stderr)


def print_notes(notes: Sequence[str]) -> None:
    """Print each note on one line."""
    for note in notes:
        print(f"Note: {translate_options(note)}", file=sys.stderr)


def write_rows(results: "pd.DataFrame", table: "Table", keep: list[str] | None) -> None:
    """Write `results` as CSV, after the columns that identify each row's patient."""
    indices = table.require_columns(dict.fromkeys(keep or ()))
    columns: dict = {
        name: format_column(table.get_series(index)) for name, index in indices.items()
    }
    assert table.origin is not None  # The table was read from a file.
    line_numbers = table.origin.row_numbers
    if line_numbers[-1] - line_numbers[0] >= len(line_numbers):
        print_notes(["Some of the file's lines hold no patient, so each row has its line."])
        columns = {"line": line_numbers} | columns
    for index, (name, values) in enumerate(columns.items()):
        results.insert(index, name, values, allow_duplicates=True)
    write_csv(results, sys.stdout)


def format_json(result: "cp.Fit | cp.Posterior") -> str:
    """A result as strict JSON, with null for NaN and infinity."""
    record: dict[str, object] = {
        "model": result.model.title,
        "formula": result.model.formula,
        "n": result.n,
        "dropped": len(result.dropped),
    }
    if result.spec.outcome.has_event:
        record["event"] = result.spec.outcome.levels[1]
    if isinstance(result, cp.Fit):
        record |= {name: getattr(result, name) for name in ("status", "loglik", "df", "aic", "bic")}
        record["limits"] = {name: str(limit) for name, limit in result.limits.items()}
    record["summary"] = result.summary().to_dict("index")
    record["effects"] = result.effects().to_dict("index")
    record["notes"] = result.notes
    return json.dumps(_replace_nonfinite(record), indent=2, allow_nan=False)


def _replace_nonfinite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _replace_nonfinite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
