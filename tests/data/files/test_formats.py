"""What is particular to workbooks, Parquet, SPSS and SAS."""

import datetime
import struct
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from cardioprob.data.files import read_table
from cardioprob.errors import DataError


def test_stored_numbers_are_never_ambiguous(workbook):
    path = workbook(data=[["x", "dead"], [1.234, True], ["2,5", False], ["n/a", "TRUE"]])
    frame = read_table(path)
    np.testing.assert_array_equal(frame.x, [1.234, 2.5, np.nan])
    assert frame.dead.tolist() == [1, 0, 1]


@pytest.mark.parametrize("cell", ["<0.01", "#DIV/0!", "1,234", datetime.date(2020, 5, 1)])
def test_a_bad_cell_is_named_by_its_address(workbook, cell):
    path = workbook(data=[["Title"], [], [None, "a", "b"], [None, 1, 2], [], [None, 3, cell]])
    with pytest.raises(DataError, match=f"cell C6, column 'b': '{cell}'"):
        read_table(path, columns=["b"])


def test_choice_of_sheet(workbook):
    path = workbook(blank=[], codebook=[["name"], ["a"], ["b"]], data=[["a", "b"], [1, 2]])
    assert list(read_table(path, sheet="codebook")) == ["name"]
    frame = read_table(path, columns=["a", "b"])
    assert frame.to_dict("list") == {"a": [1], "b": [2]}
    assert "3 sheets, and 'data' was read" in frame.attrs["notes"][0]
    assert list(read_table(path, sheet="Data")) == list(read_table(path, sheet=2)) == ["a", "b"]
    with pytest.raises(DataError, match="Its sheets are 'blank', 'codebook', 'data'"):
        read_table(path, sheet="other")
    with pytest.raises(DataError, match="empty"):
        read_table(path, sheet="blank")


def test_a_cell_merged_down_fills_its_rows(workbook):
    path = workbook(merge="A2:A3", data=[["site", "age"], ["north", 1], [None, 2], ["south", 3]])
    assert read_table(path).site.tolist() == ["north", "north", "south"]


@pytest.mark.parametrize(("size", "reason"), [(3 * 10**9, "limit of 2 GB"), (10, "damaged")])
def test_the_unpacked_size_is_checked(workbook, size, reason):
    path = workbook(data=[["a"], [1]])
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, size)
    path.write_bytes(content)
    with pytest.raises(DataError, match=reason):
        read_table(path)


def test_open_document(tmp_path):
    rows = [
        '<table:table-cell office:value-type="string"><text:p>ef</text:p></table:table-cell>',
        '<table:table-cell office:value-type="float" office:value="1.234"/>',
    ]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    assert read_table(tmp_path / "book.ods").to_dict("list") == {"ef": [1.234]}


def test_spss_codes_and_declared_missing_values(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"vessels": [0.0, 1, 3, 999]}),
        tmp_path / "a.sav",
        variable_value_labels={"vessels": {0: "none", 1: "one", 3: "three", 999: "unknown"}},
        missing_ranges={"vessels": [999]},
    )
    frame = read_table(tmp_path / "a.sav")
    np.testing.assert_array_equal(frame.vessels, [0, 1, 3, np.nan])
    assert "numeric codes in 'vessels'" in frame.attrs["notes"][0]


def test_sas_transport_zeros_are_exact(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"x": [0.0, 1.5, 0.0]}), tmp_path / "a.xpt")
    assert read_table(tmp_path / "a.xpt").x.tolist() == [0, 1.5, 0]


def test_parquet_types(tmp_path):
    grades = pd.Categorical(["severe", "none"], ["none", "severe"], ordered=True)
    pd.DataFrame(
        {
            "grade": grades,
            "count": pd.array([1, None], dtype="Int8"),
            "dose": [Decimal("1.234"), Decimal("0.1")],
            "record": [2**53 + 1, 2],
            "nested": [[1], [2]],
        }
    ).to_parquet(tmp_path / "a.parquet")
    frame = read_table(tmp_path / "a.parquet")
    assert frame.grade.dtype == grades.dtype
    np.testing.assert_array_equal(frame["count"], [1, np.nan])
    assert frame.dose.tolist() == [1.234, 0.1]
    assert frame.record.tolist() == [2**53 + 1, 2]
    assert list(frame.attrs["unreadable"]) == ["nested"]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods", "parquet", "sav", "dta", "sas7bdat"])
