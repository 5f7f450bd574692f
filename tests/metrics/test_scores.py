import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from cardioprob.errors import DataError
from cardioprob.metrics.intervals import METRIC_RANGES, compute_metric_table
from cardioprob.metrics.roc import roc
from cardioprob.metrics.scores import OrderedPrediction, compute_metrics

KINDS = ["binary", "continuous", "ordered"]


def simulate_cohort(kind, n=80, batch=(), seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n)
    predicted = signal + rng.normal(size=(*batch, n)) / 2
    if kind == "binary":
        return rng.binomial(1, expit(signal)), predicted
    if kind == "continuous":
        return signal + rng.normal(size=n), predicted
    outcome, risk = rng.binomial(3, expit(signal)), expit(predicted)
    probabilities = stats.binom.pmf(np.arange(4), 3, risk[..., None])
    return outcome, OrderedPrediction(3 * risk, stats.binom.logpmf(outcome, 3, risk), probabilities)


def map_prediction(function, prediction):
    if isinstance(prediction, OrderedPrediction):
        return OrderedPrediction(*map(function, prediction))
    return function(prediction)


def get_limits(table, metric):
    return table.loc[metric, ["lower", "upper"]].tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(80,), (3, 80), (2, 3, 80), (2, 1, 80)])
def test_batch_equals_loop_over_repeated_rows(kind, shape):
    outcome, prediction = simulate_cohort(kind, batch=(3,))
    weights = np.random.default_rng(1).integers(0, 3, shape)
    actual = compute_metrics(kind, outcome, prediction, weights)
    weights = np.broadcast_to(weights, np.broadcast_shapes(shape, (3, 80)))
    for index in np.ndindex(weights.shape[:-1]):
        repeated = map_prediction(
            lambda part, index=index: part[index[-1]].repeat(weights[index], axis=0), prediction
        )
        for metric, value in compute_metrics(
            kind, outcome.repeat(weights[index]), repeated
        ).items():
            assert actual[metric][index] == pytest.approx(value)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, -np.inf, 1e300])
def test_weights_equal_repeated_rows_and_zero_weights_are_ignored(kind, invalid_value):
    outcome, prediction = simulate_cohort(kind)
    weights = np.random.default_rng(1).integers(0, 4, 80)
    repeated = map_prediction(lambda part: part.repeat(weights, axis=0), prediction)
    expected = compute_metric_table(kind, outcome.repeat(weights), repeated)
    corrupted = map_prediction(
        lambda part: np.where(weights > 0, part.T, invalid_value).T, prediction
    )
    pd.testing.assert_frame_equal(compute_metric_table(kind, outcome, corrupted, weights), expected)
    actual = compute_metrics(kind, outcome, corrupted, weights)
    assert actual == pytest.approx(expected["estimate"].to_dict())


@pytest.mark.parametrize("kind", KINDS)
def test_nan_prediction_propagates_to_metrics(kind):
    outcome, prediction = simulate_cohort(kind)
    corrupted = map_prediction(
        lambda part: np.where(np.arange(80) > 0, part.T, np.nan).T, prediction
    )
    assert compute_metric_table(kind, outcome, corrupted).isna().all(axis=None)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (20, 0), (-1, 3), (1e-4, -2), (1, -30)])
def test_calibration_matches_statsmodels(scale, shift):
    outcome, logit = simulate_cohort("binary", n=200)
    table = compute_metric_table("binary", outcome, scale * logit + shift)
    binomial = sm.families.Binomial()
    reference = sm.GLM(outcome, sm.add_constant(logit), binomial).fit(tol=1e-13)
    assert table.loc["slope", "estimate"] == pytest.approx(reference.params[1] / scale)
    assert get_limits(table, "slope") == pytest.approx(
        sorted(reference.conf_int()[1] / scale), rel=1e-5
    )
    risk = expit(scale * logit + shift + table.loc["intercept", "estimate"])
    assert risk.mean() == pytest.approx(outcome.mean())
    width = 2 * stats.norm.ppf(0.975) / np.sqrt(risk @ (1 - risk))
    assert np.ptp(get_limits(table, "intercept")) == pytest.approx(width)


@pytest.mark.parametrize(
    "logit",
    [
        [-2, -1, 1, 2],
        [2, 1, -1, -2],
        [-60, -50, 50, 60],
        [-1, 0, 0, 1],
        [-50, 0, 0, 50],
        [-1, 0.1 + 0.2, 0.3, 1],
        [0.3, 0.3, 0.3, 0.3],
        [-1e-17, 1e-17, 0, 2e-17],
    ],
)
def test_undefined_slope_is_nan(logit):
    scores = compute_metrics("binary", [0, 0, 1, 1], logit)
    assert np.isnan(scores["slope"])
    assert np.isfinite(scores["intercept"])


def test_single_class_defines_only_proper_scores():
    table = compute_metric_table("binary", [0, 0, 0], [-1, 0, 1])
    assert table.dropna().index.tolist() == ["brier", "log_score"]


def test_extreme_logits_keep_their_log_score():
    scores = compute_metrics("binary", [0, 1], [[800, 800], [-np.inf, np.inf], [np.inf, np.inf]])
    assert scores["log_score"].tolist() == [-400, 0, -np.inf]
    assert scores["brier"].tolist() == [0.5, 0, 0.5]


