"""Numbers, missing marks and levels."""

import numpy as np
import pandas as pd
import pytest

from cardioprob.data.files import read_table
from cardioprob.errors import DataError


@pytest.fixture
def column(saved):
    def read(cells, beside="7", sep=";", **options):
        text = f"x{sep}other\n" + "".join(f'"{cell}"{sep}"{beside}"\n' for cell in cells)
        return read_table(saved(text), columns=["x"], **options)

    return read


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1,234", "0,125"], {}, [1.234, 0.125]),
        (["1,234", "5"], {"beside": "2,5"}, [1.234, 5]),
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1.234", "5"], {"sep": ","}, [1.234, 5]),
        (["1.234", "5"], {"beside": "2.5"}, [1.234, 5]),
        (["1,234", "2,345.5"], {}, [1234, 2345.5]),
        (["1.234", "2.345,5"], {}, [1234, 2345.5]),
        (["1\u00a0234,5", "1'000"], {}, [1234.5, 1000]),
        (["−2", "+3", "1e-3", ".5", "5."], {}, [-2, 3, 0.001, 0.5, 5]),
        (["0.30000000000000004", "NULL", "-", " "], {}, [0.1 + 0.2, np.nan, np.nan, np.nan]),
        (["9007199254740993", "1"], {}, [9007199254740993, 1]),
        (["TRUE", "false", "True", "NA"], {}, [1, 0, 1, np.nan]),
        (["", "NA"], {}, [np.nan, np.nan]),
    ],
)
def test_numbers(column, cells, options, expected):
    values = column(cells, **options).x
    assert values.dtype == np.array(expected).dtype
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    ("cells", "options", "reason"),
    [
        (["5", "1,234"], {}, "could be 1.234 or 1234"),
        (["5", "1.234"], {}, "could be"),
        (["5", "1,234"], {"sep": ",", "beside": "2.5"}, "could be"),
        (["5", "1,234"], {"sep": ",", "beside": "1,2"}, "could be"),
        (["5", "1.234"], {"beside": "2,5"}, "could be"),
        (["0.9", "1,234"], {}, "could be"),
        (["1.5", "2,5", "3.5"], {}, "decimal point"),
        (["5", "2.5"], {"decimal": ","}, "decimal comma"),
        (["112,5", "1,458,333"], {}, "decimal comma"),
        (["5", "1,458,333"], {"beside": "2,5"}, "decimal comma"),
        (["50", ">89", "60"], {}, "not a number"),
        (["0.5", "<0.01", "<0.01", "<0.01"], {}, "not a number"),
        (["1", "not done", "2", *["not done"] * 5], {}, "not a number"),
        (["1", "10²", "2"], {}, "not a number"),
        (["1", "inf", "2"], {}, "not a number"),
        (["1", "01.02.2020", "2"], {}, "not a number"),
        (["", *[f"{n}%" for n in range(30, 50)]], {}, "not a number"),
        (["a", "#REF!"], {}, "spreadsheet's error"),
        (["aa", "Aa", "aa", "AA"], {}, "letter case"),
        (["A", "a", "A"], {}, "letter case"),
    ],
)
def test_a_bad_cell_is_named(column, cells, options, reason):
    with pytest.raises(DataError, match=reason) as caught:
        column(cells, **options)
    assert f"line 3, column 'x': {cells[1]!r}" in str(caught.value)


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "mild", "severe"],
        ["+", "-", "++"],
        ["<50", "50-59", ">=60"],
        ["31.12.2020", "01.01.2021"],
        ["AA", "AG", "GG"],
        [f"{letter}{n}" for n in range(20) for letter in "pP"][:21] + list("bcdefgh"),
    ],
)
def test_text_is_kept(column, cells):
    frame = column(cells)
    assert frame.x.tolist() == cells
    assert frame.attrs["notes"] == []


def test_a_number_past_the_range_of_a_float_is_refused(column):
    with pytest.raises(DataError, match=r"line 3, column 'x'.*too large"):
        column(["1", "1e999"])


def test_long_identifiers_beside_a_missing_value_keep_every_digit(column):
    assert column(["", "9007199254740993"]).x.dropna().tolist() == ["9007199254740993"]


def test_a_few_numbers_with_a_unit_are_categories_with_a_note(column):
    frame = column(["10 mg", "20 mg"])
    assert frame.x.tolist() == ["10 mg", "20 mg"]
    assert "read as categories" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("usual", "odd", "other"),
    [
        ("male", "MALE", "female"),
        ("Y", "y", "N"),
        ("II", "ii", "III"),
        ("typical angina", "typical  angina", "none"),
    ],
)
def test_spellings_are_merged_and_noted(column, usual, odd, other):
    frame = column([odd, usual, usual, other])
    assert frame.x.tolist() == [usual, usual, usual, other]
    assert frame.attrs["notes"] == [f"In column 'x', {odd!r} was read as {usual!r}."]


def test_accents_are_one_spelling(column):
    assert column(["sévère", "se\u0301ve\u0300re"]).x.tolist() == ["sévère"] * 2


def test_notes_quote_no_identifiers(column):
    frame = column([f"{letter}{n}" for n in range(30) for letter in "PPp"])
    assert frame.x.nunique() == 30
    assert not any(character.isdigit() for character in frame.attrs["notes"][0])


def test_a_bad_column_blocks_only_itself(saved):
    path = saved("age,ef\n>89,30\n50,35\n60,40\n")
    frame = read_table(path)
    assert frame.to_dict("list") == {"age": [">89", "50", "60"], "ef": [30, 35, 40]}
    assert list(frame.attrs["unreadable"]) == ["age"]
    assert read_table(path, columns=["ef"]).attrs["unreadable"] == {}


def test_a_long_file_follows_the_rules_of_a_short_one(write_as):
    frame = pd.DataFrame(
        {
            "id": [f" P{index}" for index in range(30_000)],
            "plain": ["mild", "severe"] * 15_000,
            "sex": ["male", "female"] * 15_000,
            "ldl": np.arange(30_000) % 97 / 10,
        }
    )
    expected = frame.assign(id=frame.id.str.strip())
    frame.loc[29_001, ["id", "sex"]] = "NA", "Female"
    expected.loc[29_001, "id"] = np.nan
    pd.testing.assert_frame_equal(read_table(write_as(frame, "csv")), expected)
