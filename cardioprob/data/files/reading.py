"""`read_table`: a cleaned DataFrame for the user's own code."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cardioprob.data.cleaning.columns import ColumnError, clean_column, restore_decimals
from cardioprob.data.cleaning.header import classify_cell
from cardioprob.data.cleaning.markers import NULL_MARKERS, TEXT_MARKERS, MissingOption
from cardioprob.data.cleaning.rules import SAMPLE_ROWS, ColumnRules, ColumnUse, build_rules
from cardioprob.data.cleaning.summaries.detection import refuse_summary_rows
from cardioprob.data.cleaning.text import MAX_PLAIN_LEVELS, are_plain_levels, format_cell
from cardioprob.data.columns import MAX_EXACT_INTEGER, Categories, Code, Column
from cardioprob.data.files.loading import ReadingOptions, load_table
from cardioprob.data.frames import record_table
from cardioprob.data.labels import NO_LABELS
from cardioprob.data.spellings import normalise_text
from cardioprob.data.table import History, Table, format_column_letters, quote
from cardioprob.errors import DataError

_LONG_COLUMN_ROWS = 20_000


class _ReadColumn(NamedTuple):
    """A column with its notes. After an `error`, `is_raw` says that it was left as text."""

    series: pd.Series
    notes: Sequence[str] = ()
    error: ColumnError | None = None
    is_raw: bool = False


def read_table(
    path: object,
    *,
    columns: Sequence[str] | None = None,
    categories: Collection[str] = (),
    text: Collection[str] = (),
    line: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: MissingOption | None = None,
) -> pd.DataFrame:
    """Read a table of patients, as it was exported or typed.

    Parameters
    ----------
    path
        A local CSV, TSV, Excel, OpenDocument, Parquet, SPSS, Stata or SAS file. A pandas, Polars
        or Arrow frame or a dict goes through the same rules.
    columns
        The columns to return, under these spellings. Letter case, stray spaces and spaces for
        underscores are ignored. A name that the table lacks is left out.
    categories
        Columns of codes. They are numbers only if all are plain numbers, so ``3a`` beside ``3``,
        or ``410.10`` beside ``410.1``, stay apart as text.
    text
        Columns to return exactly as written, such as identifiers.
    line
        The name of a first column to add, with each row's line number in the file.
    sheet
        A workbook's sheet, by name or by position from 0. By default, the first visible table
        with the most of `columns`.
    decimal
        ``"."`` or ``","``, for a table whose numbers are ambiguous. The other is then taken as
        a thousands mark.
    encoding
        The encoding of a text, SPSS, Stata or SAS file, such as ``"cp1251"``.
    missing
        Numbers, text or value labels that stand for a missing value: a list for all columns, or a
        dict of lists by column. An empty list keeps a doubtful value, such as a repeated 999.

    Returns
    -------
    pandas.DataFrame
        Numbers as int64 or float64, and text stripped, with NaN for missing values. For a file,
        the index counts the non-empty rows from 0. `attrs` has the table's ``"header"``,
        ``"notes"`` on what was skipped or merged, the reason why each ``"unreadable"`` column was
        kept as raw text, and the file's ``"variable_labels"`` and ``"value_labels"``.

    Raises
    ------
    DataError
        If the file cannot be read, or one of `columns` has a bad or ambiguous cell.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "export.csv")
    ...     _ = path.write_text("Clinic export\\nAge;LDL\\n63;3,4\\n58;n/a\\n71;999\\n")
    ...     read_table(path, columns=["age", "ldl"], missing=[999])
       age  ldl
    0   63  3.4
    1   58  NaN
    2   71  NaN
    """
    names = None if columns is None else _check_names("columns", columns)
    categories, text = _check_names("categories", categories), _check_names("text", text)
    options = ReadingOptions(sheet, decimal, encoding, missing)
    table = load_table(path, [*(names or ()), *map(Code, [*categories, *text])], options)
    positions = _name_all_columns(table) if names is None else table.find_columns(names)
    table.require_columns([name for name in {*categories, *text} if name not in (names or ())])
    refuse_summary_rows(table, list(positions.values()))
    cleaned = _clean_table(table, positions, categories, text, is_strict=names is not None)
    if line is not None:
        if table.origin is None:
            raise DataError("line= applies only to the path of a file.")
        cleaned.frame.insert(0, line, table.origin.row_numbers, allow_duplicates=True)
    record_table(cleaned)
    return cleaned.frame


def _clean_table(
    table: Table,
    positions: dict[str, int],
    categories: list[str],
    text: list[str],
    *,
    is_strict: bool,
) -> Table:
    """The columns at `positions`, cleaned and renamed, with their labels and history."""
    text_positions = table.find_columns(text).values()
    category_positions = table.find_columns(categories).values()
    history = History([name for name in table.names if name])
    uses = {name: ColumnUse(position in category_positions) for name, position in positions.items()}

    def read_column(name: str) -> _ReadColumn:
        if positions[name] in text_positions:
            return _ReadColumn(format_column(table.get_series(positions[name])).fillna(""))
        return _read_column(table, positions[name], name, uses[name], is_strict=is_strict)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        run = pool.map if len(table.frame) > _LONG_COLUMN_ROWS else map
        read = dict(zip(positions, run(read_column, positions), strict=True))
    labels = {}
    for name, position in positions.items():
        rules, column = build_rules(table, position, uses[name]), read[name]
        if column.notes:
            history.notes[name] = list(column.notes)
        if column.error and column.is_raw:
            history.unreadable[name] = [column.error.value, str(column.error)]
        elif column.error:
            history.warnings.append(str(column.error))
        if rules.use.is_category or position in text_positions:
            history.categories.append(name)
        if rules.missing.values:
            history.missing[name] = list(rules.missing.values)
        if rules.missing.is_settled:
            history.settled.append(name)
        if rules.labels != NO_LABELS:
            labels[name] = rules.labels
    if coded := [quote(name) for name, entry in labels.items() if entry.values]:
        history.warnings.append(
            f"Labelled values were read as their numeric codes in {', '.join(coded)}. "
            "attrs['value_labels'] has their meanings."
        )
    arrays = {name: column.series.array for name, column in read.items()}
    frame = pd.DataFrame(arrays, table.frame.index, copy=table.origin is None)
    return replace(table, frame=frame, labels=labels, history=history)


def format_column(series: pd.Series) -> pd.Series:
    """Every cell as it is written, and NaN where there is none."""
    if isinstance(series.dtype, pd.StringDtype):
        return series.astype("str")
    if series.dtype == np.float32:
        series = pd.Series(restore_decimals(series.to_numpy()), series.index)
    return series.astype(object).map(format_cell, na_action="ignore").astype("str")


def _check_names(option: str, names: Collection[str]) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise DataError(f"{option} must be a list of names, not {names!r}.")
    return list(dict.fromkeys(listed))


def _name_all_columns(table: Table) -> dict[str, int]:
    """Columns that share a name get their letters, so that a formula cannot take the wrong one."""
    use_counts = Counter(table.names)
    return {
        name if use_counts[name] == 1 else f"{name} (column {format_column_letters(index)})": index
        for index, name in enumerate(table.names)
        if name
    }


def _read_column(
    table: Table, position: int, name: str, use: ColumnUse, *, is_strict: bool
) -> _ReadColumn:
    """A cleaned column. Unless `is_strict`, an error is returned and not raised."""
    raw, error = table.get_series(position), None
    if raw.dtype.kind == "m":
        return _ReadColumn(raw.copy())
    is_long_text = isinstance(raw.dtype, pd.StringDtype) and len(raw) > _LONG_COLUMN_ROWS
    if (
        is_long_text
        and (text := _read_long_text(raw, build_rules(table, position, use))) is not None
    ):
        return _ReadColumn(text, table.history.notes.get(table.names[position], ()))
    try:
        column = clean_column(table, position, name, use)
    except ColumnError as caught:
        if is_strict:
            raise
        error = caught
        try:
            column = clean_column(table, position, name, use, check_sentinels=False)
        except ColumnError:
            markers = (NULL_MARKERS | TEXT_MARKERS) - {error.value.lower()}
            return _ReadColumn(_remove_markers(format_column(raw), markers), (), error, is_raw=True)
    return _ReadColumn(_convert_to_series(column.values), column.notes, error)


def _remove_markers(text: pd.Series, markers: frozenset[str]) -> pd.Series:
    text = normalise_text(text)
    is_marker = text.isin([case(marker) for marker in markers for case in (str.lower, str.upper)])
    return text.mask(is_marker) if is_marker.any() else text


def _read_long_text(series: pd.Series, rules: ColumnRules) -> pd.Series | None:
    """Identifiers or plain levels, which need not be coded and rebuilt; None for other text."""
    sample = series.iloc[:: len(series) // SAMPLE_ROWS].dropna().tolist()
    words = {cell for cell in sample if cell[:1].isalpha() and classify_cell(cell) == "word"}
    if len(words) > 0.99 * SAMPLE_ROWS and not rules.missing.values:
        return _remove_markers(
            series, NULL_MARKERS if rules.is_typed else NULL_MARKERS | TEXT_MARKERS
        )
    if 0 < len(words) <= MAX_PLAIN_LEVELS:
        levels = pa.array(series).unique().drop_null()
        if len(levels) <= MAX_PLAIN_LEVELS and are_plain_levels(levels.to_pylist(), rules):
            return series.astype("str")
    return None


def _convert_to_series(column: Column) -> pd.Series:
    if isinstance(column, Categories):
        if not column.is_inferred:
            levels = pd.Index(column.levels)
            return pd.Series(pd.Categorical.from_codes(column.codes, levels, column.ordered))
        return pd.Series(pd.array(column.levels, "str").take(column.codes, allow_fill=True))
    # Whole numbers are int64 whether the file says 12 or 12.0, so that formats agree.
    if column.dtype.kind == "f" and not (_are_integers(column[:100]) and _are_integers(column)):
        dtype: type = np.float64
    else:
        dtype = np.uint64 if column.dtype == np.uint64 else np.int64
    return pd.Series(np.require(column, dtype, "W"), copy=False)


def _are_integers(values: np.ndarray) -> bool:
    return bool(((np.abs(values) < MAX_EXACT_INTEGER) & (values == np.rint(values))).all())
