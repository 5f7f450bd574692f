"""Agreement with pROC and rms, as frozen by tests/reference/metrics.R."""

import json
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

from cardioprob.metrics.intervals import compute_metric_table
from cardioprob.metrics.roc import compare_auc, roc

EXPECTED = json.loads((Path(__file__).parents[1] / "reference" / "metrics.json").read_text())
HEART_FAILURE = pd.read_csv(str(files("cardioprob.data") / "cohorts" / "heart_failure.csv"))


def summarise_curve(curve):
    best = curve.youden()
    accuracy = {name: getattr(best, name) for name in ("sensitivity", "specificity", "ppv", "npv")}
    lower, upper = curve.interval
    return {"auc": curve.auc, "se": curve.se, "lower": lower, "upper": upper, **accuracy}


def summarise_comparison(first, second):
    test = compare_auc(first, second)
    return {"z": test.z, "p": test.p, "lower": test.interval[0], "upper": test.interval[1]}


def test_asah_matches_proc(shared_data):
    asah = pd.read_csv(shared_data / "asah.csv")
    curves = {x: roc(asah["outcome"], asah[x], event="Poor") for x in ("s100b", "ndka", "wfns")}
    for name, curve in curves.items():
        assert summarise_curve(curve) == pytest.approx(EXPECTED[name], rel=1e-10)
    for name in ("ndka", "wfns"):
        assert summarise_comparison(curves["s100b"], curves[name]) == pytest.approx(
            EXPECTED[f"s100b_vs_{name}"]
        )
    assert curves["s100b"].youden().rule == "s100b ≥ 0.22"


def test_both_directions_match_proc():
    ef = roc(HEART_FAILURE["death"], HEART_FAILURE["ejection_fraction"], "lower")
    age = roc(HEART_FAILURE["death"], HEART_FAILURE["age"])
    assert summarise_curve(ef) == pytest.approx(EXPECTED["ejection_fraction"], rel=1e-10)
    assert summarise_curve(age) == pytest.approx(EXPECTED["age"], rel=1e-10)
    assert summarise_comparison(ef, age) == pytest.approx(EXPECTED["ejection_fraction_vs_age"])


def test_binary_metrics_match_val_prob():
    logit = -1 + 0.04 * HEART_FAILURE["age"] - 0.07 * HEART_FAILURE["ejection_fraction"]
    actual = compute_metric_table("binary", HEART_FAILURE["death"], logit)["estimate"]
    assert actual["brier"] == pytest.approx(EXPECTED["val_prob"]["Brier"])
    assert actual["slope"] == pytest.approx(EXPECTED["val_prob"]["Slope"])
    # Turning logits into risks makes and breaks a few ties by rounding.
    assert actual["auc"] == pytest.approx(EXPECTED["val_prob"]["C (ROC)"], abs=2e-4)