def test_a_wrong_extension_is_refused(saved, suffix):
    with pytest.raises(DataError, match="not what its extension says"):
        read_table(saved("a,b\n1,2\n", f"table.{suffix}"))


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_percentages_among_plain_numbers_name_their_cell(tmp_path, write_as, suffix):
    frame = pd.DataFrame({"ef": [55, 0.35, 60, 0.4], "share": [0.1, 0.2, 0.3, 0.4]})
    if suffix == "xls":
        path = write_as(frame, suffix, percent_cells=[(2, 0), (4, 0)])
    else:
        book = openpyxl.Workbook()
        for row in [list(frame), *frame.to_numpy().tolist()]:
            book.active.append(row)
        for address in ["A3", "A5", "B2", "B3", "B4", "B5"]:
            book.active[address].number_format = "0%"
        book.save(path := tmp_path / "book.xlsx")
    with pytest.raises(DataError, match="cell A3, column 'ef': '35%'"):
        read_table(path, columns=["ef"])
    assert read_table(path, columns=["share"]).share.tolist() == frame.share.tolist()


def test_fractions_that_a_sheet_shows_as_fractions_are_numbers(workbook):
    path = workbook(data=[["score"], [55], [0.35], [60], [0.4]])
    assert read_table(path, columns=["score"]).score.tolist() == [55, 0.35, 60, 0.4]


def test_a_description_sheet_is_passed_over(workbook):
    path = workbook(about=[["Registry"], ["Exported in", 2020]], data=[["a", "b"], [1, 2]])
    assert read_table(path).to_dict("list") == {"a": [1], "b": [2]}


def test_an_error_in_one_of_several_sheets_names_the_option(workbook):
    path = workbook(about=[[1, 2], [3, 4]], data=[["a", "b"], [1, 2]])
    with pytest.raises(DataError, match=r"no column names.*'about' was read. Give sheet="):
        read_table(path)


def test_a_stray_cell_far_from_the_table_names_the_limit(workbook):
    path = workbook(data=[["a", "b"], [1, 2]])
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(DataError, match="limit of 100 million cells"):
        read_table(path)


@pytest.mark.parametrize("suffix", ["sav", "sas7bdat", "xpt"])
def test_durations_do_not_wrap_at_a_day(write_as, suffix):
    path = write_as(pd.DataFrame({"t": [3600.0, 90000]}), suffix, variable_format={"t": "TIME8"})
    assert read_table(path).t.tolist() == [pd.Timedelta(hours=1), pd.Timedelta(hours=25)]


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xpt", "xlsx", "parquet"])
def test_dates_are_the_same_text_in_every_format(write_as, suffix):
    dates = [datetime.date(1950, 2, 28), None, datetime.date(2020, 12, 31)]
    path = write_as(pd.DataFrame({"x": [1, 5, 2], "day": dates}), suffix)
    assert read_table(path).day.fillna("").tolist() == ["1950-02-28", "", "2020-12-31"]


def test_an_impossible_date_blocks_no_other_column(write_as):
    frame = pd.DataFrame({"age": [60.0, 70], "day": [99999999.0, 0]})
    path = write_as(frame, "dta", variable_format={"day": "%td"})
    assert read_table(path, columns=["age"]).age.tolist() == [60, 70]
    assert read_table(path).day[1] == "1960-01-01"


@pytest.mark.parametrize("encoding", ["latin-1", "Latin1", "ISO_8859-1", "cp1252"])
def test_encodings_go_by_their_python_names(write_as, encoding):
    path = write_as(pd.DataFrame({"grade": ["sXvYre"]}), "sav")
    path.write_bytes(path.read_bytes().replace(b"sXvYre", "sévère".encode("latin-1")))
    assert read_table(path, encoding=encoding).grade.tolist() == ["sévère"]


def test_a_transport_file_of_several_data_sets_names_the_cause(write_as):
    path = write_as(pd.DataFrame({"x": [1.0, 2.0]}), "xpt")
    content = path.read_bytes()
    path.write_bytes(content + content[content.index(b"HEADER RECORD*******MEMB") :] * 2)
    with pytest.raises(DataError, match="holds 3 data sets"):
        read_table(path)


def test_an_encoding_that_has_no_effect_is_refused(write_as):
    with pytest.raises(DataError, match="Leave out encoding="):
        read_table(write_as(pd.DataFrame({"x": [1, 2]}), "xlsx"), encoding="cp1252")
