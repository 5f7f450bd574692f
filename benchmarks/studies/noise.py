"""The risk study on pure noise, with 7 events in 53 patients."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import cardioprob as cp
from benchmarks.studies.parallel import replicate
from cardioprob.data.cohort import read_cohort
from cardioprob.studies.risk_scores import (
    WEIGHTINGS,
    build_risk_models,
    compute_patient_scores,
    fit_risk_models,
    tabulate_discrimination,
    tabulate_groups,
)

MODELS = build_risk_models("y ~ low(ef) + high(vpc) + low(brs)")
NAMES = ["Logit", *WEIGHTINGS]


def analyse_replicate(seed: int, index: int) -> pd.DataFrame:
    data = cp.datasets.simulated_infarction(53, seed=10_000 * seed + index).assign(
        y=np.arange(53) < 7
    )
    cohort = read_cohort(data, MODELS.logit.parsed.variables)
    fits = fit_risk_models(MODELS, cohort)
    scores, _ = compute_patient_scores(fits, cohort)
    curves = {name: cp.roc(data.y, scores[name]) for name in NAMES}
    table = tabulate_discrimination(MODELS, curves, cohort, 14, index)
    table["rejects"] = tabulate_groups(fits, scores, cohort, index)["p"] <= 0.05
    table["the paper's test rejects"] = [
        mannwhitneyu(scores[name][:7], scores[name][7:]).pvalue <= 0.05 for name in NAMES
    ]
    return table[["rejects", "the paper's test rejects", "auc", "corrected_auc", "cv_auc"]]


def run(size: int = 500, seed: int = 0) -> None:
    tables = pd.concat(replicate(partial(analyse_replicate, seed), list(range(size))))
    print(tables.groupby(level=0, sort=False).mean().round(3).to_string())
