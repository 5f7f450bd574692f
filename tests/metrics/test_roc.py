import numpy as np
import pandas as pd
import pytest

from cardioprob.errors import DataError
from cardioprob.metrics.roc import compare_auc, roc


def test_direction_is_not_inferred():
    curve = roc([0, 0, 1, 1], [4, 3, 2, 1])
    assert (curve.auc, curve.dxy) == (0, -1)
    assert "against the stated direction" in repr(curve)
    assert roc([0, 0, 1, 1], [4, 3, 2, 1], "lower").auc == 1


@pytest.mark.parametrize(("score", "area"), [([1, 2, 3, 4, 5, 6], 1), ([0.1] * 6, 0.5)])
def test_degenerate_interval_is_noted(score, area):
    curve = roc([0, 0, 0, 1, 1, 1], score)
    assert (curve.auc, curve.interval) == (area, (area, area))
    assert "degenerate" in curve.notes[0]


def test_one_case_gives_no_interval():
    curve = roc([0, 1, 0], [1, 2, 3])
    assert np.isnan([curve.se, *curve.interval]).all()
    assert "single patient" in curve.notes[0]


def test_pair_count_does_not_overflow_int32():
    m = 50_000
    curve = roc(np.tile([0, 1], m), np.arange(2 * m, dtype=np.int32))
    # In each class the placements are 1/m, 2/m, ..., 1.
    assert curve.auc == pytest.approx((m + 1) / (2 * m), rel=1e-12)
    assert curve.se == pytest.approx(np.sqrt(2 * (m + 1) / (12 * m**2)), rel=1e-10)


def test_curve_spans_all_thresholds_in_score_units():
    curve = roc([1, 0, 1, 0], [20, 35, 35, 60], "lower")
    points = curve.curve
    assert points["threshold"].tolist() == [60, 35, 20, -np.inf]
    assert points["sensitivity"].tolist() == [1, 1, 0.5, 0]
    assert np.trapezoid(points["sensitivity"], points["specificity"]) == curve.auc


def test_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    outcome, weights = rng.integers(0, 2, 60), rng.integers(0, 4, 60)
    scores = (rng.normal(size=(2, 60)) + outcome).round(1)
    scores[0, weights == 0], scores[1, weights == 0] = np.nan, np.inf
    weighted = [roc(outcome, score, weights=weights) for score in scores]
    repeated = [roc(outcome.repeat(weights), score.repeat(weights)) for score in scores]
    for first, second in zip(weighted, repeated, strict=True):
        assert (first.n, first.interval, first.notes, first.youden()) == (
            second.n,
            second.interval,
            second.notes,
            second.youden(),
        )
        assert repr(first.youden().bootstrap(resamples=50)) == repr(
            second.youden().bootstrap(resamples=50)
        )
    assert compare_auc(*weighted).p == pytest.approx(compare_auc(*repeated).p)


def test_missing_rows_are_dropped_and_reported():
    data = pd.DataFrame(
        {"death": ["no", None, "yes", "no", "yes"], "nt": [1, 2, 3, None, 5]}, index=list("abcde")
    ).convert_dtypes()
    curve = roc(data["death"], data["nt"])
    assert (curve.n, curve.events, curve.dropped.tolist()) == (3, 2, ["b", "d"])
    assert "higher nt predicts death = yes (2 of 3 patients)" in repr(curve)


def test_input_is_copied():
    outcome, score = np.array([0.0, 1, 0, 1]), np.array([1.0, 2, 3, 4])
    curve, copy = roc(outcome, score), roc(outcome.copy(), score.copy())
    outcome[:], score[:] = 0, 0
    assert compare_auc(curve, copy).p == 1


@pytest.mark.parametrize(
    ("outcome", "score", "options", "message"),
    [
        ([1, 2], [1, 2], {}, "event="),
        ([1, 1], [1, 2], {}, "one class"),
        ([], [], {}, "no rows"),
        ([0, 1], [1, 2, 3], {}, "differ in length"),
        ([0, 1], [[1, 2], [3, 4]], {}, "one column"),
        ([0, 1], [1, np.inf], {}, "inf in row 1"),
        ([0, 1], ["<0.01", "2"], {}, "'<0.01' in row 0"),
        ([0, 1], pd.to_datetime(["2020", "2021"]), {}, "Convert it to numbers"),
        ([0, 1], [1, 2], {"direction": "auto"}, "'higher' or 'lower'"),
        ([0, 1], [1, 2], {"weights": [1, -1]}, "-1 in row 1"),
        ([0, 1], [1, 2], {"weights": [0.5, 1]}, "0.5 in row 0"),
        ([0, 1], [1, 2], {"weights": [1, np.nan]}, "nan in row 1"),
        (pd.Series([0, 1]), pd.Series([1, 2], index=[1, 0]), {}, "different indexes"),
        (pd.Series([0, 1]), [1, 2], {"weights": pd.Series([1, 2], [5, 6])}, "different indexes"),
    ],
)
def test_invalid_input_is_rejected(outcome, score, options, message):
    with pytest.raises(DataError, match=message):
        roc(outcome, score, **options)


@pytest.mark.parametrize(
    ("outcome", "score", "options", "message"),
    [
        ([0, 1, 0, 1], [1, 2, np.nan, 4], {}, "different patients"),
        ([0, 1, 1, 1], [1, 2, 3, 4], {}, "different outcomes, first in row 2"),
        ([0, 1, 0, 1], [1, 2, 3, 4], {"event": 0}, "different outcomes"),
        ([0, 1, 0, 1], [1, 2, 3, 4], {"weights": [1, 1, 1, 2]}, "different weights"),
    ],
)
def test_paired_test_requires_same_patients(outcome, score, options, message):
    with pytest.raises(DataError, match=message):
        compare_auc(roc([0, 1, 0, 1], [1, 2, 3, 4]), roc(outcome, score, **options))


def test_a_difference_without_variance_has_no_p_value():
    test = compare_auc(roc([0, 0, 1, 1], [1, 2, 3, 4]), roc([0, 0, 1, 1], [7, 7, 7, 7]))
    assert test.difference == 0.5
    assert np.isnan(test.p)
    assert "degenerate" in repr(test)
