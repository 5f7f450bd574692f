from fractions import Fraction

import numpy as np
import pytest

from cardioprob.errors import DataError
from cardioprob.metrics.roc import roc
from cardioprob.metrics.thresholds import compute_youden_accuracy


def test_tie_selects_most_sensitive_cutoff():
    cutoff = roc([0, 1, 0, 1], [1, 2, 3, 4]).youden()
    assert (cutoff.rule, cutoff.sensitivity, cutoff.specificity) == ("score ≥ 2", 1, 0.5)
    assert "2 cut-offs tie" in repr(cutoff)


@pytest.mark.parametrize(("direction", "sign"), [("higher", 1), ("lower", -1)])
@pytest.mark.parametrize("seed", range(10))
def test_cutoffs_match_exhaustive_search(direction, sign, seed):
    rng = np.random.default_rng(seed)
    is_case, score = rng.permutation(30) < 10, rng.integers(0, 12, 30)
    positives = {t: sign * score >= sign * t for t in set(score)}
    positive_counts = {
        t: (int(p[is_case].sum()), int(p[~is_case].sum())) for t, p in positives.items()
    }
    curve = roc(is_case, score, direction)
    youden = max(
        positive_counts,
        key=lambda t: (
            Fraction(positive_counts[t][0], 10) - Fraction(positive_counts[t][1], 20),
            positive_counts[t],
        ),
    )
    assert curve.youden().threshold == youden
    attaining = [
        t
        for t, (true_count, false_count) in positive_counts.items()
        if 5 * true_count >= 2 * (true_count + false_count)
    ]
    expected = max(
        attaining, key=lambda t: (positive_counts[t][0], -positive_counts[t][1]), default=None
    )
    assert getattr(curve.at_ppv(0.4), "threshold", None) == expected


def test_unattainable_ppv_returns_none_and_percentage_is_rejected():
    curve = roc([1, 0, 0, 0], [1, 2, 3, 4])
    assert curve.at_ppv(0.5) is None
    assert "every patient positive" in repr(curve.at_ppv(0.25))
    with pytest.raises(DataError, match="got 50"):
        curve.at_ppv(50)


def test_bootstrap_counts_unattained_resamples():
    # A PPV of 1 needs the top patient, whom (1 - 1/n)^n of resamples lack.
    cutoff = roc([1] * 5 + [0] * 14 + [1], [1] * 5 + [2] * 14 + [3]).at_ppv(1)
    result = cutoff.bootstrap(resamples=4000)
    assert result.unattained / 4000 == pytest.approx(0.95**20, abs=0.025)
    assert f"{result.unattained:,} of 4,000 resamples could not attain the PPV" in repr(result)
    assert result.interval == (3, 3)


def test_bootstrap_is_seeded_and_matches_row_resampling():
    rng = np.random.default_rng(0)
    outcome = rng.integers(0, 2, 120)
    score = (50 + 10 * rng.normal(size=120) - 12 * outcome).round()
    cutoff = roc(outcome, score, "lower").youden()
    result = cutoff.bootstrap(resamples=10_000)
    assert (
        repr(cutoff.bootstrap(seed=1))
        == repr(cutoff.bootstrap(seed=1))
        != repr(cutoff.bootstrap(seed=2))
    )
    assert set(result.interval) <= set(score)
    weights = rng.multinomial(120, np.full(120, 1 / 120), 10_000)
    for name, draws in compute_youden_accuracy(outcome, -score, weights, weights).items():
        actual = result.table.loc[name, ["lower", "upper"]]
        np.testing.assert_allclose(actual, np.quantile(draws, [0.025, 0.975]), atol=0.02)


@pytest.mark.parametrize("decimals", [0, 12])
def test_batched_youden_equals_a_loop(decimals):
    rng = np.random.default_rng(0)
    outcome = rng.integers(0, 2, 40)
    scores = (rng.normal(size=(20, 40)) + outcome).round(decimals)
    train, test = rng.integers(0, 3, (20, 40)), rng.integers(0, 3, (2, 20, 40))
    scores[:, 0], train[:, 0], test[..., 0] = np.nan, 0, 0
    actual = compute_youden_accuracy(outcome, scores, train, test)
    for weighting, resample in np.ndindex(2, 20):
        positive = (
            scores[resample]
            >= roc(outcome, scores[resample], weights=train[resample]).youden().threshold
        )
        expected = (
            np.average(positive, weights=test[weighting, resample] * outcome),
            np.average(~positive, weights=test[weighting, resample] * (1 - outcome)),
        )
        assert (
            actual["sensitivity"][weighting, resample],
            actual["specificity"][weighting, resample],
        ) == pytest.approx(expected)


def test_batched_youden_is_nan_without_a_class_or_a_score():
    scores = np.array([[1, 2, 3], [1, 2, 3], [1, 2, np.nan]])
    train = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 1]])
    actual = compute_youden_accuracy(np.array([0, 1, 1]), scores, train, np.array([1, 1, 0]))
    assert np.isnan(list(actual.values())).all()
