import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

from cardioprob.errors import DataError
from cardioprob.metrics.calibration import calibration_bins, calibration_curve
from cardioprob.metrics.decision import decision_curve

TABLE_FUNCTIONS = [calibration_bins, calibration_curve, decision_curve]


def simulate_cohort(n, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1, 1, n))
    return rng.binomial(1, risk), risk


@pytest.mark.parametrize("compute_table", TABLE_FUNCTIONS)
def test_weights_equal_repeated_rows(compute_table):
    outcome, risk = simulate_cohort(150)
    weights = np.random.default_rng(1).integers(0, 4, 150)
    risk[weights == 0] = np.nan
    expected = compute_table(outcome.repeat(weights), risk.repeat(weights))
    pd.testing.assert_frame_equal(compute_table(outcome, risk, weights=weights), expected)


@pytest.mark.parametrize("compute_table", TABLE_FUNCTIONS)
@pytest.mark.parametrize(
    ("risk", "message"), [([0.1, 40], "40.0 in row 1"), ([np.nan, 0.1], "Row 0 has a missing")]
)
def test_invalid_risk_is_rejected(compute_table, risk, message):
    with pytest.raises(DataError, match=message):
        compute_table([0, 1], risk)


def test_bins_have_equal_sizes_and_wilson_intervals():
    bins = calibration_bins(*simulate_cohort(20))
    assert bins["n"].tolist() == [2] * 10
    expected = proportion_confint(bins["events"], bins["n"], method="wilson")
    np.testing.assert_allclose(bins[["lower", "upper"]].T, expected, atol=1e-12)


def test_equal_risks_share_a_bin():
    bins = calibration_bins([0, 0, 0, 0, 1, 0, 1, 1], [0.1] * 6 + [0.5, 0.7], bins=4)
    assert bins[["n", "events"]].to_numpy().tolist() == [[6, 1], [2, 2]]
    assert bins["predicted"].tolist() == pytest.approx([0.1, 0.6])


def test_curve_recovers_nonlinear_miscalibration():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0.05, 0.95, 20_000)

    def compute_true_risk(risk):
        return expit(0.5 * logit(risk) + 0.2 * logit(risk) ** 2 - 1)

    curve = calibration_curve(rng.binomial(1, compute_true_risk(risk)), risk)
    np.testing.assert_allclose(curve["observed"], compute_true_risk(curve["predicted"]), atol=0.04)


def test_two_knot_curve_matches_augmented_logistic_regression():
    risk = np.linspace(0.1, 0.7, 15)
    outcome = np.array([0, 0, 1, 0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1])
    curve = calibration_curve(outcome, risk)
    # The knots are the 10% and 90% quantiles, and each adds half an event and half a non-event.
    design = sm.add_constant(logit(np.append(risk, risk[[1, 13]])))
    model = sm.GLM(np.append(outcome, [0.5, 0.5]), design, sm.families.Binomial()).fit(tol=1e-13)
    expected = model.get_prediction(sm.add_constant(logit(curve["predicted"]))).summary_frame()
    np.testing.assert_allclose(
        curve[["observed", "lower", "upper"]],
        expected[["mean", "mean_ci_lower", "mean_ci_upper"]],
        rtol=1e-6,
    )


def test_curve_converges_under_separation_with_large_weights():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(-1, 4, 3000))
    curve = calibration_curve(risk > 0.5, risk, weights=rng.integers(1, 10**6, 3000))
    distant = curve[abs(curve["predicted"] - 0.5) > 0.05]
    np.testing.assert_allclose(distant["observed"], distant["predicted"] > 0.5, atol=1e-3)


def test_band_covers_perfect_calibration():
    curves = pd.concat(calibration_curve(*simulate_cohort(300, seed)) for seed in range(100))
    covered = curves["predicted"].between(curves["lower"], curves["upper"])
    assert covered.mean() == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize(
    ("outcome", "risk"),
    [
        ([0] * 19 + [1], np.linspace(0, 1, 20)),
        ([0] * 300 + [1] * 300, np.linspace(0.01, 0.99, 600)),
        ([0] * 20, np.linspace(0.1, 0.5, 20)),
        ([0, 1] * 10, [0.3] * 20),
        ([0, 1] * 100, [0.3] * 192 + list(np.linspace(0.4, 0.9, 8))),
    ],
)
def test_degenerate_cohorts_get_a_band(outcome, risk):
    curve = calibration_curve(outcome, risk)
    assert curve["observed"].between(curve["lower"], curve["upper"]).all()
    assert (curve["upper"] - curve["lower"]).max() > 0.1


def test_net_benefit_matches_definition():
    outcome, risk = simulate_cohort(200)
    risk = risk.round(2)
    for _, row in decision_curve(outcome, risk).iterrows():
        gain = np.where(outcome, 1, -row["threshold"] / (1 - row["threshold"]))
        expected = [np.mean(gain * (risk >= row["threshold"])), gain.mean(), 0]
        assert row[["model", "treat_all", "treat_none"]].tolist() == pytest.approx(expected)


def test_threshold_above_one_is_rejected():
    with pytest.raises(DataError, match="got 10"):
        decision_curve([0, 1], [0.1, 0.2], thresholds=[10])


def compute_grouped_curve(risks, events, sizes):
    outcome, weights = np.repeat([1, 0], len(risks)), np.append(events, np.subtract(sizes, events))
    return calibration_curve(outcome, np.tile(risks, 2), weights=weights)


@pytest.mark.parametrize("extreme", [0, 1e-12, 1e-3])
def test_contradicted_extreme_risks_leave_the_curve_unchanged(extreme):
    risks = np.arange(10, 91) / 100
    events = np.arange(10, 91)
    curve = compute_grouped_curve(
        [*risks, extreme, 1 - extreme], [*events, 1, 0], [*[100] * 81, 1, 1]
    )
    assert curve["observed"].iloc[[0, -1]].tolist() == [1, 0]
    np.testing.assert_allclose(curve["observed"][1:-1], curve["predicted"][1:-1], atol=0.002)


def test_large_tied_groups_return_observed_proportions():
    risks, events = [0.05, *np.arange(1, 8) / 10], [150, 30, 20, 30, 40, 50, 60, 70]
    curve = compute_grouped_curve(risks, events, [3000, *[100] * 7])
    assert curve["observed"].tolist() == pytest.approx([0.05, 0.3, *risks[2:]])


def test_one_heavily_tied_risk_does_not_collapse_the_knots():
    risks = np.linspace(0.1, 0.7, 61)
    observed = risks + 0.2 * np.exp(-(((risks - 0.25) / 0.12) ** 2))
    curve = compute_grouped_curve(
        [0.05, *risks], [1500, *np.round(100 * observed)], [30000, *[100] * 61]
    )
    assert np.interp(0.25, curve["predicted"], curve["observed"]) == pytest.approx(0.45, abs=0.04)
