import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special

import cardioprob as cp
from benchmarks.studies.outlier_posteriors import MODELS, compare_with_mle, simulate_cohort


@pytest.mark.parametrize("family", ["linear", "logit", "fuzzy", "ordinal", "Poisson"])
@pytest.mark.parametrize("outlier", [999.0, 1e8, -1e8])
def test_posterior_mean_is_within_one_se_of_the_mle(family, outlier):
    data = simulate_cohort(family, outlier, 0, 300)
    distance, divergences = compare_with_mle(family, data, draws=250, chains=2)
    assert distance < 1
    assert divergences == 0


def test_posterior_is_independent_of_a_saturated_outliers_distance():
    near, far = (
        MODELS["logit"].sample(simulate_cohort("logit", outlier, 0, 300)) for outlier in (999, 1e8)
    )
    assert ((near.params - far.params) / near.se).abs().max() < 0.06


def test_linear_posterior_with_an_outlier_on_the_line():
    data = simulate_cohort("linear", 0.0, 0, 300)
    data.loc[0, ["x", "y"]] = 1e8, 6e7
    distance, divergences = compare_with_mle("linear", data, draws=250, chains=2)
    assert distance < 1
    assert divergences == 0


@pytest.mark.parametrize("priors", [None, {"x": dist.Normal(0.2, 1.5)}], ids=["default", "user"])
def test_slope_bounded_by_an_outlier_matches_quadrature(priors):
    random = np.random.default_rng(1)
    x, y = random.normal(size=300), random.integers(2, size=300)
    x[0], y[0] = 1e6, 1
    data = pd.DataFrame({"x": x, "y": y})
    posterior = cp.Logit("y ~ x").sample(data, priors=priors)
    intercept, slope = np.meshgrid(np.linspace(-1, 1, 60), (np.arange(150) + 0.5) / 200)
    log_mass = special.log_expit((2 * y - 1) * (intercept[..., None] + slope[..., None] * x)).sum(2)
    log_mass -= ((slope - (0.2 if priors else 0)) / 1.5) ** 2 / 2 + (intercept / 2.5) ** 2 / 2
    mass = special.softmax(log_mass)
    mean = np.sum(mass * slope)
    sd = np.sqrt(np.sum(mass * (slope - mean) ** 2))
    assert posterior.params["x"] == pytest.approx(mean, abs=0.08 * sd)
    assert posterior.se["x"] == pytest.approx(sd, rel=0.08)
    assert not posterior.notes


def compute_predictor_covariance(model, data):
    """The prior covariance of the patients' first linear predictor."""
    problem = model.build_problem(data)
    x = problem.read_rows()[0]
    loadings = model.build_prior(problem).basis[: len(x)].T @ x
    return loadings.T @ loadings


@pytest.mark.parametrize("model_type", [cp.Logit, cp.Ordinal, cp.Count])
@pytest.mark.parametrize("terms", ["age + pain", "age * pain", "sex * pain", "age * sbp + sex"])
def test_default_prior_ignores_level_names_units_and_row_order(model_type, terms, cad):
    data = cad.assign(pain=cad.chest_pain.astype(str), sex=cad.sex.astype(str))
    data = data.dropna(subset="sbp").assign(y=lambda rows: 1 * (rows.vessels > 0))
    recoded = data.replace({"pain": {"asymptomatic": "silent"}, "sex": {"female": "woman"}})
    recoded = recoded.assign(age=2020 - data.age, sbp=data.sbp / 7.5).iloc[::-1]
    model = model_type(f"y ~ {terms}")
    np.testing.assert_allclose(
        compute_predictor_covariance(model, recoded)[::-1, ::-1],
        compute_predictor_covariance(model, data),
        atol=1e-7,
    )


def test_default_prior_gives_all_level_differences_the_same_sd():
    data = {"y": [0, 1] * 4, "group": list("aabbcccc")}
    covariance = compute_predictor_covariance(cp.Logit("y ~ group"), data)
    binary = compute_predictor_covariance(cp.Logit("y ~ I(group == 'a')"), data)
    contrasts = np.eye(8)[[0, 0, 2]] - np.eye(8)[[2, 4, 4]]
    expected = contrasts[0] @ binary @ contrasts[0]
    np.testing.assert_allclose(np.diag(contrasts @ covariance @ contrasts.T), expected)
