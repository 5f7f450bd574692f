"""Totals, means and maxima are not patients, and patients are not taken for them."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import cardioprob as cp

MODEL = cp.Linear("sbp ~ age")
NAMES = list(map("".join, permutations("abcde", 3)))


def insert_row(frame, position, row):
    return pd.concat([frame[:position], pd.DataFrame([row]), frame[position:]], ignore_index=True)


def summarise(frame, statistic, label):
    return {"id": label, **frame.select_dtypes("number").agg(statistic).round(2)}


@pytest.mark.parametrize(
    ("statistic", "label"),
    [
        ("sum", "Total (n=40)"),
        ("sum", "合計"),
        ("sum", None),
        ("max", "Max"),
        ("max", "Höchstwert"),
        ("min", "lowest"),
        ("std", "Std Dev"),
        ("std", "écart-type"),
        ("mean", "moyenne"),
        ("median", "Mediana"),
        ("count", "n"),
    ],
)
def test_a_closing_summary_is_refused_with_its_location(patients, as_source, statistic, label):
    source = as_source(insert_row(patients, 40, summarise(patients, statistic, label)))
    with pytest.raises(cp.DataError, match=r"(line 42|row 44|record 41|Row 40) .*summary"):
        MODEL.fit(source)


@pytest.mark.parametrize("start", [0, 12])
def test_a_subtotal_among_the_rows_is_refused(patients, as_source, start):
    source = as_source(insert_row(patients, 20, summarise(patients[start:20], "sum", "P99")))
    with pytest.raises(cp.DataError, match=r"(line 22|row 24|record 21|Row 20) holds the sum"):
        MODEL.fit(source)


def test_a_total_above_the_patients_is_refused(patients):
    with pytest.raises(cp.DataError, match="Row 0 holds the sum"):
        MODEL.fit(insert_row(patients, 0, summarise(patients, "sum", "All")))


def test_a_total_with_a_mean_and_a_ratio_is_refused(patients):
    frame = patients.assign(days=patients.age * 3 + 1, ratio=patients.sbp / patients.age)
    row = summarise(frame, "sum", "P99") | {"age": round(frame.age.mean(), 1), "ratio": 7.7}
    with pytest.raises(cp.DataError, match="Row 40 holds the sum"):
        MODEL.fit(insert_row(frame, 40, row))


def test_a_summary_is_recognised_by_its_index_label(patients):
    frame = patients[["age", "sbp"]].copy()
    frame.loc["max"] = frame.max()
    with pytest.raises(cp.DataError, match="Row 'max' holds the maximum"):
        MODEL.fit(frame)


def test_maxima_are_a_summary_below_a_gap_and_a_patient_without_one(patients, saved):
    text = (patients[["age", "sbp"]] / [1, 10]).to_csv(index=False, sep=";", decimal=",")
    maxima = f"{patients.age.max()};{patients.sbp.max() / 10}\n".replace(".", ",")
    with pytest.raises(cp.DataError, match="line 43 holds the maximum"):
        MODEL.fit(saved(f"{text};\n{maxima}"))
    assert MODEL.fit(saved(text + maxima)).n == 41


def test_maxima_of_many_columns_need_no_label(patients):
    random = np.random.default_rng(1)
    frame = patients[["age", "sbp"]].join(pd.DataFrame(random.normal(size=(40, 5))))
    with pytest.raises(cp.DataError, match="Row 40 holds the maximum"):
        MODEL.fit(insert_row(frame, 40, frame.max()))


def test_a_total_with_stale_numbers_is_refused_by_its_label(patients):
    with pytest.raises(cp.DataError, match="says 'Total'"):
        MODEL.fit(insert_row(patients, 40, {"id": "Total", "age": 2000, "sbp": 5000}))


@pytest.mark.parametrize("statistic", ["max", "median", "min"])
def test_a_patient_may_equal_a_statistic(patients, as_source, statistic):
    source = as_source(insert_row(patients, 40, summarise(patients, statistic, "P40")))
    assert MODEL.fit(source).n == 41


def test_a_patient_called_max_and_a_total_occlusion_are_patients(patients):
    frame = patients.assign(id=[*NAMES[:38], "Sum", "Max"])
    frame.insert(0, "occlusion", ["subtotal", "total"] * 20)
    assert MODEL.fit(frame).n == cp.Linear("sbp ~ age").fit(frame.drop(columns="id")).n == 40


def test_profiles_to_predict_may_be_means(patients):
    fit = MODEL.fit(patients)
    profiles = patients[["age"]].agg(["min", "max", "mean"])
    expected = fit.params["Intercept"] + fit.params["age"] * profiles.age
    np.testing.assert_allclose(fit.predict(profiles), expected)


@pytest.mark.parametrize("position", [0, 20, 40])
@pytest.mark.parametrize("label", ["SEM", "Range", "Total n=40", "All patients"])
def test_a_label_among_identifiers_is_refused_anywhere(patients, position, label):
    with pytest.raises(cp.DataError, match=f"Row {position} says '{label}'"):
        MODEL.fit(insert_row(patients, position, {"id": label, "age": 33, "sbp": 44}))


@pytest.mark.parametrize("position", [0, 20])
def test_labelled_means_among_names_are_refused(patients, position):
    frame = patients.assign(id=NAMES[:40])
    for statistic, label in (("std", "SD"), ("mean", "Mean")):
        frame = insert_row(frame, position, summarise(patients[: position or 40], statistic, label))
    with pytest.raises(cp.DataError, match=f"Row {position} holds the mean"):
        MODEL.fit(frame)


def test_a_table_of_statistics_is_refused(patients, write_as):
    with pytest.raises(cp.DataError, match="summary"):
        MODEL.fit(write_as(patients.describe().reset_index(), "xlsx"))


def test_dependent_columns_are_not_independent_evidence():
    weight = np.sort(np.random.default_rng(0).normal(80, 15, 500).round())
    weight = np.append(weight, weight[-1])
    frame = pd.DataFrame({"kg": weight, "lb": 2.2 * weight, "dose": 1.5 * weight})
    assert len(cp.read_table(frame)) == 501


def test_two_similar_names_are_no_pattern_of_identifiers(patients):
    frame = patients.assign(id=NAMES[:40])
    frame.iloc[10:13] = [["model 1", 45, 100], ["model 2", 50, 110], ["other", 95, 210]]
    assert MODEL.fit(frame).n == 40
