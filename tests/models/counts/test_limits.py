import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import cardioprob as cp


@pytest.mark.parametrize("index", range(12))
def test_agreement_with_pscl_mass_and_gamlss(index, from_r, cohort):
    reference = from_r["counts"][index]
    fit = cp.Count(reference["formula"], reference["family"]).fit(cohort(reference["data"]))
    if (
        reference["loglik"] == 0
    ):  # MASS reports that on underdispersed data, where its theta overflows
        assert fit.limits == {"alpha": 0}
        reference = reference | {
            "loglik": cp.Count(reference["formula"]).fit(cohort(reference["data"])).loglik
        }
    # At a limit R stops at a finite estimate.
    assert -1e-6 < fit.loglik - reference["loglik"] < (1e-5 if fit.status == "converged" else 5e-3)
    np.testing.assert_allclose(
        fit.params.iloc[: len(reference["params"])], reference["params"], atol=2e-3
    )
    if reference["se"] and fit.status == "converged":
        np.testing.assert_allclose(fit.se.iloc[: len(reference["se"])], reference["se"], rtol=5e-3)


def test_both_limits_of_a_zero_inflated_negative_binomial():
    fit = cp.Count("y ~ 1 | 1", "negbin").fit({"y": [1, 1, 2, 2, 2, 1, 2, 1, 0, 2]})
    assert fit.loglik == pytest.approx(-12.7551, abs=1e-4)
    assert (fit.status, fit.limits) == ("boundary", {"zero.Intercept": -np.inf, "alpha": 0})
    *causes, explanation = (note.split(":")[0] for note in fit.notes)
    assert causes == ["No zero inflation", "No overdispersion"]
    assert "log odds of an extra zero" in explanation
    assert fit.summary()["p"].isna().tolist() == [False, True, True]
    assert fit.se["Intercept"] == pytest.approx(14**-0.5)


def test_separation_in_the_zero_part_keeps_the_fit():
    fit = cp.Count("y ~ 1 | x").fit({"y": [1, 2, 3, 0, 0, 2], "x": [1, 1, 1, 0, 0, 0]})
    assert fit.limits == {"zero.x": -np.inf}
    assert "zero.x → -∞" in fit.notes[0]
    assert fit.summary()["p"].isna().tolist() == [False, False, True]
    # The score equations: at x = 1 pi is 0, and at x = 0 the mean is that of a truncated Poisson.
    mu = optimize.brentq(lambda mu: 8 / mu - 3 - 1 / -np.expm1(-mu), 0.1, 10)
    assert fit.params["Intercept"] == pytest.approx(np.log(mu))
    expected = mu * (1 - (1 / 3) / -np.expm1(-mu))
    assert fit.effects().loc["x", "estimate"] == pytest.approx(expected)


def test_a_group_with_only_zeros_is_named():
    fit = cp.Count("y ~ g").fit({"y": [1, 2, 4, 0, 0, 0], "g": list("aaabbb")})
    assert fit.limits == {"g[T.b]": -np.inf}
    assert fit.params["Intercept"] == pytest.approx(np.log(7 / 3))


def test_at_phi_zero_effects_are_finite_and_coefficients_are_renamed(table1):
    model = cp.TZIDP("y ~ female")
    fit = model.fit(table1)
    assert list(fit.params.index) == [
        "natural.Intercept",
        "natural.female",
        "zero.Intercept",
        "phi",
    ]
    means = table1.groupby("female")["y"].agg(["mean", "sem"])
    effect = fit.effects().loc["female"]
    assert effect["estimate"] == pytest.approx(means["mean"].diff().iloc[1])
    assert effect["se"] == pytest.approx(np.hypot(*means["sem"]), rel=0.03)
    assert model.log_likelihood(table1)(dict(fit.surrogate_params)) == pytest.approx(fit.loglik)
    assert "Average marginal effects" in str(fit)
    assert "rate ratio" not in str(fit)
    with pytest.raises(cp.DataError, match="no rate ratio"):
        fit.rate_ratios()


def test_the_mixture_prints_effects_without_intervals_and_bootstraps_on_request(cad):
    fit = cp.Count("vessels ~ age + sex | 1", upper=3, truncate="mixture").fit(cad)
    assert list(fit.build_printout().tables["Average marginal effects on the expected count"]) == [
        "estimate"
    ]
    assert not fit.bootstrapped
    effects = fit.effects()
    np.testing.assert_allclose(effects["estimate"], fit._compute_point_effects()["estimate"])
    by_sex = cad.groupby("sex")["vessels"].sem()
    # A few resamples reach another maximum and dominate the SD, so compare the interval's width.
    width = effects.loc["sex[T.male]", "upper"] - effects.loc["sex[T.male]", "lower"]
    assert width == pytest.approx(2 * 1.96 * np.hypot(*by_sex), rel=0.3)
    assert any("200 bootstrap refits" in note for note in fit.notes)


def test_step_around_a_few_patients_is_rejected():
    random = np.random.default_rng(3)
    x = np.sort(random.normal(size=300))
    y = random.poisson(1.5, 300) * (random.random(300) > 0.25)
    y[:7] = 0
    fit = cp.Count("y ~ 1 | x").fit({"y": y, "x": x})
    assert abs(fit.params["zero.x"]) < 3
    y = random.poisson(1.5, 300)
    y[:4], y[4] = 0, 3
    fit = cp.Count("y ~ 1 | x").fit({"y": y, "x": x})
    assert abs(fit.surrogate_params["zero.x"]) < 10
    assert any("spurious maximum" in note and "step in x" in note for note in fit.notes)


