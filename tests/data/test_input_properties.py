"""Seeded properties of the input rules, on simulated tables."""

import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import cardioprob as cp
from benchmarks.studies.refusals import find_refusals
from cardioprob.cli import main


def simulate_table(seed):
    random = np.random.default_rng(seed)
    row_count = int(random.integers(30, 80))
    frame = pd.DataFrame(
        {
            "y": random.normal(size=row_count).round(6),
            "skewed": random.lognormal(0, 2, row_count).round(random.integers(1, 5)),
            "whole": random.integers(-5, 200, row_count),
            "level": random.choice(["none", "mild", "severe pain"], row_count),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.05).dropna(how="all")


@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_the_fit_of_the_frame(write_as, suffix, seed):
    frame, model = simulate_table(seed), cp.Linear("y ~ skewed + whole + level")
    actual, expected = model.fit(write_as(frame, suffix)), model.fit(frame)
    pd.testing.assert_frame_equal(actual.summary(), expected.summary(), rtol=1e-9)
    assert actual.n == expected.n


def test_clean_random_tables_are_never_refused():
    assert find_refusals(table_count=2000, seed=0) == []


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sav"])
def test_no_identifying_value_is_written(write_as, tmp_path, capsys, suffix):
    random = np.random.default_rng(0)
    names = np.repeat([f"Zq{letter} Vx{letter}" for letter in "abcdefghijkl"], 10)
    names = np.where(np.arange(120) % 10, names, np.char.upper(names))
    frame = pd.DataFrame(
        {
            "y": random.integers(2, size=120),
            "x": random.normal(size=120),
            "name": names,
            "remark": ["Zqq", *random.normal(size=119).round(2).astype(str)],
            "ward": np.arange(120) // 10,
        }
    )
    labels = {"ward": {code: f"Zq ward {code}" for code in range(12)}}
    path = write_as(frame, suffix, **({"variable_value_labels": labels} if suffix == "sav" else {}))
    outputs = [tmp_path / "model.json", tmp_path / "report.html"]
    for source in (path, cp.read_table(path), frame):
        for cluster in (None, "name", "ward"):
            cp.Logit("y ~ x").fit(source, cluster=cluster).save(outputs[0])
            assert "zq" not in outputs[0].read_text().lower()
    main(["fit", str(path), "y ~ x", "--model", "logit", "--cluster", "name", "--json"])
    assert "zq" not in "".join(capsys.readouterr()).lower()
    if suffix == "sav":
        cp.studies.ipa("x ~ y", cp.read_table(path)).to_html(outputs[1])
        text = re.sub(r'base64,[^"]*', "", outputs[1].read_text())
        assert "zq" not in text.lower()


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_limits_refuse_under_a_cap_on_memory(tmp_path):
    """Each input would need several gigabytes if it were processed."""
    with (tmp_path / "large.json").open("wb") as stream:
        stream.truncate(3 * 10**9)
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "")
        archive.filelist[0].file_size = 3 * 10**9
    identifiers = [f"P{index}" for index in range(100_000)]
    pd.DataFrame({"y": np.arange(100_000) % 7, "id": identifiers}).to_csv(tmp_path / "levels.csv")
    script = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
import cardioprob as cp
calls = {"large.json": cp.load, "large.xlsx": cp.read_table, "levels.csv": cp.Linear("y ~ id").fit}
for name, call in calls.items():
    try:
        call(f"{directory}/{name}")
    except cp.DataError as error:
        print(error)
"""
    command = [sys.executable, "-c", f"directory = {str(tmp_path)!r}{script}"]
    messages = subprocess.check_output(command, text=True).splitlines()
    assert ["limit" in message for message in messages] == [True] * 3
