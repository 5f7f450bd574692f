"""Formats that declare their columns' names and types: Parquet, SPSS, Stata and SAS."""

__lazy_modules__ = ["pyarrow.parquet", "pyreadstat"]

import codecs
import io
import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet
import pyreadstat

from cardioprob.data.columns import plain
from cardioprob.data.frames import convert_arrow_table, restore_table
from cardioprob.data.labels import Labels
from cardioprob.data.table import Origin, Table
from cardioprob.errors import DataError


class _TimeFormat(NamedTuple):
    """Display formats that mark a number as a time. A duration has no `epoch`."""

    pattern: str
    seconds_per_unit: float
    epoch: str | None = None


_SPSS = (
    _TimeFormat(r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)\d", 1, "1582-10-14"),
    _TimeFormat(r"[DM]?TIME\d", 1),
)
_STATA = (
    _TimeFormat(r"%-?t[cC][Hh]", 0.001),
    _TimeFormat(r"%-?t[cC]", 0.001, "1960-01-01"),
    _TimeFormat(r"%-?t?d", 86_400, "1960-01-01"),
)
_SAS = (
    _TimeFormat(r"DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(E|B|IS)8601D[TN]", 1, "1960-01-01"),
    _TimeFormat(
        r"DATE|DDMMYY|MMDDYY|YYMMDD|WEEKDAT|WORDDAT|MONYY|NLDATE|(E|B|IS)8601DA",
        86_400,
        "1960-01-01",
    ),
    _TimeFormat(r"(TIME|HHMM|MMSS|TOD|TIMEAMPM|(E|B|IS)8601TM)(?![A-Z_])", 1),
)
STATISTICAL_FORMATS = {
    ".sav": ("read_sav", _SPSS),
    ".zsav": ("read_sav", _SPSS),
    ".por": ("read_por", _SPSS),
    ".dta": ("read_dta", _STATA),
    ".sas7bdat": ("read_sas7bdat", _SAS),
    ".xpt": ("read_xport", _SAS),
    ".xport": ("read_xport", _SAS),
}
_TRANSPORT_RECORD_BYTES = 80
_TRANSPORT_MEMBER = b"HEADER RECORD*******MEMB"
_MAX_SECONDS = 9e12  # the range of a count of microseconds


def read_parquet(path: Path) -> Table:
    """Read a Parquet file as the DataFrame that was written."""
    with path.open("rb") as stream:
        table = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True).read()
    table.validate(full=True)
    origin = Origin(path.name, "record", np.arange(table.num_rows) + 1)
    attrs = json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return replace(restore_table(convert_arrow_table(table), attrs), origin=origin)


def read_statistical(path: Path, encoding: str | None) -> Table:
    """Read an SPSS, Stata or SAS file's codes and labels. Declared missing values are NaN."""
    reader, time_formats = STATISTICAL_FORMATS[path.suffix.lower()]
    content = path.read_bytes()
    if reader == "read_xport":
        _check_transport_file(content)
    # Python and iconv agree on canonical names, apart from the underscore.
    options = {"encoding": codecs.lookup(encoding).name.replace("_", "-")} if encoding else {}
    # The library's own conversion wraps durations at 24 hours, and fails on one impossible date.
    frame, metadata = getattr(pyreadstat, reader)(
        io.BytesIO(content), disable_datetime_conversion=True, **options
    )
    if len(frame) < (metadata.number_rows or 0):
        raise EOFError("it ends early")
    value_labels = metadata.variable_value_labels
    if reader == "read_sas7bdat":
        catalog = _read_catalog(path)
        value_labels = {
            name: catalog.get(key, {}) for name, key in metadata.variable_to_label.items()
        }
    labels = {}
    for name in frame.columns:
        display_format = metadata.original_variable_types[name] or ""
        time = next((one for one in time_formats if re.match(one.pattern, display_format)), None)
        if time and frame[name].dtype.kind in "if":
            frame[name] = _convert_times(frame[name], time)
        elif metadata.readstat_variable_types[name] == "float":
            frame[name] = frame[name].astype(np.float32)
        variable, values = metadata.column_names_to_labels[name], value_labels.get(name, {})
        if variable or values:
            labels[name] = Labels(variable or "", {plain(code): values[code] for code in values})
    return Table(frame, Origin(path.name, "record", np.arange(len(frame)) + 1), labels=labels)


def _check_transport_file(content: bytes) -> None:
    if (count := content.count(_TRANSPORT_MEMBER)) > 1:
        raise DataError(f"it holds {count} data sets. Export the one to read to a file of its own")
    # A transport file may not count its rows, so only its length shows that it is whole.
    if len(content) % _TRANSPORT_RECORD_BYTES:
        raise EOFError("it ends early")


def _read_catalog(path: Path) -> dict[str, dict]:
    """Value labels by format. SAS keeps them in a catalog beside the data."""
    for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalog.is_file():
            with suppress(pyreadstat.ReadstatError):
                return pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
    return {}


def _convert_times(numbers: pd.Series, time: _TimeFormat) -> pd.Series:
    seconds = (numbers.to_numpy(float) * time.seconds_per_unit).clip(-_MAX_SECONDS, _MAX_SECONDS)
    durations = np.rint(seconds * 1e6).astype("timedelta64[us]")
    if time.epoch is None:
        return pd.Series(durations)
    # As text, because a date such as 99999999 is past the last year that Python has.
    text = pd.Series(np.datetime_as_string(np.datetime64(time.epoch) + durations, "s"), dtype="str")
    text = text.str.removesuffix("T00:00:00").str.replace("T", " ")
    return text.mask(np.isnan(seconds))
