"""Maximum likelihood, Firth's method and Bayes, at the papers' sample sizes and at 5,000.

Bias, RMSE and coverage are of one slope: a logit's coefficient, an IPA's product, or TZIDP's
marginal effect. The score is the mean log predictive density of 2,000 new patients.
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

import cardioprob as cp
from benchmarks.studies import coverage
from benchmarks.studies.parallel import replicate
from cardioprob.data import syntax_paper
from cardioprob.results.scoring import compute_log_densities, compute_log_mean

SETTINGS = [
    ("logit", 53),
    ("logit", 308),
    ("logit", 5000),
    ("IPA", 405),
    ("IPA", 5000),
    ("TZIDP", 633),
    ("TZIDP", 5000),
]


def logit(n, random):
    data = pd.DataFrame(random.normal(size=(n, 3)), columns=list("abc"))
    data["y"] = random.logistic(size=n) < -2.3 + 0.8 * data.a - 0.5 * data.b
    return cp.Logit("y ~ a + b + c"), data, "a", 0.8


def ipa(n, random):
    model = cp.IPA("syntax ~ " + " + ".join(syntax_paper.FACTORS), ranges=syntax_paper.RANGES)
    data = cp.datasets.simulated_syntax(n, seed=int(random.integers(2**31)), noise=4.0)
    return model, data, "age:map", syntax_paper.COEFFICIENTS["age:map"]


def tzidp(n, random):
    data, true = coverage.cohort(coverage.TRUTHS["interior"], n, random)
    return coverage.MODEL, data, "male", true[1]


def one(task: tuple) -> list[dict]:
    (kind, n), seed, index = task
    random, make = (
        np.random.default_rng([seed, index]),
        {"logit": logit, "IPA": ipa, "TZIDP": tzidp}[kind],
    )
    (model, data, name, true), test = make(n, random), make(2000, random)[1]
    ways = {
        "MLE": model.fit,
        "Bayes": lambda rows: model.sample(rows, draws=250, chains=2, seed=index),
    }
    rows = []
    for way, estimate in (
        ways | ({"Firth": replace(model, firth=True).fit} if kind == "logit" else {})
    ).items():
        try:
            start, result = time.perf_counter(), estimate(data)
        except cp.DataError:  # no events
            continue
        seconds = time.perf_counter() - start
        row = (result.effects() if kind == "TZIDP" else result.summary()).loc[name]
        score = compute_log_mean(
            compute_log_densities(
                result.spec, result.point.thin(100).thetas, *result.read_observed(test)
            )
        ).mean()
        found = {
            "error": row["estimate"] - true,
            "covered": row["lower"] <= true <= row["upper"],
            "score": score,
            "seconds": seconds,
        }
        rows.append({"model": kind, "n": n, "method": way} | found)
    return rows


def run(size: int = 100, seed: int = 0) -> None:
    """Cohorts of 5,000 get a quarter of the replications."""
    tasks = [
        (setting, seed, index)
        for setting in SETTINGS
        for index in range(size // (4 if setting[1] > 1000 else 1))
    ]
    table = pd.DataFrame([row for rows in replicate(one, tasks) for row in rows])
    for (kind, n, way), rows in table.groupby(["model", "n", "method"], sort=False):
        finite = rows[np.isfinite(rows["error"])]
        accuracy = (
            f"{finite['error'].mean():.3f} | {np.sqrt((finite['error'] ** 2).mean()):.3f} | "
            f"{rows['covered'].mean():.0%}"
        )
        print(
            f"| {kind} | {n:,} | {way} | {accuracy} | {finite['score'].mean():.3f} | "
            f"{rows['seconds'].median() * 1e3:.0f} ms | {len(rows) - len(finite)} infinite |"
        )
