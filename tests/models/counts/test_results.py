import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cardioprob as cp
from benchmarks.studies.false_positives import Scenario, simulate_cohort
from cardioprob.likelihoods import Poisson
from cardioprob.models.counts.equation import build_count_equation
from cardioprob.models.counts.ratio_tests import widen_ratio_intervals


def test_rate_ratios_without_intercept_are_standardised_ratios():
    data = {"site": list("aabb"), "y": [3, 5, 8, 10], "expected": [4, 6, 5, 4]}
    ratios = cp.Count("y ~ 0 + C(site) + offset(log(expected))").fit(data).rate_ratios()
    np.testing.assert_allclose(ratios["estimate"], [0.8, 2.0])
    with pytest.raises(cp.DataError, match="no intercept and no offset"):
        cp.Count("y ~ 0 + C(site)").fit(data).rate_ratios()


@pytest.mark.parametrize("seed", [51, 70, 99])
def test_double_poisson_coefficient_test_allows_for_imprecise_phi(seed):
    data = simulate_cohort(Scenario("tzidp", 10), np.random.default_rng([0, seed]))
    row = cp.TZIDP("y ~ x").fit(data).summary().loc["x"]
    assert abs(row["estimate"]) > 3 * row["se"]
    assert row["p"] > 0.05
    assert row["lower"] < 0 < row["upper"]


def test_zero_inflated_fit_explains_its_coefficients_and_has_no_rate_ratios(table1):
    fit = cp.TZIDP("y ~ female").fit(table1)
    assert "log odds of an extra zero" in " ".join(fit.notes)
    with pytest.raises(cp.DataError, match="no rate ratio"):
        fit.rate_ratios()


def test_negative_binomial_equation_gives_the_probabilities(hf):
    fit = cp.Count("time ~ 1", "negbin").fit(hf)
    mu, alpha = fit.predict(hf)[0], fit.params["alpha"]
    pmf = fit.equation().split("f(y) = ")[1].splitlines()[0].replace("^", "**")
    pmf = pmf.replace("prod(1 + j * alpha, j = 0..y-1) / y!", "(1 + alpha) / 2")
    expected = fit.probabilities(hf[:1], upto=2).iloc[0, 2]
    assert eval(pmf, {"mu": mu, "alpha": alpha, "y": 2}) == pytest.approx(expected)


def test_ratio_limit_is_the_extreme_over_the_confidence_ellipse(cad):
    fit = cp.TZIDP("vessels ~ age").fit(cad)
    slope, phi = fit.params[["age", "phi"]]
    jacobian = np.array([[phi, slope], [0, 0.5 / np.sqrt(phi)]])
    covariance = jacobian @ fit.cov.loc[["age", "phi"], ["age", "phi"]].to_numpy() @ jacobian.T
    angles = np.linspace(0, 2 * np.pi, 5000)
    radius = stats.t.ppf(0.975, fit.dof["age"])
    errors = radius * np.linalg.cholesky(covariance) @ [np.cos(angles), np.sin(angles)]
    ratios = (slope * phi + errors[0]) / (np.sqrt(phi) + errors[1]) ** 2
    unbounded_row = fit.summary().loc[["age"]].assign(lower=np.inf)
    table = widen_ratio_intervals(unbounded_row, fit.transform, fit.solution, fit.dof["age"])
    assert table.loc["age", "lower"] == pytest.approx(ratios.min(), rel=1e-4)


def test_mixture_equation_renormalises_the_extra_zeros_too(table1):
    design = cp.Count("y ~ 1 | 1").build_problem(table1).spec.design
    params = pd.Series({"Intercept": 1.0, "zero.Intercept": 0.0})
    family = Poisson(inflated=True, upper=3, mixture=True)
    lines = build_count_equation(design, family, params, params, has_extra_zeros=True).lines
    poisson, counts = stats.poisson(np.e), np.arange(4)
    values = {"pi": 0.5, "f": poisson.pmf, "F": poisson.cdf(3), "y": counts}
    masses = (counts == 0) + poisson.pmf(counts)
    np.testing.assert_allclose(eval(lines[-1].split(") = ")[1], values), masses / masses.sum())
