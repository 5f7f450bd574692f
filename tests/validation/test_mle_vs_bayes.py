import numpy as np
import pytest
from scipy import stats

import cardioprob as cp
from cardioprob.validation import mle_vs_bayes


def test_mle_and_bayes_agree_on_a_large_cohort(hf):
    comparison = cp.mle_vs_bayes(cp.Logit("death ~ age + sodium"), hf)
    for table in (comparison.estimates, comparison.effects):
        assert (
            (table["mle_estimate"] - table["bayes_estimate"]).abs() < 0.15 * table["mle_se"]
        ).all()
    scores = comparison.performance["log_score"]
    assert comparison.fit.loglik / 299 - 0.03 < scores["mle"] < comparison.fit.loglik / 299
    assert scores["difference"] == pytest.approx(scores["bayes"] - scores["mle"])
    assert len(comparison.plot().axes) == 3
    assert "Held-out log score" in str(comparison)


def test_timings_exclude_compilation(hf, compilations, monkeypatch):
    counts = []
    monkeypatch.setattr(
        mle_vs_bayes, "_measure_seconds", lambda call: counts.append(compilations(call)) or 1.0
    )
    cp.mle_vs_bayes(cp.Logit("death ~ age"), hf, draws=50, folds=2)
    assert counts == [0, 0]


def test_failed_folds_and_zero_probabilities_are_reported(hf):
    rare = hf.assign(exposed=(hf.index == 0) * 1)
    comparison = cp.mle_vs_bayes(cp.Logit("death ~ age + exposed"), rare, draws=50)
    assert (comparison.performance["failed_folds"] == 1).all()
    assert any("1 of 5 folds failed" in note and "exposed" in note for note in comparison.notes)
    # Held out, the one exposed survivor gets probability 0 from the other exposed patients.
    exposed = [*hf.index[hf.death == 1][:10], hf.index[hf.death == 0][0]]
    separated = hf.assign(exposed=hf.index.isin(exposed) * 1)
    comparison = cp.mle_vs_bayes(cp.Logit("death ~ exposed"), separated, draws=50)
    assert comparison.performance["log_score"].map(np.isfinite).tolist() == [False, True, False]
    assert "probability 0" in str(comparison)


def test_score_table_matches_repeated_rows():
    mle, bayes, weights = scores = np.array([[-1, -2, -4], [-2, -1, -1], [1, 2, 3]], float)
    table, _ = mle_vs_bayes._summarise_scores(scores)
    for name, values in {"mle": mle, "difference": bayes - mle}.items():
        repeated = np.repeat(values, weights.astype(int))
        assert table.loc[name].tolist() == pytest.approx(
            [repeated.mean(), stats.sem(repeated, ddof=0), 6]
        )
