"""Zero-inflated, double Poisson and TZIDP fits with all their starts, warm."""

import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np

import cardioprob as cp
from benchmarks import cohorts
from benchmarks.harness import CaseFilter, Timing, duration, measure, race
from benchmarks.peers import numpy_tzidp, python
from benchmarks.peers.r import r_timing
from benchmarks.speed.regression import time_fit
from cardioprob.models.counts.runs import Runner

VESSELS = "vessels ~ age + bmi + sex + diabetes + smoking | bmi + age"
_TIMEOUT = 10  # seconds


def _inflated(
    kind: str, label: str, data, formula: str, target: float, *, tmb: bool = True
) -> None:
    own = time_fit(
        partial(cp.Count, family={"zip": "poisson", "zinb": "negbin"}[kind]), formula, data
    )
    peers = {
        "statsmodels": partial(python.statsmodels_formula, kind, formula, data),
        "pscl": r_timing(kind, formula, data),
    }
    race(
        label,
        own,
        peers | ({"glmmTMB": r_timing(f"tmb_{kind}", formula, data)} if tmb else {}),
        target,
    )


def prepare_scipy(model, data) -> tuple[Callable, list[np.ndarray]]:
    """SciPy's loss on our standardised arrays, and the starts that we run with all terms free."""
    problem, starts, run_coarse = model.build_problem(data), [], Runner.run_coarse

    def record_starts(search, points, restriction, **options):
        starts.extend(points if restriction == ("all", True) else [])
        return run_coarse(search, points, restriction, **options)

    with mock.patch.object(Runner, "run_coarse", record_starts):
        model.solve(problem)
    (x, _, y, _), (count, zero) = problem.read_rows(), map(list, problem.spec.parts)
    free = [*count, *(len(x) + column for column in zero), 2 * len(x)]
    loss = numpy_tzidp.build_loss(x[count], x[zero], y.astype(int), mixture=model.mixture)
    return loss, [
        start[free]
        for start in starts
        if not model.mixture or problem.spec.indices.is_mixture_enabled(start)
    ]


def time_scipy(loss: Callable, starts: list[np.ndarray], loglik: float) -> dict[str, Timing]:
    """SciPy from each start. It agrees if any run reaches `loglik`, since we set steps aside.

    It begins no start after the timeout, and the ratio is then a lower bound.
    """
    found = []

    def run_starts() -> float:
        began = time.perf_counter()
        found[:] = [
            numpy_tzidp.maximise_from_start(loss, start)
            for start in starts
            if time.perf_counter() - began < _TIMEOUT
        ]
        return found[np.nanargmin(np.abs(np.subtract(found, loglik)))]

    timing = measure(run_starts)
    return {f"SciPy with a gradient, from {len(found)} of {len(starts)} starts": timing}


def _vessels(rows: int):
    data, random = cp.datasets.simulated_vessels(rows), np.random.default_rng(0)
    log_mu = 0.6 + 0.03 * (data.age - 65) + 0.5 * (data.sex == "male") + 0.3 * data.diabetes
    pi = 1 / (1 + np.exp(1.8 + 0.1 * (data.bmi - 27)))
    table = np.exp(
        cp.distributions.TZIDP(np.exp(log_mu.to_numpy()), 0.6, pi.to_numpy()).log_prob(
            np.arange(4)[:, None]
        )
    )
    return data.assign(vessels=np.sum(random.random(rows) > np.cumsum(table, axis=0)[:3], axis=0))


def compare_tzidp(label: str, rows: int, truncate: str) -> None:
    data, make = _vessels(rows), partial(cp.TZIDP, truncate=truncate)
    own, (loss, starts) = time_fit(make, VESSELS, data), prepare_scipy(make(VESSELS), data)
    if rows > 10**4 and truncate == "mixture":  # one run of SciPy would take minutes
        seconds = measure(lambda: loss(starts[0])[0]).seconds
        print(
            f"| {label} | {duration(own.seconds)} | | one gradient in NumPy {duration(seconds)} |"
        )
    else:
        race(label, own, time_scipy(loss, starts, own.answer), 20)


def run(cases: CaseFilter) -> None:
    for rows, target in ((300, 2), (5000, 5), (100_000, 10)):
        data, terms = cohorts.regression(rows, 7, seed=5)
        for kind in ("zip", "zinb"):
            if cases.matches(label := f"{kind.upper()}, {rows:,} rows"):
                formula = f"{kind} ~ {terms} | x0 + x3"
                _inflated(kind, label, data, formula, target, tmb=rows < 10**5)
        if rows < 10**5 and cases.matches(label := f"double Poisson, {rows:,} rows"):
            formula = f"negbin ~ {terms}"
            own = time_fit(partial(cp.Count, family="double_poisson"), formula, data)
            race(label, own, {"gamlss": r_timing("double_poisson", formula, data)}, 20, 0.05)
    if cases.matches(label := "ZIP, 626 real patients, hardly inflated"):
        data = cp.datasets.angiography()[["vessels", "age", "sex", "asymptomatic"]]
        _inflated("zip", label, data, "vessels ~ age + sex + asymptomatic | age", 2)
    for rows in (633, 100_000):
        for truncate in ("count", "mixture"):
            if cases.matches(label := f"TZIDP, {truncate}, {rows:,} rows"):
                compare_tzidp(label, rows, truncate)
