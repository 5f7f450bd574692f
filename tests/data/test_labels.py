"""Variable and value labels of SPSS, Stata and SAS."""

import shutil

import numpy as np
import pandas as pd
import pytest

import cardioprob as cp

VALUE_LABELS = {"status": {0: "dead", 1: "alive"}, "smoker": {1: "yes", 2: "no"}}
ODDS_RATIO = (30 / 20) / (10 / 40)
MODEL = cp.Logit("status ~ smoker")


@pytest.fixture
def frame():
    cells = pd.DataFrame({"status": [0, 1, 0, 1], "smoker": [1, 1, 2, 2]})
    return cells.loc[cells.index.repeat([30, 20, 10, 40])].reset_index(drop=True)


@pytest.fixture(params=["sav", "dta"])
def path(request, frame, write_as):
    variable_labels = {"status": "Vital status"}
    return write_as(
        frame, request.param, variable_value_labels=VALUE_LABELS, column_labels=variable_labels
    )


def get_odds_ratio(fit):
    return fit.odds_ratios()["estimate"].item()


def test_labels_decide_the_event_and_the_reference(path, tmp_path):
    for source in (path, cp.read_table(path), cp.read_table(path).iloc[::-1]):
        fit = MODEL.fit(source)
        assert get_odds_ratio(fit) == pytest.approx(ODDS_RATIO)
    printed = str(fit)
    assert "40 with the event (status = 0, dead)" in printed
    assert "smoker[T.1] (yes)" in printed
    assert "status is 'Vital status' and is coded 0 = dead, 1 = alive." in printed
    fit.save(tmp_path / "model.json")
    loaded = cp.load(tmp_path / "model.json")
    assert str(loaded) == printed
    np.testing.assert_allclose(loaded.predict({"smoker": [1, 2]}), [0.6, 0.2])


def test_event_takes_a_label_or_a_code(path):
    for event in ("Alive", 1):
        fit = cp.Logit("status ~ smoker", event=event).fit(path)
        assert get_odds_ratio(fit) == pytest.approx(1 / ODDS_RATIO)
    with pytest.raises(cp.DataError, match=r"0 \('dead'\) and 1 \('alive'\), so event='died'"):
        cp.Logit("status ~ smoker", event="died").fit(path)
    table = cp.read_table(path)
    assert cp.roc(table.status, table.smoker, event="dead").events == 40


def test_resamples_keep_the_labels(path, frame):
    plain = pd.DataFrame({"status": 1 - frame.status, "smoker": 2 - frame.smoker})
    tables = [cp.validate(cp.Logit("status ~ smoker"), data) for data in (path, plain)]
    assert tables[0].loc["auc"].iloc[0] == pytest.approx(tables[1].loc["auc"].iloc[0], abs=0.02)


def test_read_table_keeps_codes_and_labels(path, frame):
    table = cp.read_table(path)
    pd.testing.assert_frame_equal(table, frame)
    assert table.attrs["value_labels"] == VALUE_LABELS
    assert table.attrs["variable_labels"] == {"status": "Vital status"}


@pytest.mark.parametrize("change", [lambda t: t, lambda t: t[1::2], lambda t: t.rename(index=str)])
def test_labels_do_not_outlive_a_recoding(path, change):
    table = change(cp.read_table(path)).assign(status=lambda t: 1 - t.status)
    with pytest.raises(cp.DataError, match="Pass the code that now marks the event"):
        MODEL.fit(table)
    fit = cp.Logit("status ~ I(smoker < 2)", event=1).fit(table)
    assert get_odds_ratio(fit) == pytest.approx(ODDS_RATIO)
    assert "labels of 'status' were not used" in fit.notes[0]
    assert "dead" not in str(fit)


def test_labels_survive_another_case_and_parquet(path, write_as):
    table = cp.read_table(path)
    for source in (table.rename(columns=str.upper), write_as(table, "parquet")):
        assert get_odds_ratio(MODEL.fit(source)) == pytest.approx(ODDS_RATIO)


def test_a_file_with_other_words_for_the_codes_is_refused(path, frame, write_as):
    fit = MODEL.fit(path)
    other = write_as(frame, "sav", variable_value_labels={"status": {0: "Survived", 1: "Died"}})
    with pytest.raises(cp.DataError, match="Code it the same way"):
        fit.evaluate(other)


def test_a_file_with_the_opposite_codes_is_refused(path, frame, write_as):
    fit = MODEL.fit(path)
    other = write_as(frame, "sav", variable_value_labels={"smoker": {1: "no", 2: "yes"}})
    with pytest.raises(cp.DataError, match=r"coded 1 .'no'.*fitted with 2 .'no'"):
        fit.predict(other)


@pytest.mark.parametrize(("code", "label"), [(999, "not measured"), (99, "fehlt"), (0, "Unknown")])
def test_one_labelled_code_is_enough(patients, write_as, code, label):
    patients.loc[3, "age"] = code
    path = write_as(patients, "sav", variable_value_labels={"age": {code: label}})
    model = cp.Linear("sbp ~ age")
    for source in (path, cp.read_table(path)):
        with pytest.raises(cp.DataError, match=f"is labelled '{label}'.*missing="):
            model.fit(source)
        assert model.fit(source, missing=[label]).n == model.fit(source, missing=[code]).n == 39


@pytest.mark.parametrize("suffix", ["sas7bdat", "xpt"])
def test_variable_labels_are_printed(patients, write_as, suffix):
    path = write_as(patients, suffix, column_labels={"age": "Age in years"})
    assert "age (Age in years)" in str(cp.Linear("sbp ~ age").fit(path))


def test_sas_value_labels_come_from_the_catalog(frame, write_as, reference, tmp_path):
    """ReadStat's C library wrote the catalog. Its format STATUS has 0 = dead and 1 = alive."""
    shutil.copy(reference / "formats.sas7bcat", tmp_path)
    path = write_as(frame, "sas7bdat", variable_format={"status": "STATUS"})
    assert "40 with the event (status = 0, dead)" in str(MODEL.fit(path))


def test_two_codes_may_share_a_label(patients, write_as):
    labels = {"ward": {1: "cardiac", 2: "other", 3: "other"}}
    frame = patients.assign(ward=[1, 2, 3, 1] * 10)
    path = write_as(frame, "sav", variable_value_labels=labels)
    predicted = cp.Linear("sbp ~ C(ward)").fit(path).predict(path)
    np.testing.assert_allclose(predicted, frame.groupby("ward").sbp.transform("mean"))


def test_a_score_never_takes_zero_as_the_event_unasked(path):
    table = cp.read_table(path)
    with pytest.raises(cp.DataError, match="the value that the score predicts"):
        cp.roc(table.status, table.smoker)


@pytest.mark.parametrize("formula", ["status ~ 0 + smoker", "status ~ smoker:x"])
def test_labels_add_no_parameter(path, frame, formula):
    labelled, plain = (one.assign(x=np.arange(100) % 7) for one in (cp.read_table(path), frame))
    pd.testing.assert_series_equal(*(cp.Linear(formula).fit(d).params for d in (labelled, plain)))


def test_a_label_that_only_starts_like_a_missing_one_is_a_value(patients, write_as):
    labels = {"arm": {1: "PCI", 2: "CABG", 3: "Refused surgery"}}
    path = write_as(patients.assign(arm=[1, 2, 3, 1] * 10), "sav", variable_value_labels=labels)
    assert cp.Linear("sbp ~ arm").fit(path).n == 40
