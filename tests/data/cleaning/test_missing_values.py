"""Sentinel codes, text markers and the `missing=` option."""

import numpy as np
import pytest

import cardioprob as cp

MODEL = cp.Linear("sbp ~ age")


def set_codes(frame, code, count=8):
    return frame.assign(age=np.where(frame.index < count, code, frame.age))


def fit_line(frame):
    return np.polyfit(frame.age, frame.sbp, 1)[::-1]


@pytest.mark.parametrize("code", [999, -999, 9999, -99, 888, 999.9, -1, -9])
def test_a_repeated_code_needs_a_decision(patients, as_source, code):
    frame = set_codes(patients, code)
    source = as_source(frame)
    with pytest.raises(cp.DataError, match=rf"8 rows.*missing=\[{code}\].*missing=\[\]"):
        MODEL.fit(source)
    for missing, expected in (([code], patients[8:]), ([], frame)):
        for fit in (
            MODEL.fit(source, missing=missing),
            MODEL.fit(cp.read_table(source, missing=missing)),
        ):
            np.testing.assert_allclose(fit.params[:2], fit_line(expected))


def test_a_lone_code_is_an_outlier_and_fits(patients, as_source):
    frame = set_codes(patients, 999, count=1)
    np.testing.assert_allclose(MODEL.fit(as_source(frame)).params[:2], fit_line(frame))


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([0, 1] * 20 + [9] * 4, 9),
        ([*range(20, 50), 99, 99, 99], 99),
        ([*range(15, 70), *[99] * 5], 99),
        ([*range(111), *[-99] * 5], -99),
        ([*range(900), *[-1] * 50], -1),
        ([*range(7)] * 10 + [9] * 12, 9),
        ([*range(120, 240), -32768, -32768], -32768),
        (np.float32([*np.linspace(1, 5, 30), 99999.99, 99999.99]), 99999.99),
        ([*range(120, 240, 4), 998, 999, 999, 998], 999),
        ([*range(120, 240, 4), 999, 999, 999, 5000], 999),
        (np.float32([*np.linspace(1, 5, 30), 99.9, 99.9]), 99.9),
    ],
)
def test_other_codes_are_found(values, code):
    with pytest.raises(cp.DataError, match=rf"missing=\[{code}\]"):
        cp.read_table({"x": values}, columns=["x"])
    is_missing = cp.read_table({"x": values}, missing=[code]).x.isna()
    np.testing.assert_array_equal(is_missing, np.asarray(values) == code)


@pytest.mark.parametrize(
    "values",
    [
        [95, 96, 97, 98, 99, 99, 99] * 20,  # oxygen saturation
        [0, 25, 50, 75, 99] * 20,  # stenosis
        [*range(40, 96), 99, 99],  # age
        [-1, 0, 1] * 20,
        [-1, 1] * 20,
        [*range(900, 1000), 999, 999],
    ],
)
def test_plausible_values_are_not_codes(values):
    assert cp.read_table({"x": values}, columns=["x"]).x.tolist() == values


def test_a_code_blocks_only_a_model_that_uses_it_as_a_number(patients, write_as):
    frame = patients.assign(site=[1, 2, 3, 999] * 10)
    table = cp.read_table(write_as(frame, "csv"))
    assert "'999' is in 10 rows" in table.attrs["notes"][0]
    assert MODEL.fit(table, cluster="site").n == cp.Linear("sbp ~ C(site)").fit(table).n == 40
    assert MODEL.fit(table).notes == []
    with pytest.raises(cp.DataError, match="missing="):
        cp.Linear("sbp ~ site").fit(table)


def test_stating_one_code_leaves_another_in_doubt(patients):
    frame = set_codes(patients, 999).assign(ef=[-99, -99, -99, *range(20, 57)])
    model = cp.Linear("sbp ~ age + ef")
    with pytest.raises(cp.DataError, match=r"missing=\{'ef': \[-99\]\}"):
        model.fit(frame[::-1], missing=[999])
    assert model.fit(frame, missing={"AGE": [999], "ef": []}).n == 32
    with pytest.raises(cp.DataError, match="no column 'eff'"):
        model.fit(frame, missing={"eff": []})


def test_new_patients_are_checked_against_the_training_range(patients):
    frame = set_codes(patients, 999)
    with pytest.raises(cp.DataError, match="missing="):
        MODEL.fit(patients).evaluate(frame)
    assert MODEL.fit(frame, missing=[]).predict(frame).notna().all()


def test_a_code_in_a_score_is_refused(patients):
    frame = set_codes(patients, 999).assign(y=[0, 1] * 20)
    with pytest.raises(cp.DataError, match="missing="):
        cp.roc(frame.y, frame.age)
    table = cp.read_table(frame, missing=[])
    assert cp.roc(table.y, table.age).auc == cp.roc(frame.y, frame.age.rank()).auc


