"""Real cohorts, saved in many ways, read back equal."""

import csv
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cardioprob as cp
from cardioprob.data.files import read_table
from cardioprob.errors import DataError


@pytest.fixture(params=["angiography", "heart_failure"])
def cohort(request):
    return pd.read_csv(files("cardioprob.data") / "cohorts" / f"{request.param}.csv")


def as_csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def uppercase_sex_values(frame):
    frame = frame.copy()
    frame.loc[::7, "sex"] = frame.sex[::7].str.upper()
    return frame


TEXTS = {
    "clean": as_csv,
    "tabs": lambda f: as_csv(f, sep="\t"),
    "bars": lambda f: as_csv(f, sep="|"),
    "semicolons": lambda f: as_csv(f, sep=";"),
    "decimal commas": lambda f: as_csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: as_csv(f, decimal=","),
    "all quoted": lambda f: as_csv(f, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda f: as_csv(f).encode("utf-8-sig"),
    "utf-16": lambda f: as_csv(f, sep="\t").encode("utf-16"),
    "windows": lambda f: ("Données\n" + as_csv(f)).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda f: as_csv(f).replace("\n", "\r"),
    "title": lambda f: "Cohort, final export\nRows,299\n\n" + as_csv(f),
    "sep line": lambda f: "sep=;\n" + as_csv(f, sep=";"),
    "empty rows": lambda f: as_csv(f).replace("\n", "\n\n  \n,,\n", 5) + "\n\n",
    "spaces": lambda f: as_csv(f).replace(",", " , "),
    "spaces before quotes": lambda f: as_csv(f, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "closing separator": lambda f: as_csv(f).replace("\n", ",\n"),
    "case of levels": lambda f: as_csv(uppercase_sex_values(f)),
    **{mark: lambda f, mark=mark: as_csv(f, na_rep=mark) for mark in ["NA", "?", ".", "n/a", "-"]},
}


@pytest.mark.parametrize("way", TEXTS)
def test_text_reads_back_equal(cohort, saved, way):
    path = saved(TEXTS[way](cohort))
    assert_frame_equal(read_table(path), cohort, check_exact=True)
    assert_frame_equal(read_table(path, columns=["sex", "age"]), cohort[["sex", "age"]])


def test_names_in_another_case(cohort, saved):
    path = saved(as_csv(cohort.rename(columns=lambda name: name.replace("_", " ").title() + " ")))
    assert_frame_equal(read_table(path, columns=list(cohort)), cohort)


@pytest.mark.parametrize(
    "suffix", ["xlsx", "xls", "parquet", "sav", "zsav", "dta", "sas7bdat", "xpt"]
)
def test_other_formats_read_back_equal(cohort, write_as, suffix):
    assert_frame_equal(read_table(write_as(cohort, suffix)), cohort, check_exact=True)


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "parquet", "sav", "dta", "sas7bdat", "xpt"])
@pytest.mark.parametrize("share", [0.01, 0.61, 0.97])
def test_a_file_cut_short_is_refused(cohort, write_as, suffix, share):
    path = write_as(cohort[:40], suffix)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share) | 1])
    with pytest.raises(DataError, match="cut short"):
        read_table(path)


def test_z_alizadeh_as_published(shared_data):
    clean = pd.read_csv(shared_data / "z_alizadeh.csv")
    frame = read_table(shared_data / "as-published" / "z_alizadeh.xlsx", columns=list(clean))
    assert frame.shape[1] > 50
    codes = {"Y": 1, "N": 0, "Stenotic": 1, "Normal": 0}
    for name, column in frame.items():
        if name in ("bbb", "vhd"):
            assert column.replace("N", "none").str.lower().equals(clean[name].str.lower())
        else:
            values = column if column.dtype.kind in "if" else column.map(codes)
            np.testing.assert_array_equal(values, clean[name], err_msg=name)


MUSIC = {
    "followup_days": "Follow-up period from enrollment (days)",
    "cause_of_death": "Cause of death",
    "male": "Gender (male=1)",
    "weight": "Weight (kg)",
    "height": "Height (cm)",
    "bmi": "Body Mass Index (Kg/m2)",
    "nyha": "NYHA class",
    "dbp": "Diastolic blood pressure (mmHg)",
    "sbp": "Systolic blood pressure (mmHg)",
    "etiology": "HF etiology - Diagnosis",
    "diabetes": "Diabetes (yes=1)",
    "hypertension": "History of hypertension (yes=1)",
    "prior_mi": "Prior Myocardial Infarction (yes=1)",
    "prior_device": "Prior implantable device",
    "glucose": "Glucose (mmol/L)",
    "ldl": "LDL (mmol/L)",
    "creatinine": "Creatinine (?mol/L)",
    "troponin": "Troponin (ng/mL)",
    "probnp": "Pro-BNP (ng/L)",
    "lvef": "LVEF (%)",
    "qrs": "QRS duration (ms)",
    "holter_rhythm": "Holter rhythm",
    "vpc_24h": "Number of ventricular premature beats in 24h",
    "sdnn": "SDNN (ms)",
    "sdann": "SDANN (ms)",
    "rmssd": "RMSSD (ms)",
    "pnn50": "pNN50 (%)",
    "beta_blocker": "Betablockers (yes=1)",
}


def test_music_as_published(shared_data):
    clean = pd.read_csv(shared_data / "music.csv")
    path = shared_data / "as-published" / "music.csv"
    frame = read_table(path)
    for name, published in MUSIC.items():
        np.testing.assert_array_equal(frame[published], clean[name], err_msg=name)
    damaged = "Number of ventricular premature contractions per hour"
    assert set(frame.attrs["unreadable"]) == {"Age", damaged}
    assert "line 164, column 'Age': '>89'" in frame.attrs["unreadable"]["Age"]
    assert frame["Age"].replace(">89", "90").astype(int).tolist() == clean.age.tolist()
    for decimal in (None, ",", "."):
        with pytest.raises(DataError, match=damaged):
            read_table(path, columns=[damaged], decimal=decimal)


def test_music_needs_its_missing_values_stated(shared_data):
    path = shared_data / "as-published" / "music.csv"
    model = cp.Linear("`LVEF (%)` ~ `PR interval (ms)`")
    with pytest.raises(DataError, match=r"'999' is in 283 rows.*missing=\[999\]"):
        model.fit(path)
    frame = pd.read_csv(path, sep=";").query("`PR interval (ms)` < 999").dropna(subset="LVEF (%)")
    expected = np.polyfit(frame["PR interval (ms)"], frame["LVEF (%)"], 1)[::-1]
    np.testing.assert_allclose(model.fit(path, missing=[999]).params[:2], expected)
