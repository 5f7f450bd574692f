"""A column's type means the same in a file and in a frame."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_series_equal

import cardioprob as cp
from cardioprob.data.cleaning.columns import restore_decimals


@pytest.mark.parametrize("suffix", ["dta", "parquet", None])
def test_a_float32_equals_the_decimal_that_was_typed(tmp_path, suffix):
    source = pd.DataFrame({"cr": np.float32([1, 1.1, 1.2, 1.2, 1.3, 1.4]), "y": [1, 2, 3, 2, 8, 9]})
    if suffix:
        frame, source = source, tmp_path / f"table.{suffix}"
        (frame.to_stata if suffix == "dta" else frame.to_parquet)(source)
    assert cp.Linear("y ~ I(cr > 1.2)").fit(source).params.iloc[1] == pytest.approx(6.5)


def test_every_decimal_of_six_digits_is_restored():
    random = np.random.default_rng(0)
    digits, exponents = random.integers(-(10**6), 10**6, 20_000), random.integers(-12, 1, 20_000)
    typed = np.array([float(f"{a}e{b}") for a, b in zip(digits, exponents, strict=True)])
    np.testing.assert_array_equal(restore_decimals(typed.astype(np.float32)), typed)


@pytest.mark.parametrize(
    ("levels", "ordered"),
    [
        (["1", "2", "3", "4"], False),
        ([1, 2, 3, 4], False),
        (["placebo", "low", "high", "NA"], True),
    ],
)
def test_declared_categories_are_believed(patients, write_as, levels, ordered):
    frame = patients.assign(arm=pd.Categorical(levels[::-1] * 10, levels, ordered))
    means = frame.groupby("arm").sbp.mean()
    arrow = pa.table(frame)
    sources = [
        frame,
        write_as(frame, "parquet"),
        arrow,
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
    ]
    for source in [*sources, cp.read_table(sources[1])]:
        params = cp.Linear("sbp ~ arm").fit(source).params
        assert list(params.index[1:-1]) == [f"arm[T.{level}]" for level in levels[1:]]
        np.testing.assert_allclose(params[1:-1], means.iloc[1:] - means.iloc[0])


def test_polars_categories(patients):
    frame = pl.from_pandas(patients.assign(arm=["placebo", "drug"] * 20))
    model = cp.Linear("sbp ~ arm")
    assert "arm[T.drug]" in model.fit(frame.cast({"arm": pl.Enum(["placebo", "drug"])})).params
    assert "arm[T.placebo]" in model.fit(frame.cast({"arm": pl.Categorical}).lazy()).params


def test_durations_are_refused_in_a_file_as_in_a_frame(patients, write_as):
    frame = patients.assign(stay=pd.to_timedelta(patients.age, unit="D"))
    for source in (frame, write_as(frame, "parquet"), pl.from_pandas(frame)):
        with pytest.raises(cp.DataError, match=r"is a duration\. Turn it into numbers"):
            cp.Linear("sbp ~ stay").fit(source)


@pytest.mark.parametrize(
    "pattern",
    [
        None,
        "%Y-%m-%d",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d%b%Y:%H:%M:%S",
        "%H:%M",
        "%d-%b",
        "%A, %B %d, %Y",
    ],
)
def test_dates_are_categories_only_on_request(patients, as_source, pattern):
    days = pd.Series(pd.date_range("2020-01-01", periods=8, freq="25h").repeat(5))
    source = as_source(patients.assign(day=days.dt.strftime(pattern) if pattern else days))
    with pytest.raises(cp.DataError, match=r"holds dates or times.*C\(day\)"):
        cp.Linear("sbp ~ day").fit(source)
    numbered = patients.assign(day=patients.index // 5)
    for formula, cluster in (("sbp ~ C(day)", None), ("sbp ~ age", "day")):
        actual, expected = (cp.Linear(formula).fit(d, cluster=cluster) for d in (source, numbered))
        assert actual.loglik == pytest.approx(expected.loglik)
        assert actual.se.iloc[-2] == pytest.approx(expected.se.iloc[-2])


def test_text_in_a_frame_follows_the_rules_of_a_file(patients):
    clean = patients.assign(age=patients.age / 10, sex=["male", "female"] * 20)
    messy = clean.assign(
        age=clean.age.astype(str).str.replace(".", ","), sex=["Male ", *clean.sex[1:]]
    ).rename(columns={"sbp": "SBP"})
    model = cp.Linear("sbp ~ age + sex")
    assert_series_equal(model.fit(messy).params, model.fit(clean).params)
    assert "In column 'sex', 'Male' was read as 'male'." in model.fit(messy).notes


def test_integers_declared_as_text_are_ambiguous_only_as_a_plain_term(patients):
    frame = patients.assign(nyha=[1, 2, 3, 4] * 10)
    text = frame.astype({"nyha": str})
    for source in (text, text.assign(nyha=["", *text.nyha[1:]])):
        with pytest.raises(cp.DataError, match=r"I\(nyha\) for one slope, or write C\(nyha\)"):
            cp.Linear("sbp ~ nyha").fit(source)
    for formula in ("sbp ~ I(nyha)", "sbp ~ C(nyha)", "nyha ~ age"):
        assert_series_equal(*(cp.Linear(formula).fit(one).params for one in (text, frame)))


def test_levels_of_the_training_data_are_never_merged_in_new_data(patients):
    levels = ["Male", "male", "male ", r"\N"]
    frame = patients.assign(sex=pd.Categorical(levels * 10, levels))
    predicted = cp.Linear("sbp ~ sex").fit(frame).predict({"sex": [*levels, None]})
    np.testing.assert_allclose(predicted, [*frame.groupby("sex").sbp.mean(), np.nan])


@pytest.fixture
def clustered():
    random = np.random.default_rng(0)
    site = np.arange(6000) // 2
    return pd.DataFrame(
        {"y": random.normal(size=3000)[site], "x": random.normal(size=6000), "site": site}
    )


@pytest.mark.parametrize("kind", ["Int64", "object", "polars", "csv", "parquet", "text"])
def test_long_and_empty_cluster_identifiers(clustered, write_as, kind):
    frame = clustered.astype({"site": "Int64"})
    frame.loc[:9, "site"] = None
    expected = cp.Linear("y ~ x").fit(frame, cluster="site")
    source = frame.assign(site=frame.site + 10**17)
    if kind in ("csv", "parquet"):
        source = write_as(source, kind)
    elif kind == "polars":
        source = pl.from_pandas(source)
    elif kind == "text":
        source["site"] = ("S" + frame.site.astype(str)).fillna(" ")
    else:
        source = source.astype({"site": kind})
    actual = cp.Linear("y ~ x").fit(source, cluster="site")
    assert actual.n == 5990
    assert_series_equal(actual.se, expected.se)


def test_identifiers_that_a_float_has_rounded_are_refused(clustered):
    with pytest.raises(cp.DataError, match="more digits than a float keeps"):
        cp.Linear("y ~ x").fit(clustered.assign(site=clustered.site + 1e17), cluster="site")


def test_identifiers_of_mixed_types_are_refused(clustered):
    frame = pd.concat([clustered[::2], clustered[1::2].astype({"site": str})])
    with pytest.raises(cp.DataError, match="mixed types"):
        cp.Linear("y ~ x").fit(frame, cluster="site")


@pytest.mark.parametrize(
    "attrs", [{"notes": "Exported on Monday"}, {"unreadable": 1, "header": 2}, {"cardioprob": "x"}]
)
def test_a_users_attrs_are_not_read(patients, attrs):
    patients.attrs = attrs
    assert cp.Linear("sbp ~ age").fit(patients).notes == []


def test_a_read_table_can_be_edited_and_written_again(patients, write_as, suffix):
    table = cp.read_table(write_as(patients, suffix), columns=list(patients))
    table.loc[0, "age"] = 50
    assert cp.read_table(write_as(table, "parquet")).age.tolist() == [50, *patients.age[1:]]


def test_a_column_named_by_an_integer(patients):
    fit = cp.Linear("sbp ~ `2020`").fit(patients.rename(columns={"age": 2020}))
    assert fit.params["2020"] == pytest.approx(np.polyfit(patients.age, patients.sbp, 1)[0])


def test_worded_classes_take_their_order_from_the_formula(patients, as_source, tmp_path):
    order = ["none", "mild", "severe"]
    classes = np.random.default_rng(0).integers(3, size=40)
    source = as_source(patients.assign(grade=np.take(order, classes)))
    with pytest.raises(cp.DataError, match=r"C\(grade, levels="):
        cp.Ordinal("grade ~ age").fit(source)
    fit = cp.Ordinal(f"C(grade, levels={order}) ~ age").fit(source)
    expected = cp.Ordinal("grade ~ age").fit(patients.assign(grade=classes))
    np.testing.assert_allclose(fit.params, expected.params)
    fit.save(tmp_path / "model.json")
    loaded = cp.load(tmp_path / "model.json")
    assert list(loaded.probabilities(source)) == order
    np.testing.assert_allclose(
        loaded.evaluate(source), expected.evaluate(patients.assign(grade=classes))
    )
    with pytest.raises(cp.DataError, match="has the level 'severe'"):
        cp.Ordinal("C(grade, levels=['none', 'mild']) ~ age").fit(source)


@pytest.mark.parametrize("model", [cp.Linear, cp.Logit, cp.Count])
def test_only_an_ordinal_outcome_takes_an_order(model):
    with pytest.raises(cp.FormulaError, match="takes no C"):
        model("C(grade, levels=['a', 'b']) ~ age")


def test_an_ordered_score_is_ranked():
    order, events, ranks = ["none", "mild", "severe"], [0, 0, 1, 0, 1, 1], [0, 1, 1, 2, 2, 2]
    words = np.take(order, ranks).tolist()
    for score in (
        pd.Categorical(words, order, ordered=True),
        pl.Series(words, dtype=pl.Enum(order)),
    ):
        curve = cp.roc(events, score)
        assert curve.auc == pytest.approx(6.5 / 9)
        assert "0 = none, 1 = mild, 2 = severe" in curve.notes[0]


@pytest.mark.parametrize(
    ("suffix", "location"),
    [("csv", "line 7 of table.csv"), ("xlsx", "cell C9 of table.xlsx"), ("sav", "record 6 of")],
)
def test_errors_after_reading_name_the_files_own_cell(patients, write_as, suffix, location):
    frame = patients.assign(age=patients.age.mask(patients.index == 5, -3))
    frame.loc[1, "sbp"] = np.nan
    with pytest.raises(cp.DataError, match=f"is -3 in {location}"):
        cp.Count("age ~ sbp").fit(write_as(frame, suffix))


def test_unusual_types_in_other_columns_do_not_matter(patients):
    expected = cp.Linear("sbp ~ age").fit(patients).params
    unusual = pl.from_pandas(patients).with_columns(
        wide=pl.lit(2**100, pl.Int128), time=pl.lit(1).cast(pl.Time), nested=pl.lit([1])
    )
    undecodable = patients.assign(id=pd.Series(["a\udce9", "b"] * 20, dtype=object))
    for source in (unusual, undecodable, patients.astype({"age": "Sparse[float]"})):
        assert_series_equal(cp.Linear("sbp ~ age").fit(source).params, expected)
    assert cp.Linear("sbp ~ id").fit(undecodable).n == 40


@pytest.mark.parametrize("mark", [",", "."])
def test_another_column_cannot_turn_thousands_into_decimals(write_as, mark):
    frame = pd.DataFrame({"bnp": ["850", f"1{mark}998", f"12{mark}500"], "x": f"1{mark}2"})
    for source in (frame, write_as(frame, "tsv")):
        with pytest.raises(cp.DataError, match=r"could be 1\.998 or 1998"):
            cp.read_table(source, columns=["bnp"])


@pytest.mark.parametrize(
    "levels",
    [["1:10", "1:20", "1:40"], ["0 markers", "1 marker", "2 markers"], [True, False, "unknown"]],
)
def test_levels_that_resemble_times_or_numbers(patients, levels):
    assert len(cp.Linear("sbp ~ x").fit(patients[:39].assign(x=levels * 13)).params) == 4


@pytest.mark.parametrize(
    "values", [np.float32([1, 1.2]), pd.date_range("2020-01-01", periods=2).astype(object)]
)
def test_levels_match_themselves_in_another_type(patients, write_as, values):
    frame = patients.assign(x=pd.Series(np.tile(values, 20), dtype=values.dtype))
    fit, expected = cp.Linear("sbp ~ C(x)").fit(frame), frame.sbp[1::2].mean()
    assert fit.predict(frame.to_dict("records")[1]).item() == pytest.approx(expected)
    assert fit.predict(write_as(frame, "csv"))[1] == pytest.approx(expected)
