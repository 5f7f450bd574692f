"""Headers, rows, encodings and files that are not tables."""

import random

import pytest

from cardioprob.data.files import delimited, read_table
from cardioprob.errors import DataError

BODY = "63,male,30\n58,female,45\n"


@pytest.mark.parametrize("above", ["Export\n\n", "Patient,,Echo\n", "By,me\nOn,Monday\nRows,2\n"])
@pytest.mark.parametrize("columns", [None, ["age", "sex", "ef"]])
def test_text_above_the_header_is_skipped_and_noted(saved, above, columns):
    frame = read_table(saved(above + "age,sex,ef\n" + BODY), columns=columns)
    assert frame.to_dict("list") == {"age": [63, 58], "sex": ["male", "female"], "ef": [30, 45]}
    assert f"row {above.count(chr(10)) + 1}" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1.5\n2\n", {"x": [1.5, 2]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        (",a\n0,5\n1,6\n", {"column A": [0, 1], "a": [5, 6]}),
        ("age,2020\n1,2\n3,4\n", {"age": [1, 3], "2020": [2, 4]}),
        ("a,b\n----,-\n1,2\n", {"a": [1], "b": [2]}),
        ("Export, final\n\na,b\n1,x\n", {"a": [1], "b": ["x"]}),
        ("a,b\n1,2,\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b,\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ('a,b\n1,"x\ny"\n2,5" tall', {"a": [1, 2], "b": ["x\ny", '5" tall']}),
        ('"a" "b"\n1 "5\\" tall"\n', {"a": [1], "b": ['5" tall']}),
        ('a,b\n1,"x, y\nz, w, v"\n', {"a": [1], "b": ["x, y\nz, w, v"]}),
        ("a,b\n'x,1\ny',2\n", {"a": ["'x", "y'"], "b": [1, 2]}),
    ],
)
def test_small_tables(saved, text, expected):
    assert read_table(saved(text)).to_dict("list") == expected


def test_columns_are_matched_loosely_and_exact_wins(saved):
    path = saved("Age , EF,ef,t,x,x\n1,2,3,4,5,6\n")
    frame = read_table(path, columns=["ef", "age", "absent", "t", "T"])
    assert frame.to_dict("list") == {"ef": [3], "age": [1], "t": [4]}
    assert frame.attrs["header"] == ["Age", "EF", "ef", "t", "x", "x"]
    with pytest.raises(DataError, match="fits both columns 2"):
        read_table(path, columns=["Ef"])


def test_a_level_is_not_taken_for_the_header(saved):
    frame = read_table(saved("habit,age\nnever,50\nsmoker,NA\nnever,60\n"), columns=["smoker"])
    assert frame.shape == (3, 0)
    assert frame.attrs["header"] == ["habit", "age"]


def test_line_numbers_count_every_line(saved):
    path = saved('Title\n\na,b\n1,"two\nlines"\n\n \n2,x\nbad,x\n')
    with pytest.raises(DataError, match="line 9, column 'a'"):
        read_table(path, columns=["a"])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        (BODY, "no column names"),
        ("age,sex,ef\nyears,m/f,%\n" + BODY, "line 2 .* units"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("a,b\n1,2\n3,4\n5", "line 4 has 1 cell,"),
        ("a,b\n1,2,5\n3,4,5\n", "line 2 has 3 cells"),
        ("x\n1,5\n2,5\n", "line 2 has 2 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 opens a quote"),
        ('a,b\n1,x\n2,"y', "line 3 opens a quote"),
        ('a,b\n1,x\n2,"\n3,"\n4,z\n', "line 3 opens a quote"),
        ("a,b\n1,x\na,b\n2,y\n", "line 3 repeats the column names"),
        ("id,age\nP1,50\nP2,60\nMean,55\n", "line 4 says 'Mean'"),
        (bytes(range(256)) * 8, "binary|not text"),
    ],
)
def test_what_is_not_a_table_is_refused(saved, content, reason):
    with pytest.raises(DataError, match=reason):
        read_table(saved(content))


