import numpy as np
import pandas as pd
import pytest

import cardioprob as cp


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    columns = {
        "y": random.poisson(1.0, 30).clip(0, 3),
        "bmi": random.normal(27, 4, 30),
        "g": ["A", "B"] * 15,
    }
    return pd.DataFrame(columns, index=range(100, 130)).astype({"y": float})


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("y", 0.5, "'y' is 0.5 in row 104"),
        ("y", -1, "'y' is -1 in row 104"),
        ("y", 4, "'y' is 4 in row 104.*upper=3"),
        ("bmi", np.inf, "'bmi' has inf in row 104"),
        ("bmi", "<0.01", "'bmi' has '<0.01' in row 104"),
        ("bmi", ">89", "'bmi' has '>89' in row 104"),
        ("y", "two", "'y' has 'two' in row 104"),
    ],
)
def test_a_bad_cell_is_named(data, column, value, message):
    data[column] = data[column].astype(object)
    data.loc[104, column] = value
    with pytest.raises(cp.DataError, match=message):
        cp.TZIDP("y ~ bmi").fit(data)


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("y ~ bmi + k", lambda d: d.assign(k=0.1), "'k': constant"),
        ("y ~ bmi + g", lambda d: d.assign(g="A"), "'g' is constant"),
        (
            "y ~ g + bmi + again",
            lambda d: d.assign(again=d.bmi * 703),
            "columns 'bmi', 'again' are collinear",
        ),
        ("y ~ poly(bmi, 2) + g", lambda d: d.iloc[:3], r"more terms \(4\) than rows \(3\)"),
        ("y ~ bmi", lambda d: d.iloc[:0], "no rows"),
        ("y ~ bmi", lambda d: d.assign(bmi=np.nan), "'bmi' is missing in 30"),
        ("y ~ bmi", lambda d: d.assign(y=0), "'y' is 0 in row 100 and in every other"),
        ("y ~ bmi", lambda d: d.assign(bmi=["1", "2", "3"] * 10), "numbers as text"),
        ("y ~ bmi", lambda d: d.assign(bmi=pd.Timestamp("2020-01-01")), "Turn it into numbers"),
        ("y ~ bmi", lambda d: pd.concat([d, d.bmi], axis=1), "more than one column 'bmi'"),
        ("y ~ bmi", lambda d: d.to_numpy(), "must be a DataFrame"),
    ],
)
def test_unusable_data_name_the_cause(data, formula, change, message):
    with pytest.raises(cp.DataError, match=message):
        cp.Count(formula).fit(change(data))


@pytest.mark.parametrize("weight", [-1, 0.5])
def test_weights_count_patients(data, weight):
    with pytest.raises(cp.DataError, match=f"'w' is {weight} in row 100"):
        cp.Count("y ~ bmi").fit(data.assign(w=weight), weights="w")


def test_every_dtype_gives_the_same_fit(data):
    data.loc[103, "bmi"] = np.nan
    expected = cp.Count("y ~ bmi + g").fit(data).params
    unused = pd.Categorical(data.g, categories=["A", "unused", "B"])
    for other in (
        data.convert_dtypes(),
        data.convert_dtypes(dtype_backend="pyarrow"),
        data.astype(object),
        data.assign(g=unused),
    ):
        pd.testing.assert_series_equal(cp.Count("y ~ bmi + g").fit(other).params, expected)


def test_changing_the_table_afterwards_leaves_the_fit_alone(data):
    expected = cp.Count("y ~ bmi").fit(data).effects()
    fit = cp.Count("y ~ bmi").fit(data)
    data.loc[:, "bmi"] = 99.0
    pd.testing.assert_frame_equal(fit.effects(), expected)


def test_levels_that_differ_in_case_alone_are_pointed_out(data):
    data.loc[100:103, "g"] = "a"
    assert any("differ only in case" in note for note in cp.Count("y ~ g").fit(data).notes)
