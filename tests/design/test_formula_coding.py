import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import cardioprob as cp
from cardioprob.design.formula import format_formula, parse_formula, parse_legacy_formula


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": random.normal(size=120),
            "age": random.uniform(30, 90, 120),
            "bmi": random.uniform(18, 40, 120),
            "sex": random.choice(["female", "male"], 120),
            "killip": random.choice(["I", "II", "III"], 120),
        }
    )


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("y ~ age + age*age", "I(age**2)"),
        ("y ~ age + sex:age:age", "I(age**2)"),
        ("y ~ age * (sex + age)", "I(age**2)"),
        ("y ~ log(`a b`):log(`a b`)", "I(log(`a b`)**2)"),
        ("y ~ sex | `a b`*`a b`", "I(`a b`**2)"),
        ("y ~ sex + age - 60", "I(age - 60)"),
        ("y ~ (age - 60) * sex", "I(age - 60)"),
        ("y ~ sbp - dbp", "I(sbp - dbp)"),
        ("y ~ -age", "I(-age)"),
        ("y ~ age - offset(o)", "+ offset(-(o))"),
        ("y ~ age / 10", "I(age / 10)"),
        ("y ~ (age - 60)^2", "I((age - 60)**2)"),
        ("after - before ~ age", "I(after - before)"),
        ("y - 1 ~ age", "I(y - 1)"),
        ("y ~ factor(killip)", "C(killip)"),
        ("y ~ as.factor(killip)", "C(killip)"),
        ("y ~ ns(age, 4)", "cr(age, df=4)"),
        ("y ~ splines::ns(age, df = 5)", "cr(age, df=5)"),
        ("y ~ relevel(sex, ref='male')", "C(sex, contr.treatment("),
        ("y ~ log(pmin(age, 80))", "minimum(age, "),
        ("y ~ Log(age)", "Use log,"),
        ("y ~ C(class)", "backticks"),
    ],
)
def test_ambiguous_formula_is_refused_with_remedy(formula, remedy):
    with pytest.raises(cp.FormulaError, match=re.escape(remedy)):
        parse_formula(formula)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ a*b - a:b - 1", "y ~ 0 + a + b"),
        ("y ~ -1 + a", "y ~ 0 + a"),
        ("y ~ (a + b) * (a + b)", "y ~ a + b + a:b"),
        ("y ~ a + a*b + a/c", "y ~ a + b + a:b + a:c"),
        ("y ~ a + offset(o) - offset(o)", "y ~ a"),
    ],
)
def test_operations_on_terms_are_accepted(formula, expected):
    parsed = parse_formula(formula)
    assert format_formula(parsed.outcome, *parsed.parts) == expected


def test_legacy_formula_does_not_share_a_cache_entry_with_new_one():
    parse_legacy_formula("y ~ bmi*bmi")
    with pytest.raises(cp.FormulaError):
        parse_formula("y ~ bmi*bmi")


def build_spline_basis(values, knot_count):
    knots = np.quantile(values, np.linspace(0, 1, knot_count))
    return CubicSpline(knots, np.eye(knot_count), bc_type="natural")(values)


@pytest.mark.parametrize(
    ("terms", "blocks"),
    [
        ("0 + sex + cr(age, df=3)", ["sex", "spline"]),
        ("0 + cr(age, df=4) + cr(bmi, df=3)", ["spline", "bmi spline"]),
        ("0 + sex + sex:cr(age, df=3)", ["spline by sex"]),
        ("cr(age, df=3) + killip + age:killip", ["spline", "killip", "slopes"]),
        ("0 + killip + cr(age, df=3) + age:killip", ["spline", "killip", "slopes"]),
        ("poly(age, 2) + killip + killip:age", ["square", "killip", "slopes"]),
    ],
)
def test_bases_span_the_written_model_at_full_rank(data, terms, blocks, tmp_path):
    """R fits these by dropping aliased columns, which leaves the projection on all of them."""
    sex, killip = (pd.get_dummies(data[name]).to_numpy(float) for name in ("sex", "killip"))
    age, spline = data[["age"]].to_numpy(), build_spline_basis(data.age, 4)
    columns = {"sex": sex, "killip": killip, "slopes": age * killip, "square": age**2}
    columns |= {"spline": spline, "bmi spline": build_spline_basis(data.bmi, 4)}
    columns["spline by sex"] = np.hstack([spline * sex[:, :1], spline * sex[:, 1:]])
    matrix = np.hstack([columns[name] for name in blocks])
    expected = matrix @ np.linalg.lstsq(matrix, data.y, rcond=1e-12)[0]
    cp.Linear(f"y ~ {terms}").fit(data).save(tmp_path / "fit.json")
    np.testing.assert_allclose(cp.load(tmp_path / "fit.json").predict(data), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["tnt µg/l", "SpO₂", "µg", "class", "ﬁbre", "l", "it's (%)"])