def test_paths_that_are_not_files(tmp_path):
    for path, reason in [
        (tmp_path, "folder"),
        (tmp_path / "absent.csv", "no such file"),
        ((tmp_path / "table.csv").as_uri(), "URL"),
        (3, "path of a file"),
    ]:
        with pytest.raises(DataError, match=reason):
            read_table(path)


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"sheet": "a"},
        {"encoding": "none"},
        {"columns": [1]},
        {"categories": None},
    ],
)
def test_bad_options_are_named(saved, options):
    with pytest.raises(DataError, match=next(iter(options))):
        read_table(saved("a,b\n1,2\n"), **options)


def test_encodings(saved):
    western = read_table(saved("año;décès\n1;0\n".encode("cp1252")))
    assert list(western) == ["año", "décès"]
    assert "Windows-1252" in western.attrs["notes"][0]
    assert "пол" in read_table(saved("пол;x\n1;0\n".encode("cp1251")), encoding="cp1251")


def test_random_cells_give_a_table_or_our_own_error(saved):
    generator = random.Random(0)
    pieces = [*"0123,,;;..\n\n\"'-+e aAé\t", "NA", "000", "true"]
    outcomes = set()
    for _ in range(300):
        text = "a;b\n" + "".join(generator.choices(pieces, k=generator.randrange(12)))
        try:
            outcomes.add(len(read_table(saved(text))) > 0)
        except DataError as error:
            outcomes.add("unforeseen" if error.__cause__ else "refused")
    assert outcomes == {True, "refused"}


def test_short_utf8_is_not_taken_for_another_encoding(saved):
    frame = read_table(saved("age,w\n63,≥65\n58,no\n"))
    assert (frame.w.tolist(), frame.attrs["notes"]) == (["≥65", "no"], [])


def test_columns_of_one_name_block_only_themselves(saved):
    path = saved("age,Complete?,ef,Complete?\n63,0,30,2\n58,1,45,2\n")
    assert list(read_table(path)) == ["age", "Complete? (column B)", "ef", "Complete? (column D)"]
    assert read_table(path, columns=["ef"]).ef.tolist() == [30, 45]
    with pytest.raises(DataError, match=r"fits both columns 2 .* and 4"):
        read_table(path, columns=["Complete?"])


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_row_names_as_r_writes_them(saved, separator):
    text = '"age"|"vessel"\n"4"|63|"LAD"\n"7"|58|NA\n"9"|71|"left main"\n'
    frame = read_table(saved(text.replace("|", separator)), columns=["age", "vessel"])
    assert frame.fillna("").to_dict("list") == {
        "age": [63, 58, 71],
        "vessel": ["LAD", "", "left main"],
    }


def test_unquoted_row_names_separated_by_spaces(saved):
    text = "age ef\n" + "".join(f"{row} {60 + row**2} 35\n" for row in range(1, 6))
    assert read_table(saved(text)).age.tolist() == [61, 64, 69, 76, 85]


@pytest.mark.parametrize(
    ("row", "reason"),
    [("1.5,<0.01", "'<0.01' is not a number"), ("1,2,3", "has 3 cells"), ('1,"2', "opens a quote")],
)
def test_a_fault_far_down_a_file_names_its_line(saved, row, reason):
    path = saved("a,b\r\n" + "1.5,2\r\n2.5,7\r\n" * 2000 + f"\r\n{row}\r\n3,4\r\n")
    with pytest.raises(DataError, match=f"line 4003.* {reason}"):
        read_table(path, columns=["a", "b"])


@pytest.mark.parametrize("block_bytes", range(60, 80))
def test_a_cell_of_several_lines_may_cross_a_block(saved, monkeypatch, block_bytes):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    path = saved("a,b\n" + "1,x\n" * 13 + '2,"two, or\nthree\n4,lines"\n' + "3,x\n" * 9)
    frame = read_table(path, line="line")
    assert frame.a.tolist() == [1] * 13 + [2] + [3] * 9
    assert frame.line[13:15].tolist() == [15, 18]
