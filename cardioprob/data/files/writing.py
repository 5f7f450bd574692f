"""`write_csv`: tables that are safe to open in a spreadsheet."""

import numbers
import os
import re
from typing import TextIO

import pandas as pd

from cardioprob.data.files.atomic import CSV, open_atomically
from cardioprob.data.frames import convert_to_table

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# A spreadsheet set to semicolons or tabs starts a new cell at each, whatever the quotes.
_FORMULA_START = re.compile(r'^(?=\s*[-=+@＝＋－＠]|[\t\r])|(?<=[;\t\r\n])(?="*[-=+@])')


def write_csv(
    frame: pd.DataFrame,
    path_or_text_stream: str | os.PathLike[str] | TextIO,
    *,
    index: bool = False,
) -> None:
    """Write a table as UTF-8 CSV, with every digit of its numbers and no live formulas.

    Text that a spreadsheet would run, in a cell, a header or the index, gets a leading
    apostrophe. Negative numbers are left alone.

    Parameters
    ----------
    frame
        The table. It is not changed.
    path_or_text_stream
        A local path, or an open text stream such as ``sys.stdout``.
    index
        Whether to write the index as the first columns.

    Raises
    ------
    DataError
        If the path cannot be written, or names an existing file that is not CSV.

    Examples
    --------
    >>> import sys
    >>> write_csv(pd.DataFrame({"term": ["=1+1"], "estimate": [-0.25]}), sys.stdout)
    term,estimate
    '=1+1,-0.25
    """
    frame = convert_to_table(frame).frame
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufM":
            safe.isetitem(position, _escape_values(frame.iloc[:, position]).array)
    safe.columns = _escape_labels(frame.columns)
    if index:
        safe.index = _escape_labels(frame.index)
    if hasattr(path_or_text_stream, "write"):
        safe.to_csv(path_or_text_stream, index=index, lineterminator="\n")
        return
    with open_atomically(path_or_text_stream, CSV) as stream:
        safe.to_csv(stream, index=index, lineterminator="\n")


def _escape_formula(value: object) -> object:
    if isinstance(value, numbers.Number) or pd.isna(value) is True:
        return value
    text = str(value)
    if _NUMBER.fullmatch(text):
        return text
    # A lone carriage return may be written unquoted, and would then split the row.
    return re.sub("\r\n?", "\n", _FORMULA_START.sub("'", text))


def _escape_values(values: pd.Series | pd.Index) -> pd.Index:
    return pd.Index([_escape_formula(value) for value in values], dtype=object)


def _escape_labels(labels: pd.Index) -> pd.Index:
    levels = [_escape_values(labels.get_level_values(i)) for i in range(labels.nlevels)]
    names = [_escape_formula(name) for name in labels.names]
    if isinstance(labels, pd.MultiIndex):
        return pd.MultiIndex.from_arrays(levels, names=names)
    return levels[0].rename(names[0])
