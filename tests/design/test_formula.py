import formulaic
import numpy as np
import pandas as pd
import pytest

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.design.formula import add_pairwise_products, format_formula, parse_formula
from cardioprob.design.matrix import learn_design


@pytest.mark.parametrize(
    "terms",
    [
        "age + sex + chest_pain",
        "age * sex * site",
        "0 + sex + site",
        "age:sex + sex:site",
        "(age + sex + vessels)**2 - age:vessels",
        "site / age",
        "C(vessels) + C(site, contr.treatment('Switzerland')):age",
        "C(site, contr.sum) + C(chest_pain, contr.helmert) + C(vessels, contr.poly)",
        "C(site, levels=['VA Long Beach', 'Cleveland', 'Switzerland'])",
        "np.log(age) + I(age**2) + {age / 10 + vessels} + scale(vessels) + center(age):sex",
        "poly(age, 3) + bs(vessels, df=3)",
        "cr(age, df=4, constraints='center'):sex",
        "poly(age, 2):site",
    ],
)
def test_columns_and_names_equal_those_of_formulaic(terms, cad):
    formula = parse_formula(f"left_main ~ {terms}")
    design, cohort = learn_design(formula, read_cohort(cad, formula.variables))
    expected = formulaic.model_matrix(terms, cad, context={})
    assert list(design.encoding.names) == list(expected.columns)
    np.testing.assert_allclose(design.build_matrix(cohort).T, expected.to_numpy(float), atol=1e-12)
    rewritten = parse_formula(format_formula(formula.outcome, *formula.parts))
    assert rewritten.parts == formula.parts


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ __import__('os').getcwd()", "not allowed|Cannot read"),
        ("y ~ open('file')", "'open' is not allowed"),
        ("y ~ I(x.__class__)", "not allowed"),
        ("y ~ np.load(x)", "not allowed"),
        ("y ~ I([v for v in x])", "not allowed"),
        ("y ~ cr(x, df=len(x))", "number or text"),
        ("y ~ scale(x, _state=1)", "not allowed"),
        ("y ~ x**2", r"I\(x\*\*2\)"),
        ("y ~ I(x^2)", r"power with \*\*"),
        ("y ~ x + y", "also among the predictors"),
        ("y + z ~ x", "exactly one outcome"),
        ("x + z", "outcome ~ terms"),
        ("y ~ .", "List the terms"),
        ("y ~ x +", "Cannot read"),
        ("y ~ x | z", r"no '\|' part"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ low(x, 50, 30)", "increasing knots"),
        ("y ~ low(x, 'a')", "increasing knots"),
        ("y ~ C(x, 'sum')", r"as C\(x\)"),
        ("y ~ C(x, levels='a')", r"as C\(x\)"),
        ("y ~ 0", "term or an intercept"),
        ("y ~ " + " * ".join(f"x{i}" for i in range(40)), "limit of 1,000 columns"),
        ("y ~ (" + " + ".join(f"x{i}" for i in range(60)) + ")**9", "limit of 1,000 columns"),
        ("y ~ poly(x, 100000)", "limit of 1,000 columns"),
        ("y ~ " + "x" * 10_000, "limit is 10,000"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_formula_is_refused_at_construction(formula, message):
    with pytest.raises(cp.FormulaError, match=message):
        cp.Linear(formula)


def test_absent_column_is_not_read_from_caller_scope(hf):
    creatinine = np.ones(len(hf))  # noqa: F841
    with pytest.raises(cp.DataError, match="no column 'creatinine'"):
        cp.Logit("death ~ creatinine").fit(hf)
    with pytest.raises(cp.DataError, match="Did you mean 'sodium'"):
        cp.Logit("death ~ scale(Sodum)").fit(hf)


def test_incomplete_rows_are_dropped_before_transforms_and_across_parts(cad):
    fit = cp.Count("vessels ~ scale(sbp) + cr(age, df=3) | cholesterol").fit(cad)
    incomplete = cad.index[cad[["sbp", "cholesterol"]].isna().any(axis=1)]
    assert fit.dropped.equals(incomplete)
    assert fit.n == len(cad) - len(incomplete)
    assert f"{len(incomplete)} rows left out for missing values (sbp 59, cholesterol 179)" in str(
        fit
    )


def test_non_finite_value_error_names_its_row():
    data = pd.DataFrame({"y": [1.0, 2, 4, 3], "x": [1, 2, -3, 4]}, index=list("abcd"))
    with pytest.raises(
        cp.DataError, match=r"log\(x\) has no finite value in row 'c', where x = -3"
    ):
        cp.Linear("y ~ log(x)").fit(data)
    with pytest.raises(cp.DataError, match="row 'c'"):
        cp.Linear("y ~ log(x)").fit(data.drop("c")).predict(data)


def test_new_rows_use_the_training_knots_and_scaling(cad):
    fit = cp.Linear("age ~ cr(sbp, df=4) + scale(vessels) + poly(st_depression, 2) + site").fit(cad)
    np.testing.assert_allclose(fit.predict(cad.iloc[:2]), fit.predict(cad).iloc[:2], rtol=1e-12)


def test_special_characters_in_names_and_int8_columns():
    data = pd.DataFrame(
        {"LV ef (%)": np.int8([100, 20, 90, 70, 30]), "log": np.int8([120, 3, 50, 9, 99])}
    )
    data["y"] = data["LV ef (%)"].astype(float) * data["log"] + [0.1, 0, -0.1, 0, 0]
    fit = cp.Linear("y ~ `LV ef (%)`:log + log(`LV ef (%)`)").fit(data)
    assert fit.params["LV ef (%):log"] == pytest.approx(1, abs=1e-3)


def test_too_many_levels_or_columns_are_refused():
    data = pd.DataFrame({"y": np.arange(1200.0), "id": np.arange(1200), "a": np.arange(1200) % 40})
    with pytest.raises(cp.DataError, match="1,200 levels; the limit is 500"):
        cp.Linear("y ~ C(id)").fit(data)
    with pytest.raises(cp.FormulaError, match="limit is 1,000"):
        cp.Linear("y ~ C(a) * C(b)").fit(data.assign(b=data["id"] // 30))


def test_random_formulas_raise_only_cardioprob_errors(cad):
    tokens = [*"~+-*:/|^()[]{},.`'\"=<>01 \\\0é", "+ age", "+ sex", ", 2)"]
    tokens += ["**", "%in%", "age", "sex", "vessels", "2", "df=3", "1e999", "age)", "sex)"]
    tokens += ["contr.sum", "levels=[", "None"]
    tokens += ["log(", "C(", "cr(", "bs(", "poly(", "I(", "scale(", "low(", "offset(", "Q("]
    valid = "log(age) + C( sex , contr.sum ) * cr( age , df=3 ) + low( age , 50 ) + poly( age , 2 )"
    random, accepted_count = np.random.default_rng(0), 0
    for trial in range(3000):
        formula_tokens = (
            list(random.choice(tokens, random.integers(1, 8))) if trial % 2 else valid.split()
        )
        formula_tokens[random.integers(len(formula_tokens))] = random.choice(tokens)
        try:
            cp.Linear("left_main ~ " + "".join(formula_tokens)).build_problem(cad)
            accepted_count += 1
        except cp.CardioprobError:
            pass
    assert accepted_count > 20


def test_comparison_and_logical_operators_equal_those_of_pandas(cad):
    expressions = [f"age {operator} 60" for operator in ("<", "<=", ">", ">=", "==", "!=")]
    expressions += [f"(age > 60) {operator} (vessels > 1)" for operator in "&|"]
    formula = parse_formula("left_main ~ 0 + " + " + ".join(f"I({text})" for text in expressions))
    design, cohort = learn_design(formula, read_cohort(cad, formula.variables))
    np.testing.assert_array_equal(design.build_matrix(cohort), list(map(cad.eval, expressions)))


def test_pairwise_products_use_factors_rescaled_to_unit_range():
    data = {"y": [1, 2, 3], "a": [10, 15, 30], "b": [4, 0, 1]}
    formula = add_pairwise_products(parse_formula("y ~ a + b"))
    design, cohort = learn_design(formula, read_cohort(data, formula.variables), {"b": (0, 8)})
    expected = [[1, 1, 1], [-1, -0.5, 1], [0, -1, -0.75], [0, 0.5, -0.75]]
    np.testing.assert_allclose(design.build_matrix(cohort), expected)
