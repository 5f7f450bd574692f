"""The written equation, run as Python, gives the model's predictions."""

import math
import re

import pytest

import cardioprob as cp


def evaluate_equation(text, patient):
    body, _, where = text.replace("\n    ", " ").partition("\n\nwhere\n")
    values = {"exp": math.exp, "log": math.log, **patient}
    for line in filter(None, where.split("\n\n")[0].splitlines()):
        name, rest = line.split(" = ")
        expression, _, condition = rest.replace("^", "**").partition(" for ")
        if eval(condition or "True", values):
            body = body.replace(name, repr(eval(expression, values)))
    for line in body.split("\n\n")[0].splitlines():
        name, _, expression = line.rpartition(" = ")
        if re.fullmatch(r"\w+|P\(\w+ (=|<=) \d\)", name):
            values[name] = eval(expression, values)
    return values


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (
            cp.Linear(
                "sbp ~ cr(age, df=4) * sex + C(site, contr.sum) + scale(vessels) + offset(age / 2)"
            ),
            "sbp",
        ),
        (cp.Linear("sbp ~ bs(age, df=5) + poly(vessels, 2) + {age * vessels + 1}"), "sbp"),
        (cp.IPA("sbp ~ age + vessels + site"), "sbp"),
        (cp.Logit("left_main ~ log(age) + sex"), "P(left_main = 1)"),
        (cp.Fuzzy("left_main ~ high(age) + low(sbp, 130)"), "P(left_main = 1)"),
        (
            cp.Fuzzy("asymptomatic ~ high(age) + high(vessels) + low(sbp)", weighting="learned"),
            "P(asymptomatic = 1)",
        ),
        (cp.Count("vessels ~ sex + offset(log(age))"), "mu"),
    ],
    ids=lambda value: getattr(value, "formula", ""),
)
def test_equation_gives_the_predictions(model, name, cad):
    fit = model.fit(cad)
    for age in (20, 47, 61, 85):
        patient = {"age": age, "sex": "male", "site": "VA Long Beach", "vessels": 2, "sbp": 125}
        assert evaluate_equation(fit.equation(), patient)[name] == pytest.approx(
            fit.predict(patient)[0], rel=1e-7
        )


def test_ordinal_and_tzidp_equations_give_the_probabilities(cad):
    patient = {"age": 60, "sex": "male"}
    ordinal = cp.Ordinal("vessels ~ age + sex").fit(cad)
    assert evaluate_equation(ordinal.equation(), patient)["P(vessels <= 1)"] == pytest.approx(
        ordinal.probabilities(patient).iloc[0, :2].sum()
    )
    fit = cp.TZIDP("vessels ~ age + sex | age").fit(cad)
    text = fit.equation()
    assert text.endswith("P(vessels = y) = pi * (y == 0) + (1 - pi) * f(y) / F")
    values = evaluate_equation(re.sub(r"\nF = .*", "", text), patient)
    kernel = [
        math.exp(-y)
        * y**y
        / math.factorial(y)
        * (math.e * values["mu"] / max(y, 1)) ** (values["phi"] * y)
        for y in range(4)
    ]
    assert (1 - values["pi"]) * kernel[2] / sum(kernel) == pytest.approx(
        fit.probabilities(patient).iloc[0, 2]
    )


def test_predictor_omits_a_zero_part_column_with_the_name_of_a_parameter(cad):
    fit = cp.TZIDP("vessels ~ sex | phi").fit(cad.rename(columns={"age": "phi"}))
    values = evaluate_equation(fit.equation().split("\nmu")[0], {"sex": "male"})
    assert values["eta"] == pytest.approx(fit.params[["Intercept", "sex[T.male]"]].sum())
