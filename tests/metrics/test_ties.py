import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import cardioprob as cp
from cardioprob.metrics.decision import decision_curve
from cardioprob.metrics.ranks import compute_auc
from cardioprob.metrics.ties import merge_ties


@pytest.mark.parametrize(
    "score",
    [
        [1e-15, 1e-14, 1e-300, 0, 0.3, 0.5],
        [1 - 1e-15, 1 - 1e-14, 1 - 1e-13, 0.2],
        expit(np.linspace(20, 35, 30)),
        [1e15, 1e15 + 1, 1e15 + 2, 3],
        [0.1, 0.1000001, 1, 2, 3, 1e300],
        1e12 + np.arange(500) / 100,
        np.arange(5) * 2.0**-70,
        [-np.inf, -1e308, 1e308, np.inf],
    ],
)
def test_scores_that_differ_are_not_merged(score):
    np.testing.assert_array_equal(merge_ties(np.array(score)), score)


@pytest.mark.parametrize(
    "pair",
    [(0.1 + 0.2, 0.3), (105.3 - 105.1, 0.2), (0.1 + 0.2 - 0.3, 0), (np.nextafter(1, 0), 1)],
)
def test_scores_that_differ_by_rounding_tie(pair):
    for score in (np.array([*pair, 0.6, 0.7]), -np.array([*pair, 0.6, 0.7])):
        assert len(set(merge_ties(score))) == 3
        assert compute_auc([0, 1, 0, 0], score, [1, 1, 0, 0]) == 0.5


def test_rank_metrics_equal_those_of_exact_scores():
    rng = np.random.default_rng(0)
    tenths = rng.integers(-5, 6, (3, 300))
    exact, score = tenths.sum(axis=0), (tenths / 10).sum(axis=0)
    outcome = 1 * (rng.logistic(size=300) < score)
    assert len(set(score)) > len(set(exact))
    curve, reference = cp.roc(outcome, score), cp.roc(outcome, exact)
    assert [curve.auc, compute_auc(outcome, score)] == pytest.approx(
        [roc_auc_score(outcome, exact)] * 2
    )
    pd.testing.assert_frame_equal(curve.curve.iloc[:, 1:], reference.curve.iloc[:, 1:])
    assert cp.compare_auc(curve, reference).p == 1
    assert ((score >= curve.youden().threshold) == (exact >= reference.youden().threshold)).all()


def test_equal_fuzzy_scores_share_a_cutoff(hf):
    formula = "death ~ low(ejection_fraction, 35, 50) + high(age, 55, 70) + low(sodium, 132, 138)"
    fit = cp.Fuzzy(formula, weighting="equal").fit(hf)
    score = fit.score(hf)
    assert score.nunique() == score.round(9).nunique()
    for values in (score, fit.memberships(hf).sum(axis=1).rename("score")):
        cutoff = cp.roc(hf.death, values).youden()
        assert (cutoff.threshold, cutoff.sensitivity) == pytest.approx((17 / 15, 81 / 96))
        assert cutoff.rule == "score ≥ 1.133"


def test_equal_rows_have_auc_one_half(hf):
    fit = cp.Logit("death ~ age + ejection_fraction + sodium").fit(hf)
    copies = hf.iloc[[0] * 6].assign(death=[0, 0, 0, 0, 1, 1])
    assert fit.evaluate(copies).loc["auc", "estimate"] == 0.5


def test_risk_at_threshold_is_treated_despite_rounding():
    assert decision_curve([1], [0.3 - 0.1], thresholds=[0.2])["model"].item() == 1
