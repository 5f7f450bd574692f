from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cardioprob as cp
from benchmarks.studies.false_positives import (
    Scenario,
    compute_p_values,
    simulate_cohort,
    summarise_p_values,
)
from cardioprob.estimation.resampling import BootstrapReplicates
from cardioprob.results.estimate import Interval
from cardioprob.results.prediction import predict_intervals
from cardioprob.results.quantity import Quantity

SMALL_COHORT = pd.DataFrame({"x": np.arange(1.0, 11), "y": [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]})


def test_effect_interval_is_range_over_wald_region():
    fit = cp.Logit("y ~ x").fit(SMALL_COHORT)
    angles, radii = np.meshgrid(np.linspace(0, 2 * np.pi, 720), np.linspace(0, 1.959964, 50))
    points = (radii * [np.cos(angles), np.sin(angles)]).reshape(2, -1)
    intercept, slope = fit.params.to_numpy()[:, None] + np.linalg.cholesky(fit.cov) @ points
    risk = special.expit(intercept + slope * SMALL_COHORT.x.to_numpy()[:, None])
    effects, actual = slope * np.mean(risk * (1 - risk), axis=0), fit.effects().loc["x"]
    assert actual[["lower", "upper"]].tolist() == pytest.approx(
        [effects.min(), effects.max()], abs=0.02 * np.ptp(effects)
    )
    assert actual["p"] == pytest.approx(fit.summary().loc["x", "p"])
    assert actual["se"] > 0.03
    reordered = (
        cp.Logit("y ~ x").fit(SMALL_COHORT.assign(x=1000 * SMALL_COHORT.x + 7)[::-1]).effects()
    )
    np.testing.assert_allclose(reordered.loc["x"] * [1e3, 1e3, 1e3, 1e3, 1], actual, rtol=1e-5)


def test_large_cohort_has_delta_method_interval():
    cells = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [70_000, 30_000, 60_000, 40_000]}
    actual = cp.Logit("y ~ x").fit(cells, weights="n").effects().loc["x"]
    expected = stats.norm.interval(0.95, 0.1, np.sqrt((0.21 + 0.24) / 1e5))
    assert actual[["lower", "upper"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("logit", 10),
        Scenario("linear", 60, cluster_count=3),
        Scenario("linear", 100, 2, 5),
    ],
    ids=str,
)
def test_printed_tests_hold_their_level(scenario):
    rates = summarise_p_values([compute_p_values((scenario, 0, i)) for i in range(120)])
    assert rates["rejected"].max() <= 0.075
    assert rates["printed"].min() > 0.7


def test_fifty_clusters_keep_their_power():
    data = simulate_cohort(Scenario("linear", 1000, 25, 50), np.random.default_rng(0))
    fit = cp.Linear("y ~ x + exposed").fit(data.eval("y = y + 0.6 * exposed"), cluster="site")
    assert fit.dof["exposed"] > 30
    assert fit.effects().loc["exposed", "p"] < 0.01


def test_separated_level_has_estimate_and_no_test():
    data = pd.concat([SMALL_COHORT.assign(rare=0), SMALL_COHORT[:1].assign(y=1, rare=1)])
    fit = cp.Logit("y ~ x + rare").fit(data)
    for effects in (fit.effects(), fit.bootstrap(resamples=40).effects()):
        expected = 1 - fit.predict(data.assign(rare=0)).mean()
        assert effects.loc["rare", "estimate"] == pytest.approx(expected)
        assert effects.loc["rare"].drop("estimate").isna().all()
        assert effects.loc["x"].notna().all()
    assert np.isnan(fit.contrast({"x": 5, "rare": 1}, {"x": 5, "rare": 0})["p"]).all()
    assert any("predicts with certainty" in note for note in fit.notes)


def test_bootstrap_effect_is_no_more_certain_than_wald_region():
    fit = cp.Linear("y ~ x").fit(SMALL_COHORT.assign(site=SMALL_COHORT.index % 4), cluster="site")
    wald, resampled = fit.effects().loc["x"], fit.bootstrap(resamples=50).effects().loc["x"]
    assert resampled["lower"] <= wald["lower"] < wald["upper"] <= resampled["upper"]
    assert resampled["p"] >= wald["p"]


def test_bootstrap_prediction_has_the_percentiles_of_the_replicates():
    fit = cp.Linear("y ~ x").fit(SMALL_COHORT).bootstrap(resamples=20)
    predictions = fit.replicates.params[:, :2] @ [1, 4]
    expected = [fit.params.iloc[:2] @ [1, 4], *np.quantile(predictions, [0.1, 0.9])]
    np.testing.assert_allclose(fit.predict({"x": 4}, 0.8).loc[0], expected)


def test_bootstrap_p_value_counts_the_replicates_beyond_zero():
    fit = cp.Linear("y ~ x").fit(SMALL_COHORT)
    multipliers = np.ones((20, 3))
    multipliers[:3, 1] = -1
    thetas = fit.solution.theta * multipliers
    replicates = BootstrapReplicates(thetas, fit.transform.constrain(thetas), 0)
    assert replace(fit, given_replicates=replicates).effects().loc["x", "p"] == pytest.approx(0.3)


@dataclass
class PooledEstimate:
    """Rubin's rules for a large cohort: as much of `Estimate` as a prediction needs."""

    estimates: list
    draw_count = 1

    def compute_interval(self, function, level, bounds):
        intervals = [estimate.compute_interval(function, level) for estimate in self.estimates]
        values, errors = np.array(intervals)[:, :2].swapaxes(0, 1)
        between = (1 + 1 / len(values)) * values.var(axis=0, ddof=1)
        mean, se = values.mean(axis=0), np.sqrt(np.mean(errors**2, axis=0) + between)
        return Interval(mean, se, *stats.norm.interval(level, mean, se))


def test_new_estimate_can_pool_others():
    fits = [
        cp.Logit("y ~ x").fit(SMALL_COHORT.assign(y=np.roll(SMALL_COHORT.y, shift)))
        for shift in (0, 1)
    ]
    pooled, cohort = PooledEstimate([fit._estimate for fit in fits]), fits[0].read({"x": 4})
    mean, se, *_ = predict_intervals(fits[0].spec, pooled, cohort, Quantity(), 0.95)[0]
    x = np.array([1, 4])
    risks = np.array([special.expit(x @ fit.params) for fit in fits])
    variances = (risks * (1 - risks)) ** 2 * [x @ fit.cov @ x for fit in fits]
    assert mean == pytest.approx(risks.mean())
    assert se**2 == pytest.approx(variances.mean() + 1.5 * risks.var(ddof=1))


@pytest.mark.parametrize(
    "model", [cp.Logit("I(x > 5) ~ x"), cp.Ordinal("I((x > 3) + (x > 6)) ~ x")], ids=str
)
def test_profile_is_independent_of_surrogate(model):
    fit = model.fit(SMALL_COHORT)
    theta = fit.solution.theta + 1e4 * fit.solution.divergence.direction
    moved = replace(fit, solution=replace(fit.solution, theta=theta))
    pd.testing.assert_frame_equal(moved.profile(), fit.profile())
    assert 0 < fit.profile().loc["x", "lower"] < np.inf
