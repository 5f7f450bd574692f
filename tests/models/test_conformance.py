"""What every family must satisfy: ours, and the gamma of docs/families.md."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.design.row_order import sort_cohort
from cardioprob.estimation.resampling import draw_bootstrap_weights
from cardioprob.inference.predictors import compute_arguments
from cardioprob.results.prediction import simulate_outcomes

ROW_COUNT, DRAW_COUNT = 1200, 20_000
COEFFICIENTS = {"Intercept": 0.4, "x": 0.5, "z": -0.3}
ZERO_PART = {"zero.Intercept": -1.0, "zero.z": 0.8}
RAMP = {"Intercept": -1.0, "weight.x": 2.0, "lower.x": -0.4, "upper.x": 0.4}
CASES = {
    "gaussian": (cp.Linear("y ~ x + z"), COEFFICIENTS | {"sigma": 1.5}),
    "bernoulli": (cp.Logit("y ~ x + z"), COEFFICIENTS),
    "learned score": (cp.Fuzzy("y ~ high(x, -0.4, 0.4)", weighting="learned"), RAMP),
    "proportional odds": (
        cp.Ordinal("y ~ x + z"),
        {"x": 0.5, "z": -0.3, "cut.0|1": -1.0, "cut.1|2": 0.0, "cut.2|3": 1.5},
    ),
    "poisson": (cp.Count("y ~ x + z"), COEFFICIENTS),
    "negative binomial": (cp.Count("y ~ x + z", "negbin"), COEFFICIENTS | {"alpha": 0.6}),
    "double poisson": (cp.Count("y ~ x + z", "double_poisson"), COEFFICIENTS | {"phi": 1.6}),
    "tzidp": (cp.TZIDP("y ~ x + z | z"), COEFFICIENTS | ZERO_PART | {"phi": 2.0}),
    "gamma": (None, COEFFICIENTS | {"shape": 3.0}),
}


class Case(NamedTuple):
    model: object
    truth: pd.Series
    data: pd.DataFrame
    fit: cp.Fit


def simulate_case(model, truth):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.uniform(-1, 1, ROW_COUNT), "z": np.arange(ROW_COUNT) % 2})
    # A placeholder outcome gives the classes.
    placeholder = np.arange(ROW_COUNT) % (4 if isinstance(model, cp.Ordinal) else 2)
    problem = model.build_problem(data.assign(y=placeholder + isinstance(model, cp.Regression)))
    transform = model.build_transform(problem.spec)
    truth = pd.Series(truth)[list(transform.names)]
    theta = transform.unconstrain(truth.to_numpy(), transform.invert_linear_part())
    data["y"] = simulate_outcomes(problem.spec, theta[None], problem.cohort, random)[0]
    return Case(model, truth, data, model.fit(data))


@pytest.fixture(scope="module", params=CASES)
def case(request, gamma_class):
    model, truth = CASES[request.param]
    return simulate_case(model or cp.Regression("y ~ x + z", gamma_class()), truth)


@partial(jax.jit, static_argnums=0)
def evaluate_family(family, theta, x, offsets, grid):
    """The density and cdf on a grid, the mean, and draws, all for one patient."""

    def build_arguments(count):
        return compute_arguments(family, theta, x.repeat(count, 1), offsets.repeat(count, 1))

    on_grid = build_arguments(len(grid))
    draws = family.sample(jax.random.key(0), *build_arguments(DRAW_COUNT))
    return family.log_prob(grid, *on_grid), family.cdf(grid, *on_grid), family.mean(*on_grid), draws


def test_density_is_normalised_and_agrees_with_mean_cdf_and_sampler(case, x64):
    family, rows = case.fit.spec.family, case.model.build_problem(case.data).read_rows()
    support = family.support
    grid = np.arange(support.value_count or 80.0) * 1.0
    if not support.is_discrete:
        grid = support.constrain(np.linspace(-8, 8, 4001))
    arrays = case.fit.solution.theta, rows.x[:, :1], rows.offsets[:, :1], grid
    log_prob, cdf, mean, draws = map(np.asarray, evaluate_family(family, *arrays))

    def accumulate(values):
        if support.is_discrete:
            return np.cumsum(values)
        return integrate.cumulative_simpson(values, x=grid, initial=0)

    cumulative = accumulate(np.exp(log_prob))
    assert cumulative[-1] == pytest.approx(1, abs=1e-7)
    assert accumulate(grid * np.exp(log_prob))[-1] == pytest.approx(mean[0], abs=1e-7)
    np.testing.assert_allclose(cdf, cumulative, atol=1e-7)
    empirical = np.searchsorted(np.sort(draws), grid, "right") / DRAW_COUNT
    assert np.abs(empirical - cumulative).max() < 1.95 / DRAW_COUNT**0.5  # Kolmogorov's 0.1% point


def test_gradient_and_hessian_match_finite_differences(case):
    compute_curvature = case.model.build_problem(case.data).loss_function.compute_curvature
    theta, step = case.fit.solution.theta + 0.05, 1e-5
    exact = compute_curvature(theta)
    for index, direction in enumerate(step * np.eye(len(theta))):
        above, below = compute_curvature(theta + direction), compute_curvature(theta - direction)
        slope = (above.value - below.value) / (2 * step)
        assert exact.gradient[index] == pytest.approx(slope, rel=1e-6, abs=1e-5)
        row = (above.gradient - below.gradient) / (2 * step)
        np.testing.assert_allclose(exact.hessian[index], row, rtol=1e-5, atol=1e-4)


def test_bfgs_and_nuts_recover_the_parameters(case):
    posterior = case.model.sample(case.data, draws=250, chains=2)
    for result in (case.fit, posterior):
        assert ((result.params - case.truth).abs() < 3.5 * result.se).all()
        assert (result.se < 0.45).all()
    if case.model.is_maximum_likelihood:  # the posterior is then asymptotically the fit's normal
        assert ((posterior.params - case.fit.params).abs() < case.fit.se).all()
        np.testing.assert_allclose(posterior.se, case.fit.se, rtol=0.35)


def test_validation_equals_a_plain_loop(case):
    model, data, resample_count = case.model, case.data.iloc[:400], 4
    cohort = sort_cohort(read_cohort(data, model.parsed.variables), model.parsed)
    data = data.loc[cohort.index]

    def score(fit, rows):
        mse = np.mean((rows["y"] - fit.predict(rows)) ** 2)
        return pd.Series({"brier": mse, "rmse": mse**0.5, "r2": 1 - mse / rows["y"].var(ddof=0)})

    optimisms = []
    for weights in draw_bootstrap_weights(cohort, resample_count, np.random.default_rng(0)):
        resample = data.loc[data.index.repeat(weights.astype(int))].reset_index(drop=True)
        refit = model.fit(resample)
        optimisms.append(score(refit, resample) - score(refit, data))
    expected = score(model.fit(data), data) - np.mean(optimisms, axis=0)
    corrected = cp.validate(model, data, resamples=resample_count)["corrected"]
    metrics = corrected.index.intersection(expected.index)
    assert len(metrics)
    np.testing.assert_allclose(corrected[metrics], expected[metrics], rtol=1e-5)


def test_effects_equal_differences_of_predictions(case):
    def compute_mean(**changes):
        return case.fit.predict(case.data.assign(**changes)).mean()

    x, effects = case.data["x"], case.fit.effects()["estimate"]
    slope = (compute_mean(x=x + 1e-5) - compute_mean(x=x - 1e-5)) / 2e-5
    assert effects["x"] == pytest.approx(slope, rel=1e-6)
    assert effects.get("z", 0) == pytest.approx(compute_mean(z=1) - compute_mean(z=0), rel=1e-9)


def test_loaded_result_equals_the_saved_one(case, tmp_path):
    case.fit.save(tmp_path / "fit.json")
    family = case.model.family if isinstance(case.model, cp.Regression) else None
    loaded = cp.load(tmp_path / "fit.json", family=family)
    assert (type(loaded), str(loaded)) == (type(case.fit), str(case.fit))
    pd.testing.assert_frame_equal(loaded.cov, case.fit.cov)
    pd.testing.assert_frame_equal(loaded.predict(case.data, 0.9), case.fit.predict(case.data, 0.9))