def test_true_threshold_is_reported_as_a_limit():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    fit = cp.Count("y ~ 1 | x").fit({"y": random.poisson(6, 400) * (x > 0), "x": x})
    assert fit.limits["zero.x"] == -np.inf
    assert fit.params["Intercept"] == pytest.approx(np.log(6), abs=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_likelihood_is_at_least_that_of_nested_models(seed, cad):
    data = cad.sample(40 + 30 * seed, replace=True, random_state=seed)

    def fit_loglik(zero, family):
        return cp.Count(f"vessels ~ age + asymptomatic{zero}", family, 3).fit(data).loglik

    table = np.array(
        [
            [fit_loglik(zero, family) for zero in ("", "| 1", "| age")]
            for family in ("poisson", "double_poisson")
        ]
    )
    assert np.diff(table, axis=0).min() > -1e-3
    assert np.diff(table, axis=1).min() > -1e-3


def test_a_large_cohort_reaches_the_same_maximum_as_its_weighted_form(cad):
    model = cp.TZIDP("vessels ~ age + sex + asymptomatic | age + sex")
    assert model.fit(cad.loc[cad.index.repeat(25)]).loglik == pytest.approx(
        25 * model.fit(cad).loglik, abs=1e-4
    )


@pytest.mark.parametrize("family", ["negbin", "double_poisson"])
def test_large_overdispersed_counts(family):
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    y = random.poisson(np.exp(7 + 0.3 * x) * random.gamma(20, 1 / 20, 400))
    fit = cp.Count("y ~ x", family).fit({"y": y, "x": x})
    np.testing.assert_allclose(fit.params.iloc[:2], [7, 0.3], atol=0.04)
    if family == "negbin":
        size, mu = 1 / fit.params["alpha"], fit.predict({"x": x})
        assert fit.loglik == pytest.approx(stats.nbinom.logpmf(y, size, size / (size + mu)).sum())


def test_upper_is_accepted_up_to_its_maximum():
    y = np.minimum(np.random.default_rng(0).poisson(30, 300), 35)
    fit = cp.Count("y ~ 1", upper=35).fit({"y": y})
    assert fit.predict(pd.DataFrame(index=[0])).iloc[0] == pytest.approx(y.mean())
    with pytest.raises(cp.DataError, match="1 to 1,000"):
        cp.Count("y ~ 1", upper=1001)


def test_ordinal_agrees_with_polr(from_r, cad):
    table = cp.Ordinal("vessels ~ age + sex + asymptomatic").fit(cad).summary()
    np.testing.assert_allclose(table["estimate"], from_r["ordinal"]["estimate"], rtol=1e-4)
    np.testing.assert_allclose(table["se"], from_r["ordinal"]["se"], rtol=2e-3)


def test_ordinal_text_needs_an_order(cad):
    words = cad.vessels.map(dict(enumerate(["none", "one", "two", "three"])))
    with pytest.raises(cp.DataError, match="ordered Categorical"):
        cp.Ordinal("vessels ~ age").fit(cad.assign(vessels=words))
    ordered = pd.Categorical(words, ["none", "one", "two", "three"], ordered=True)
    fit = cp.Ordinal("vessels ~ age").fit(cad.assign(vessels=ordered))
    assert fit.loglik == pytest.approx(cp.Ordinal("vessels ~ age").fit(cad).loglik)
    assert list(fit.probabilities(cad).columns) == ["none", "one", "two", "three"]


def test_profile_frees_parameters_at_a_limit():
    # The limits are from SciPy's minimiser on each likelihood written out in NumPy.
    cells = pd.DataFrame(
        {"y": [0, 1, 2, 3] * 2, "g": [0] * 4 + [1] * 4, "n": [10, 4, 5, 8, 6, 4, 6, 12]}
    )
    cases = [
        (cp.TZIDP("y ~ g").fit(cells, weights="n"), "natural.Intercept", [0.121, 1.970]),
        (
            cp.Count("y ~ 1", "negbin").fit({"y": [1, 4, 2, 6, 3, 0, 3, 5, 2, 4]}),
            "Intercept",
            [0.683, 1.501],
        ),
    ]
    for fit, name, expected in cases:
        assert fit.profile(name).loc[name, ["lower", "upper"]].tolist() == pytest.approx(
            expected, abs=2e-3
        )
    fit = cp.Count("y ~ 1 | 1").fit({"y": [0, 1, 1, 2, 2, 1, 3, 0, 2, 1, 4, 2]})
    assert fit.profile("Intercept").loc["Intercept", "upper"] == pytest.approx(0.922, abs=2e-3)


def test_limits_have_the_sign_of_the_predictions():
    fit = cp.TZIDP("y ~ x").fit({"x": range(1, 11), "y": [0, 0, 0, 3, 0, 3, 3, 0, 3, 3]})
    assert (fit.limits["Intercept"], fit.limits["x"]) == (-np.inf, np.inf)


def test_infinite_phi_gets_no_wald_tests():
    random = np.random.default_rng(0)
    fit = cp.TZIDP("y ~ x").fit({"y": random.integers(1, 3, 60), "x": random.normal(size=60)})
    assert fit.limits["phi"] == np.inf
    assert fit.se.isna().all()


def test_step_of_a_nested_model_bounds_the_likelihood(cad):
    random = np.random.default_rng([2027, 23])
    rows = cad.sample(
        round(50 * 100 ** random.random() ** 1.6), replace=True, random_state=random
    ).reset_index(drop=True)
    formula = "vessels ~ age + sex + asymptomatic | age + sex"
    nested = cp.Count(formula).fit(rows)
    assert any("is a step in age" in note for note in nested.notes)
    assert cp.ZIDP(formula).fit(rows).loglik >= nested.loglik
