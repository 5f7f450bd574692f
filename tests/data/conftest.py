import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlwt


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(merge=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            if merge:
                sheet.merge_cells(merge)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def write_xls(frame, path, percent_cells=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    styles = {False: xlwt.easyxf(), True: xlwt.easyxf(num_format_str="0%")}
    for row, cells in enumerate([list(frame), *frame.astype(object).to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            if pd.notna(cell):
                sheet.write(row, column, cell, styles[(row, column) in percent_cells])
    book.save(path)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", decimal=",", na_rep="NA"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "xls": write_xls,
    "ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
}


@pytest.fixture
def write_as(tmp_path):
    """Saves a frame in the format of a suffix, and gives the path."""

    def write(frame, suffix, **options):
        path = tmp_path / f"table.{suffix}"
        WRITERS[suffix](frame, path, **options)
        return path

    return write


@pytest.fixture(params=WRITERS)
def suffix(request):
    return request.param


@pytest.fixture(params=["csv", "xlsx", "parquet", "sav", "pandas", "polars", "dict"])
def as_source(request, write_as):
    """Gives a frame's data as each kind of source in turn."""
    converters = {
        "pandas": lambda frame: frame,
        "polars": lambda frame: pl.from_pandas(frame),
        "dict": lambda frame: frame.to_dict("list"),
    }
    return converters.get(request.param, lambda frame: write_as(frame, request.param))


@pytest.fixture
def patients():
    """Simulated: 40 patients whose pressure rises a little with age."""
    random = np.random.default_rng(0)
    age = random.integers(40, 80, 40)
    sbp = (125 + 0.1 * age + random.normal(0, 12, 40)).round().astype(int)
    return pd.DataFrame({"id": [f"P{index:02}" for index in range(40)], "age": age, "sbp": sbp})
