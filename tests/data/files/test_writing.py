import csv
import io

import numpy as np
import pandas as pd
import pytest

from cardioprob.data.files import read_table, write_csv
from cardioprob.errors import DataError


def written(frame, **options):
    stream = io.StringIO()
    write_csv(frame, stream, **options)
    return list(csv.reader(io.StringIO(stream.getvalue())))


def test_every_digit_comes_back(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)) * [1, 1e-200])
    frame.columns = ["a", "é"]
    write_csv(frame, tmp_path / "a.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv"), frame, check_exact=True)


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1", "\t1"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_never_becomes_a_formula(text, dtype):
    frame = pd.DataFrame({text: [text]}, index=pd.Index([text], name=text)).astype(dtype)
    assert written(frame, index=True) == [["'" + text] * 2] * 2
    assert frame.iloc[0, 0] == frame.columns[0] == frame.index[0] == text


def test_labels_of_several_levels():
    labels = pd.MultiIndex.from_tuples([("=a", -1)], names=["=b", None])
    rows = written(pd.DataFrame([[1]], index=labels, columns=labels), index=True)
    assert rows[0] == ["'=b", "", "'=a"]
    assert rows[-1] == ["'=a", "-1", "1"]


def test_no_formula_starts_after_another_separator():
    assert written(pd.DataFrame({"a": ["x;=1", "x\r=1"]}))[1:] == [["x;'=1"], ["x\n'=1"]]


def test_negative_numbers_and_gaps_stay():
    frame = pd.DataFrame({"a": [-1.5, np.nan, -1], "b": [-2, None, "-3e-5"]})
    assert written(frame)[1:] == [["-1.5", "-2"], ["", ""], ["-1.0", "-3e-5"]]


def test_a_path_that_cannot_be_written(tmp_path):
    with pytest.raises(DataError, match="Cannot write"):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "absent" / "a.csv")
