import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.estimation.resampling import draw_bootstrap_weights
from cardioprob.validation.folds import draw_held_out_weights
from cardioprob.validation.refitting import Refitter
from cardioprob.validation.replicates import score_folds


def test_corrected_metrics_match_rms(from_r, hf):
    model = cp.Logit(
        "death ~ age + sex + ejection_fraction + sodium + anaemia + diabetes + smoking"
    )
    table = cp.validate(model, hf, resamples=4000)
    for metric, error in {"auc": 0.002, "slope": 0.012, "brier": 0.001}.items():
        assert table.loc[metric, "corrected"] == pytest.approx(
            from_r["validate"][metric], abs=error
        )
    row, curve = table.loc["auc"], cp.roc(hf.death, model.fit(hf).predict(hf))
    assert row["apparent"] == pytest.approx(curve.auc)
    assert 1 < (row["upper"] - row["lower"]) / np.ptp(curve.interval) < 1.15
    assert not table["failed"].any()
    assert (table.loc[["sensitivity", "specificity"]].eval("apparent - corrected") > 0).all()


@pytest.mark.parametrize(
    "formula",
    ["death ~ age + sex", "death ~ cr(age, df=3) + low(sodium)"],
    ids=["batched", "rebuilt"],
)
def test_resample_predictions_equal_a_fit_to_repeated_rows(formula, hf):
    model = cp.Logit(formula)
    cohort = read_cohort(hf, model.parsed.variables)
    weights = draw_bootstrap_weights(cohort, 100, np.random.default_rng(0))
    logits, failed, _ = Refitter(model, cohort).predict_resamples(weights)
    expected = model.fit(hf.loc[hf.index.repeat(weights[3])]).predict(hf)
    np.testing.assert_allclose(1 / (1 + np.exp(-logits[3])), expected, rtol=1e-7)
    assert not failed.any()


@pytest.mark.parametrize("method", ["bootstrap", "cv"])
@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (cp.Linear("age ~ sex + vessels + site"), "r2"),
        (cp.IPA("age ~ sbp + vessels + sex", ridge="auto"), "r2"),
        (cp.Logit("left_main ~ age + sex + site", firth=True), "log_score"),
        (
            cp.Fuzzy("asymptomatic ~ high(age) + high(vessels) + low(sbp)", weighting="learned"),
            "log_score",
        ),
        (cp.Count("vessels ~ age + sex + site"), "log_score"),
        (cp.TZIDP("vessels ~ age + sex + site"), "log_score"),
        (cp.Ordinal("vessels ~ age + sex + site"), "log_score"),
    ],
    ids=lambda value: getattr(value, "title", "") if not isinstance(value, str) else "",
)
def test_optimism_is_small_and_positive_for_every_model(model, metric, method, cad):
    row = cp.validate(model, cad.iloc[::2], method, 100 if method == "bootstrap" else 20).loc[
        metric
    ]
    assert 0 < row["apparent"] - row["corrected"] < 0.06
    assert row["lower"] < row["corrected"] < row["upper"]


def test_cross_validated_auc_is_a_half_on_noise():
    random, model = np.random.default_rng(0), cp.Logit("y ~ a + b + c")
    noise = [
        pd.DataFrame(random.normal(size=(53, 3)), columns=list("abc")).assign(y=np.arange(53) < 7)
        for _ in range(100)
    ]
    refitters = [Refitter(model, read_cohort(data, model.parsed.variables)) for data in noise]
    validated = [score_folds(refitter, 7, 0, 10)["auc"].mean() for refitter in refitters]
    assert np.mean(validated) == pytest.approx(0.5, abs=0.045)
    assert (
        np.mean(
            [roc_auc_score(noise[0].y, refitter.apparent_predictions) for refitter in refitters]
        )
        > 0.65
    )
    assert cp.validate(model, noise[0], "cv", 7).loc["auc", "apparent"] == pytest.approx(
        roc_auc_score(noise[0].y, model.fit(noise[0]).predict(noise[0]))
    )


def test_clusters_are_resampled_whole_and_folds_are_stratified(hf):
    model, random = cp.Logit("death ~ age"), np.random.default_rng(0)
    data = hf.assign(site=hf.index % 23, w=1 + hf.index % 3)
    clustered = read_cohort(data, model.parsed.variables, cluster="site")
    for weights in (
        draw_bootstrap_weights(clustered, 5, random),
        draw_held_out_weights(model.build_problem(clustered), 5, random),
    ):
        assert (pd.DataFrame(weights.T).groupby(data.site).nunique() == 1).all(axis=None)
    folds = draw_held_out_weights(model.build_problem(data, "w"), 10, random)
    assert (folds.sum(axis=0) == data.w).all()
    assert np.ptp(folds @ data.death) <= 1


def test_the_seed_fixes_the_result_and_weights_count_patients(hf):
    model = cp.Logit("death ~ age + sodium")
    pd.testing.assert_frame_equal(
        cp.validate(model, hf, resamples=300), cp.validate(model, hf, resamples=300)
    )
    weighted, repeated = (
        cp.validate(model, hf.assign(w=3), weights="w"),
        cp.validate(model, hf.loc[hf.index.repeat(3)]),
    )
    pd.testing.assert_frame_equal(weighted.iloc[:3], repeated.iloc[:3], atol=0.003)


def test_repeated_rows_in_a_cluster_do_not_narrow_the_interval(hf):
    model, copies = cp.Logit("death ~ age"), hf.assign(id=hf.index).loc[hf.index.repeat(5)]
    once, clustered = (
        cp.validate(model, hf, resamples=100),
        cp.validate(model, copies, resamples=100, cluster="id"),
    )
    widths = [
        (table["upper"] - table["lower"]).loc[["auc", "brier"]] for table in (once, clustered)
    ]
    np.testing.assert_allclose(*widths, rtol=0.15)