def test_backticked_names_work_inside_calls(data, name, tmp_path):
    renamed = data.rename(columns={"age": name, "sex": f"{name}2", "killip": "lambda"})
    model = cp.Linear(f"y ~ log(`{name}`) + C(`{name}2`) + {{`{name}` * bmi}} + C(`lambda`)")
    model.fit(renamed).save(tmp_path / "fit.json")
    fit = cp.load(tmp_path / "fit.json")
    expected = cp.Linear("y ~ log(age) + sex + I(age * bmi) + killip").fit(data)
    np.testing.assert_allclose(fit.predict(renamed), expected.predict(data), atol=1e-10)
    assert f"log(`{name}`)" in fit.params


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("cr(age, df=1)", "straight line"),
        ("0 + cr(age, df=2)", "df >= 3"),
        ("cr(age, df=2.5)", "integer"),
        ("poly(I(age > 60), 2)", "needs 3 distinct values"),
        ("bs(maximum(age, 80), df=6)", "knots are tied"),
    ],
)
def test_unsupported_basis_size_names_the_cause(data, term, cause):
    with pytest.raises(cp.CardioprobError, match=cause):
        cp.Linear(f"y ~ {term}").fit(data)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16"])
def test_arithmetic_on_small_dtypes_does_not_overflow(data, dtype):
    rounded = data.assign(age=data.age.round(), bmi=data.bmi.round())
    model = cp.Linear("y ~ age*bmi + I((bmi - age)**3) + high(age, 50, 70) + offset(-bmi)")
    actual, expected = model.fit(rounded.astype({"age": dtype, "bmi": dtype})), model.fit(rounded)
    pd.testing.assert_frame_equal(actual.summary(), expected.summary())
    pd.testing.assert_frame_equal(actual.effects(), expected.effects())


def test_parsing_does_not_replace_the_warning_filters(monkeypatch):
    monkeypatch.setattr(warnings, "catch_warnings", None)
    try:
        parse_formula("y ~ log(not_parsed_before)")
    finally:
        monkeypatch.undo()


@pytest.mark.parametrize("model", [cp.Linear, cp.Logit])
@pytest.mark.parametrize(
    ("terms", "cell"),
    [
        ("sex * killip", "no row has sex = 'female' and killip = 'I'"),
        ("0 + sex:killip", "no row has sex = 'female' and killip = 'I'"),
        ("I(sex == 'male') * killip", "= 0 and killip = 'I'"),
        ("age * sex * C(killip, contr.sum)", "no row has sex = 'female' and C(killip"),
        ("maximum(age, 99 * (killip == 'II')) * killip", "only one value where killip = 'II'"),
    ],
)
def test_inestimable_interaction_names_its_cell(data, model, terms, cell):
    rows = data[(data.sex == "male") | (data.killip != "I")]
    with pytest.raises(cp.DataError, match=re.escape(cell)):
        model(f"I(y > 0) ~ {terms}").fit(rows)


def test_backticked_name_may_equal_a_function_name():
    (factor,) = parse_formula("y ~ I(log(`log`) + age)").factors
    assert factor.node.variables == ["log", "age"]
