import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from cardioprob.metrics.ranks import compute_auc


def compute_mann_whitney_auc(outcome, score, weights):
    outcome, score = np.repeat(outcome, weights), np.repeat(score, weights)
    cases, controls = score[outcome == 1], score[outcome == 0]
    return mannwhitneyu(cases, controls).statistic / (len(cases) * len(controls))


@pytest.mark.parametrize("decimals", [0, 12])
@pytest.mark.parametrize(
    ("scores", "weightings"),
    [((), ()), ((3,), ()), ((), (3,)), ((3,), (2, 3)), ((3,), (2, 1)), ((3, 1), (2,)), ((1,), ())],
)
def test_batches_equal_mann_whitney_on_repeated_rows(scores, weightings, decimals):
    rng = np.random.default_rng(0)
    outcome = rng.integers(0, 2, 40)
    score = rng.normal(size=(*scores, 40)).round(decimals)
    weights = rng.integers(0, 4, (*weightings, 40))
    expected = np.vectorize(compute_mann_whitney_auc, signature="(n),(n),(n)->()")(
        outcome, score, weights
    )
    np.testing.assert_allclose(compute_auc(outcome, score, weights), expected, strict=True)


def test_permuted_outcomes_share_one_score():
    assert compute_auc([[0, 0, 1, 1], [1, 1, 0, 0]], [1, 2, 2, 3]).tolist() == [0.875, 0.125]


def test_zero_weight_rows_are_ignored():
    score = [1, 2, np.nan, np.inf]
    areas = compute_auc(
        [0, 1, 0, 0], score, [[1, 1, 0, 0], [1, 1, 1, 0], [1, 0, 0, 0], [1, 1, 0, 1]]
    )
    np.testing.assert_array_equal(areas, [1, np.nan, np.nan, 0.5])