@pytest.mark.parametrize("missing", [True, [None], {"age": [[1]]}])
def test_a_malformed_option_is_named(patients, missing):
    with pytest.raises(cp.DataError, match="missing must be"):
        MODEL.fit(patients, missing=missing)


@pytest.mark.parametrize(
    "grades", [["-", "1+", "2+", "3+"], ["-", "+1", "+2", "+3"], ["-", "+", "++", "±"]]
)
def test_a_dash_beside_grades_is_a_level(patients, as_source, grades):
    fit = cp.Linear("sbp ~ grade").fit(as_source(patients.assign(grade=grades * 10)))
    assert (fit.n, len(fit.params)) == (40, 5)


@pytest.mark.parametrize("suffix", ["parquet", "dta", "sav", "xpt"])
def test_a_format_with_its_own_null_keeps_na_as_a_level(patients, write_as, suffix):
    frame = patients.assign(drug=["NA", "dobutamine", "none", None] * 10)
    fit = cp.Linear("sbp ~ drug").fit(write_as(frame, suffix))
    means = frame.groupby("drug").sbp.mean()
    assert fit.n == 30
    assert fit.params["drug[T.NA]"] == pytest.approx(means["NA"] - means["dobutamine"])
    np.testing.assert_allclose(fit.predict(write_as(frame, "csv"))[:3], means)


@pytest.mark.parametrize(
    "levels",
    [
        ["NA", "dobutamine", "none", "none"] * 10,
        ["NA", *["ADR", "DOB", "none"] * 13],
        ["-", "bleeding", "stroke", "-"] * 10,
        ["null", "present"] * 20,
    ],
)
def test_a_marker_that_could_be_a_level_needs_a_decision(patients, write_as, levels):
    path, model = write_as(patients.assign(x=levels), "csv"), cp.Linear("sbp ~ x")
    for source in (path, cp.read_table(path)):
        with pytest.raises(cp.DataError, match=rf"line 2.*missing=\['{levels[0]}'\]"):
            model.fit(source)
    assert model.fit(path, missing=[]).n == 40
    dropped = cp.read_table(path, missing=[levels[0]]).x.isna()
    assert dropped.tolist() == [level == levels[0] for level in levels]


@pytest.mark.parametrize("marker", [r"\N", "(null)"])
def test_a_databases_null_is_missing_in_every_source(patients, as_source, marker):
    fit = cp.Linear("sbp ~ sex").fit(as_source(patients.assign(sex=[marker, "f", "m", "m"] * 10)))
    assert (fit.n, list(fit.params.index)) == (30, ["Intercept", "sex[T.m]", "sigma"])


@pytest.mark.parametrize(
    ("levels", "other"),
    [
        (["NA", "male", "female", "male"] * 10, 1),
        (["NA", *["never", "former", "current"] * 13], 1),
        (["NA", "LAD", "RCA", "LAD"] * 10, ["NA", 1] * 20),
    ],
)
def test_an_ordinary_marker_is_missing_with_a_note(patients, write_as, levels, other):
    fit = cp.Linear("sbp ~ x").fit(write_as(patients.assign(x=levels, other=other), "csv"))
    assert fit.n == 40 - levels.count("NA")
    assert "In column 'x', 'NA' was read as a missing value." in fit.notes


def test_a_result_remembers_the_missing_values(patients, tmp_path):
    frame, expected = set_codes(patients, 999), MODEL.fit(patients[8:])
    for fit in (MODEL.fit(frame, missing=[999]), MODEL.fit(cp.read_table(frame, missing=[999]))):
        fit.save(tmp_path / "model.json")
        loaded = cp.load(tmp_path / "model.json")
        assert loaded.predict({"age": 999}).isna().all()
        np.testing.assert_allclose(loaded.evaluate(frame), expected.evaluate(patients[8:]))


def test_a_dash_beside_a_few_integers_may_be_a_grade(patients, write_as):
    frame, model = patients.assign(x=["-", "1", "2", "1"] * 10), cp.Linear("sbp ~ C(x)")
    with pytest.raises(cp.DataError, match="could be a level"):
        model.fit(path := write_as(frame, "csv"))
    assert model.fit(frame).n == model.fit(path, missing=[]).n == 40


def test_r_tells_the_level_na_from_a_missing_value_by_its_quotes(saved):
    path = saved('"drug","ldl"\n"NA",3.1\n"DA",NA\nNA,2.5\n')
    assert cp.read_table(path).drug.fillna("").tolist() == ["NA", "DA", ""]
