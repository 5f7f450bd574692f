"""From any source to a `Table`: the reading options, and the choice of a format's reader."""

import codecs
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cardioprob.data.cleaning.markers import MissingOption, parse_missing_option
from cardioprob.data.files.delimited import read_delimited
from cardioprob.data.files.paths import local_path
from cardioprob.data.files.typed import STATISTICAL_FORMATS, read_parquet, read_statistical
from cardioprob.data.files.workbooks import read_workbook
from cardioprob.data.frames import convert_to_table
from cardioprob.data.table import MissingValues, Table
from cardioprob.errors import DataError

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET_SUFFIXES = {".parquet", ".pq"}
_WITHOUT_ENCODING = {*_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES, ".por"}


@dataclass(frozen=True)
class ReadingOptions:
    """What settles an ambiguous source. `read_table` describes each option."""

    sheet: str | int | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: MissingOption | MissingValues | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise DataError(f"sheet must be a name or a position, not {self.sheet!r}.")
        try:
            if self.encoding is not None:
                codecs.lookup(self.encoding)
        except (LookupError, TypeError):  # fmt: skip
            message = f"encoding must be a name such as 'cp1250', not {self.encoding!r}."
            raise DataError(message) from None


def load_table(
    data: object, names: Collection[str] = (), options: ReadingOptions | None = None
) -> Table:
    """The raw table of a path, a frame or a dict.

    In a file, `names` help to find the sheet and the header, and a `Code` keeps its spelling.
    """
    options = options or ReadingOptions()
    if isinstance(data, str | os.PathLike):
        table = _read_file(local_path(data), names, options)
    elif options.sheet is not None or options.encoding is not None:
        raise DataError("sheet= and encoding= apply only to the path of a file.")
    else:
        table = data if isinstance(data, Table) else convert_to_table(data)
    if options.decimal is not None:
        table = replace(table, decimal=options.decimal)
    if options.missing is not None:
        missing = parse_missing_option(options.missing)
        table = replace(table, missing=missing)
        if missing.by_column:
            table.require_columns(missing.by_column)
    return table


def _read_file(path: Path, names: Collection[str], options: ReadingOptions) -> Table:
    suffix = path.suffix.lower()
    with _name_file_in_errors(path):
        if path.is_dir():
            raise DataError("it is a folder. Give the path of a file")
        if not path.exists():
            raise DataError("there is no such file. Check the name and the folder")
        if path.is_file() and not path.stat().st_size:
            raise DataError("it is empty")
        if options.sheet is not None and suffix not in _WORKBOOK_SUFFIXES:
            raise DataError("it is not a workbook, so it has no sheets. Leave out sheet=")
        if options.encoding is not None and suffix in _WITHOUT_ENCODING:
            raise DataError("its format fixes its encoding. Leave out encoding=")
        if suffix in _WORKBOOK_SUFFIXES:
            table = read_workbook(path, names, options.sheet)
        elif suffix in _PARQUET_SUFFIXES:
            table = read_parquet(path)
        elif suffix in STATISTICAL_FORMATS:
            table = read_statistical(path, options.encoding)
        else:
            table = read_delimited(path, names, options.encoding, options.decimal)
        if not len(table.frame):
            raise DataError(" ".join(["it has no rows below its column names.", *table.notes]))
    return table


@contextmanager
def _name_file_in_errors(path: Path) -> Iterator[None]:
    """Turn whatever a format's reader raises into one error that names the file."""
    try:
        yield
    except DataError as error:
        raise DataError(f"Cannot read {path}: {str(error).removesuffix('.')}.") from None
    except (PermissionError, NotADirectoryError) as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except (KeyboardInterrupt, SystemExit, ImportError, MemoryError):  # fmt: skip
        raise
    # The readers share no base class, and a panic in calamine is not even an Exception.
    except BaseException as error:
        cause = "it is damaged, cut short, protected by a password, or not what its extension says"
        remedy = "Export it again"
        if isinstance(error, UnicodeError) or "encoding" in str(error) or "character" in str(error):
            cause, remedy = "its text cannot be decoded", "Give the right encoding="
        elif "Cell limit" in str(error):
            cause = "its sheet spans more than the limit of 100 million cells"
            remedy = "Delete any stray cell far from the table, or save it as CSV"
        raise DataError(f"Cannot read {path}: {cause} ({error}). {remedy}.") from error
