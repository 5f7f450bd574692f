"""Prediction, effects, scores and ROC on a million rows, warm."""

from itertools import combinations

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import cardioprob as cp
from benchmarks import cohorts
from benchmarks.harness import duration, ours, race
from benchmarks.peers.r import r_timing
from cardioprob.data import syntax_paper
from cardioprob.sklearn import Classifier

ROWS = 1_000_000


def plain_syntax(data) -> float:
    scaled = [factor.scaled(data[name].to_numpy()) for name, factor in syntax_paper.FACTORS.items()]
    columns = np.array([np.ones(len(data)), *scaled, *(a * b for a, b in combinations(scaled, 2))])
    return np.mean(23 + 18 * (np.array(list(syntax_paper.COEFFICIENTS.values())) @ columns))


def run() -> None:
    data, terms = cohorts.regression(ROWS, 10)
    formula, names, train = f"logit ~ {terms}", terms.split(" + "), data.iloc[:50_000]
    fit, peer = cp.Logit(formula).fit(train), smf.logit(formula, train).fit(disp=0)
    learner = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(
        train[names], train["logit"]
    )
    peers = {
        "statsmodels": lambda: peer.predict(data).mean(),
        "scikit-learn": lambda: learner.predict_proba(data[names])[:, 1].mean(),
    }
    race("predict, 10⁶ × 10", ours(lambda: fit.predict(data).mean()), peers, 2, 1e-7)
    wrapper = Classifier(fit.model).fit(train[names], train["logit"])
    race(
        "wrapper's predict_proba",
        ours(lambda: wrapper.predict_proba(data[names])[:, 1].mean()),
        {"scikit-learn": peers["scikit-learn"]},
        None,
        1e-7,
    )
    limits = {"statsmodels": lambda: peer.get_prediction(data).conf_int()[:, 0].mean()}
    race(
        "predict with intervals",
        ours(lambda: fit.predict(data, 0.95)["lower"].mean()),
        limits,
        2,
        1e-7,
    )

    whole, other = cp.Logit(formula).fit(data), smf.logit(formula, data).fit(disp=0)
    margins = {"statsmodels": lambda: other.get_margeff(dummy=True).margeff_se[0]}
    race("marginal effects", ours(lambda: whole.effects(data)["se"].iloc[0]), margins, 2, 1e-7)

    fuzzy = cp.Fuzzy("logit ~ high(x0) + low(x1) + high(x2)").fit(train)
    print(
        f"| fuzzy scores | {duration(ours(lambda: fuzzy.score(data).mean()).seconds)} | no peer | |"
    )

    scores = pd.DataFrame({"y": data["logit"], "score": fit.predict(data)})
    own = ours(lambda: cp.roc(scores.y, scores.score).interval[0])
    race("AUC with its interval", own, {"pROC": r_timing("roc", "y ~ score", scores)}, 3, 1e-7)
    own = ours(lambda: cp.roc(scores.y, scores.score).auc)
    race(
        "the same, against an AUC alone",
        own,
        {"scikit-learn": lambda: roc_auc_score(scores.y, scores.score)},
        2,
        1e-7,
    )

    patients = cp.datasets.simulated_syntax(ROWS)
    own = ours(lambda: cp.syntax_score(patients, extrapolate=True)["score"].mean())
    race("SYNTAX scores", own, {"plain NumPy": lambda: plain_syntax(patients)}, 1, 1e-7)
