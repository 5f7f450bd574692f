"""Linear, logit, Poisson, negative binomial and IPA fits, warm, from a table to standard errors."""

from functools import partial

import cardioprob as cp
from benchmarks import cohorts
from benchmarks.harness import CaseFilter, Timing, ours, race
from benchmarks.peers import python
from benchmarks.peers.r import r_timing
from cardioprob.data.syntax_paper import FACTORS
from cardioprob.sklearn import Classifier

MODELS = {
    "logit": cp.Logit,
    "poisson": cp.Count,
    "negbin": partial(cp.Count, family="negbin"),
    "linear": cp.Linear,
}
SHAPES = {
    "300 × 7": {"rows": 300, "columns": 7},
    "40,000 × 20": {"rows": 40_000, "columns": 20},
    "20,000 × 200": {"rows": 20_000, "columns": 200},
    "10⁶ × 20": {"rows": 1_000_000, "columns": 20},
}
OTHERS = [
    ("logit", "50 × 3", {"rows": 50, "columns": 3}),
    ("logit", "3,000 × 12", {"rows": 3000, "columns": 12}),
    ("logit", "50,000, 150 categories", {"rows": 50_000, "columns": 5, "levels": 150}),
    ("logit", "200,000 × 10, 0.2% events", {"rows": 200_000, "columns": 10, "base": -6.4}),
    ("poisson", "40,000 × 10, counts near 5,000", {"rows": 40_000, "columns": 10, "base": 7.0}),
    ("negbin", "40,000 × 10, counts near 5,000", {"rows": 40_000, "columns": 10, "base": 7.0}),
]


def time_fit(make, formula, data) -> Timing:
    def work():
        fit = make(formula).fit(data)
        return fit.loglik + 0 * fit.se.iloc[0]

    return ours(work)


def compare_fit(kind: str, label: str, shape: dict) -> None:
    """Our fit from a table, against peers that start there too and peers given a ready design."""
    data, terms = cohorts.regression(**shape)
    formula, (glum_formula, glum_arrays) = f"{kind} ~ {terms}", python.time_glum(kind, shape)
    own = time_fit(MODELS[kind], formula, data)
    peers = python.from_formula(kind, terms, data) | {"R": r_timing(kind, formula, data)}
    race(f"{label}, peers from a formula", own, peers | glum_formula, 2)
    race(
        f"{label}, peers given arrays", own, python.from_arrays(kind, terms, data) | glum_arrays, 2
    )


def compare_wrapper(label: str, shape: dict) -> None:
    data, terms = cohorts.regression(**shape)
    wrapper, x = Classifier(cp.Logit(f"logit ~ {terms}")), data[terms.split(" + ")]
    own = ours(lambda: wrapper.fit(x, data["logit"]).result_.loglik)
    arrays = x.assign(one=1.0).to_numpy(), data["logit"].to_numpy()
    peer = partial(python.sklearn_arrays, "logit", "newton-cholesky", *arrays)
    race(label, own, {"LogisticRegression on arrays": peer})


def compare_ipa(label: str, rows: int) -> None:
    data, factors = cp.datasets.simulated_syntax(rows), " + ".join(FACTORS)
    peer = partial(python.statsmodels_formula, "linear", f"syntax ~ ({factors})**2", data)
    race(label, time_fit(cp.IPA, f"syntax ~ {factors}", data), {"statsmodels": peer}, 3)


def run(cases: CaseFilter) -> None:
    grid = [(kind, size, shape) for size, shape in SHAPES.items() for kind in MODELS]
    for kind, size, shape in grid + OTHERS:
        if cases.matches(label := f"{kind}, {size}"):
            compare_fit(kind, label, shape)
    for size, shape in SHAPES.items():
        if cases.matches(label := f"scikit-learn wrapper, {size}"):
            compare_wrapper(label, shape)
    for rows in (405, 1_000_000):
        if cases.matches(label := f"IPA, {rows:,} × 29"):
            compare_ipa(label, rows)