def test_binary_intervals_are_delong_and_student():
    outcome, logit = simulate_cohort("binary")
    table = compute_metric_table("binary", outcome, logit)
    assert get_limits(table, "auc") == pytest.approx(roc(outcome, logit).interval)
    risk = expit(logit)
    terms = {"brier": (outcome - risk) ** 2, "log_score": stats.bernoulli.logpmf(outcome, risk)}
    for metric, values in terms.items():
        assert get_limits(table, metric) == pytest.approx(
            stats.ttest_1samp(values, 0).confidence_interval()
        )


def test_continuous_metrics_match_least_squares_and_bootstrap():
    outcome, expected = simulate_cohort("continuous", n=500)
    table = compute_metric_table("continuous", outcome, expected)
    error = outcome - expected
    line = sm.OLS(outcome, sm.add_constant(expected)).fit()
    mse = np.mean(error**2)
    estimates = [1 - mse / outcome.var(), np.sqrt(mse), line.params[1], error.mean()]
    assert table["estimate"].tolist() == pytest.approx(estimates)
    assert get_limits(table, "slope") == pytest.approx(line.conf_int()[1])
    weights = np.random.default_rng(0).multinomial(500, np.full(500, 1 / 500), 2000)
    draws = compute_metrics("continuous", outcome, expected, weights)
    for metric in ("r2", "rmse", "intercept"):
        percentiles = np.quantile(draws[metric], [0.025, 0.975])
        assert get_limits(table, metric) == pytest.approx(percentiles, abs=0.01)


def test_rmse_interval_is_student_interval_of_log_rmse():
    outcome, expected = simulate_cohort("continuous")
    squared_errors = (outcome - expected) ** 2
    mse = squared_errors.mean()
    log_limits = stats.t.interval(0.95, 79, np.log(mse) / 2, stats.sem(squared_errors) / mse / 2)
    table = compute_metric_table("continuous", outcome, expected)
    assert get_limits(table, "rmse") == pytest.approx(np.exp(log_limits))


def test_constant_input_gives_nan():
    assert np.isnan(compute_metrics("continuous", [1, 2, 4], [0.1] * 3)["slope"])
    assert np.isnan(compute_metrics("continuous", [0.1] * 3, [1, 2, 4])["r2"])


@pytest.mark.parametrize(("outcome", "rps"), [(0, 0.73), (1, 0.13), (2, 0.53), (5, 3.53)])
def test_ranked_probability_score_sums_over_thresholds(outcome, rps):
    prediction = OrderedPrediction(np.array([1.1]), np.array([-1.0]), np.array([[0.2, 0.5, 0.3]]))
    scores = compute_metrics("ordered", [outcome], prediction)
    assert scores == pytest.approx({"log_score": -1, "rps": rps, "rmse": abs(outcome - 1.1)})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [1, 2, 3, 6])
def test_intervals_of_tiny_samples_stay_in_range(kind, n):
    table = compute_metric_table(kind, *simulate_cohort(kind, n=n))
    assert table["estimate"].notna().any()
    for metric, (estimate, lower, upper) in table.dropna().iterrows():
        assert METRIC_RANGES[metric][0] <= lower <= estimate <= upper <= METRIC_RANGES[metric][1]


def test_invalid_outcome_is_rejected():
    with pytest.raises(DataError, match="2, at index 1"):
        compute_metrics("binary", [1, 2], [0, 0])


def test_infinite_logits_give_the_limit_of_each_metric():
    outcome, logit = simulate_cohort("binary")

    def compute_table(extra_outcomes, size):
        logits = np.append(logit, size * np.array([1, 1, -1]))
        return compute_metric_table("binary", np.append(outcome, extra_outcomes), logits)

    pd.testing.assert_frame_equal(
        compute_table([1, 1, 0], np.inf), compute_table([1, 1, 0], 60), atol=1e-5
    )
    contradicted, bounded_metrics = compute_table([1, 0, 0], np.inf), ["auc", "brier", "intercept"]
    pd.testing.assert_frame_equal(
        contradicted.loc[bounded_metrics],
        compute_table([1, 0, 0], 60).loc[bounded_metrics],
        atol=1e-5,
    )
    assert contradicted.loc["log_score", "estimate"] == -np.inf
    assert contradicted.loc["log_score", ["lower", "upper"]].isna().all()
    assert contradicted.loc["slope"].isna().all()


@pytest.mark.parametrize("outcome", [[0, 1, 1], [0, 1, 0]])
def test_all_infinite_logits_give_nan_calibration(outcome):
    table = compute_metric_table("binary", outcome, [-np.inf, np.inf, np.inf])
    assert table.loc[["slope", "intercept"]].isna().all(axis=None)


def test_ordinal_rmse_uses_class_values():
    prediction = OrderedPrediction(np.array([10.0, 20]), np.zeros(2), np.full((2, 3), 1 / 3))
    table = compute_metric_table("ordered", [0, 2], prediction, class_values=[0, 10, 50])
    assert table.loc["rmse", "estimate"] == pytest.approx(np.sqrt((10**2 + 30**2) / 2))
