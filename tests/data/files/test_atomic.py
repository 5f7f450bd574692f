"""A write replaces only a file of its own kind, and a failed write loses nothing."""

import pandas as pd
import pytest

import cardioprob as cp
from cardioprob.data.files import write_csv
from cardioprob.studies.study import Study

TABLE = pd.DataFrame({"a": [1, 2]})


@pytest.fixture(scope="module")
def writers(hf):
    study = Study("Title", [], [], "Methods", (), {})
    return {
        "result": cp.Linear("sodium ~ age").fit(hf).save,
        "report": study.to_html,
        "csv": lambda path: write_csv(TABLE, path),
    }


@pytest.mark.parametrize("first", ["result", "report", "csv"])
@pytest.mark.parametrize("second", ["result", "report", "csv"])
def test_only_the_same_kind_is_replaced(writers, tmp_path, first, second):
    path = tmp_path / "data.txt"
    path.touch()
    writers[first](path)
    content = path.read_bytes()
    if first == second:
        path.write_bytes(content + b"\n")
        writers[second](path)
    else:
        with pytest.raises(cp.DataError, match="will not be replaced"):
            writers[second](path)
    assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("kind", ["result", "report", "csv"])
@pytest.mark.parametrize(
    "content",
    [
        b'{"age": [63]}',
        b"<!DOCTYPE html><p>63",
        b"PK\3\4\0",
        b"import os\n\nx = f(1, 2)\nprint(x)\n",
    ],
)
def test_a_users_own_file_survives_through_a_link(writers, saved, tmp_path, kind, content):
    path = saved(content, "data")
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(cp.DataError, match="will not be replaced"):
        writers[kind](tmp_path / "link")
    assert path.read_bytes() == content


@pytest.mark.parametrize("kind", ["result", "report", "csv"])
def test_a_read_only_target_is_refused(writers, tmp_path, kind):
    writers[kind](path := tmp_path / "output")
    path.chmod(0o444)
    with pytest.raises(cp.DataError, match="read-only"):
        writers[kind](path)


def test_a_write_that_fails_half_way_leaves_the_old_file(saved, tmp_path):
    path = saved("age\n63\n")
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(cp.DataError, match="File too large"):
            write_csv(pd.DataFrame({"a": range(100_000)}), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "age\n63\n"
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_keeps_its_permissions(saved):
    path = saved("age\n63\n")
    path.chmod(0o600)
    write_csv(TABLE, path)
    assert (path.stat().st_mode & 0o777, path.read_text()) == (0o600, "a\n1\n2\n")
