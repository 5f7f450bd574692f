import pytest
import statsmodels.formula.api as smf
from scipy import stats

import cardioprob as cp


def test_interior_null_uses_f_or_chi_square(hf):
    small, large = "sodium ~ age", "sodium ~ cr(age, df=3) + sex"
    reference_fit = smf.ols("sodium ~ 0 + cr(age, df=4) + I(1 * (sex == 'male'))", hf).fit()
    assert cp.lr_test(cp.Linear(small), cp.Linear(large), hf).p == pytest.approx(
        reference_fit.compare_f_test(smf.ols(small, hf).fit())[1]
    )
    model = cp.Logit("death ~ age + sex")
    assert cp.lr_test(cp.Logit("death ~ 1"), model, hf).p == pytest.approx(
        model.fit(hf).lr_test().p
    )
    with pytest.raises(cp.DataError, match="special case"):
        cp.lr_test(cp.Logit("death ~ sodium"), model, hf)


def test_one_parameter_on_its_boundary_halves_the_p_value(cad):
    plain, inflated = cp.Count("vessels ~ age + sex"), cp.Count("vessels ~ age + sex | 1")
    result = cp.lr_test(plain, inflated, cad)
    assert result.p == pytest.approx(stats.chi2.sf(result.statistic, 1) / 2)
    assert (
        cp.lr_test(
            cp.Count("vessels ~ sex + asymptomatic"),
            cp.Count("vessels ~ sex + asymptomatic", "negbin"),
            cad,
        ).p
        == 1
    )


def test_more_parameters_on_the_boundary_are_simulated(cad):
    plain, inflated = cp.Count("vessels ~ age + sex"), cp.Count("vessels ~ age + sex | sex")
    result = cp.lr_test(plain, inflated, cad, resamples=39)
    assert (result.p, result.method) == (1 / 40, "parametric bootstrap, 39 of 39 resamples")
    assert (
        cp.lr_test(
            plain, inflated, cad.assign(vessels=plain.fit(cad).simulate(cad)), resamples=39
        ).p
        > 0.05
    )


def test_a_simulated_p_value_does_not_depend_on_row_order(hf):
    data, models = hf.iloc[::13], (cp.Logit("death ~ sex"), cp.Logit("death ~ sex + age"))
    first, second = (cp.lr_test(*models, rows, resamples=39) for rows in (data, data[::-1]))
    assert first.method.startswith("parametric bootstrap")
    assert second.p == pytest.approx(first.p)


@pytest.mark.parametrize(
    "larger",
    [
        cp.Logit("death ~ age", firth=True),
        cp.Fuzzy("death ~ high(age)"),
    ],
    ids=["firth", "fuzzy"],
)
def test_penalised_and_two_step_fits_raise(larger, hf):
    with pytest.raises(cp.DataError, match="maximum likelihood"):
        cp.lr_test(cp.Logit("death ~ 1"), larger, hf)


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [
        (cp.Count("vessels ~ age", "negbin"), cp.Count("vessels ~ age + sex", "double_poisson")),
        (cp.Count("vessels ~ age | 1"), cp.Count("vessels ~ age + sex + sbp")),
        (cp.Count("vessels ~ age"), cp.Count("vessels ~ age + sex", upper=3)),
        (cp.TZIDP("vessels ~ age"), cp.TZIDP("vessels ~ age + sex", truncate="mixture")),
    ],
)
def test_count_families_that_are_not_nested_raise(smaller, larger, cad):
    with pytest.raises(cp.DataError, match="family is no special case"):
        cp.lr_test(smaller, larger, cad)
