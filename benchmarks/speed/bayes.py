"""The smallest bulk ESS per second, warm-up included, under the same priors and in float64.

Each sampler runs in a new process with no disk cache. Its first call includes compilation, and its
warm calls do not. CARDIOPROB_PEER_PYTHON names the Python of an environment with bambi and nutpie.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np

import cardioprob as cp
import cardioprob.bayes.sampling  # a first call is timed without the imports
from benchmarks import cohorts
from benchmarks.harness import (
    PEER_PYTHON,
    CaseFilter,
    duration,
    new_process,
    race,
    run_json_process,
)
from benchmarks.peers import stock_numpyro
from cardioprob.inference.diagnostics import compute_convergence

_SIDE = str(Path(__file__).parents[1] / "peers" / "pymc_side.py")
_COLD = (
    "import cardioprob as cp; print(cp.Logit('death ~ age + ejection_fraction + "
    "sodium').sample(cp.datasets.heart_failure()).summary().loc['age', 'estimate'])"
)
_NO_DISK_CACHE = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
CASES = {
    "logit, 300 rows": ("logit", 300),
    "linear, 300 rows": ("linear", 300),
    "logit, 5,000 rows": ("logit", 5000),
    "linear, 5,000 rows": ("linear", 5000),
    "TZIDP, 626 rows": ("tzidp", 626),
}
DENSE_MASS = {"NumPyro": False, "NumPyro, dense mass": True}


def load_case(label: str) -> tuple:
    """The model and its data."""
    kind, rows = CASES[label]
    if kind == "tzidp":
        return cp.TZIDP("vessels ~ age + sex + asymptomatic | age + sex"), cp.datasets.angiography()
    data, terms = cohorts.regression(rows, 6)
    return {"logit": cp.Logit, "linear": cp.Linear}[kind](f"{kind} ~ {terms}"), data


def describe_prior(model, problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The free indices of theta, and the means and SDs of their independent normal priors."""
    prior = model.build_prior(problem)
    free = np.flatnonzero(prior.basis.any(axis=1))
    sd = np.diag(prior.basis[free])
    np.testing.assert_allclose(prior.basis[free], np.diag(sd), atol=1e-12)
    return free, prior.origin[free], sd


def prepare_ours(label: str) -> tuple[Callable, Callable]:
    """A function that builds the sampler, and one from its result to draws of the parameters."""
    model, data = load_case(label)
    return (
        lambda: lambda seed: model.sample(data, seed=seed),
        lambda posterior: posterior.draws.to_numpy().reshape(4, 1000, -1),
    )


def prepare_numpyro(label: str, dense_mass: bool) -> tuple[Callable, Callable]:
    """The same for NumPyro, which is given the standardised arrays."""
    jax.config.update("jax_enable_x64", True)
    (model, data), kind = load_case(label), CASES[label][0]
    problem = model.build_problem(data)
    (x, _, y, _), (free, mean, sd) = problem.read_rows(), describe_prior(model, problem)
    designs = [x[list(part)] for part in problem.spec.parts]

    def convert_draws(draws: np.ndarray) -> np.ndarray:
        theta = np.zeros((*draws.shape[:2], problem.spec.size))
        theta[..., free] = draws
        if kind == "tzidp":
            theta[..., -1] = np.sqrt(0.05 + np.exp(theta[..., -1]))
        return model.build_transform(problem.spec).constrain(theta)

    observe = getattr(stock_numpyro, f"observe_{kind}")
    arguments = (observe, mean, sd, designs, y)
    return partial(stock_numpyro.build_sampler, *arguments, dense_mass=dense_mass), convert_draws


def measure_sampler(label: str, sampler: str) -> dict:
    """The first call's seconds and rate, the median rate of up to 3 warm calls, and the answer."""
    build, convert_draws = (
        prepare_ours(label) if sampler == "ours" else prepare_numpyro(label, DENSE_MASS[sampler])
    )
    jax.devices()
    seconds, rates, sample = [], [], None
    while len(seconds) < 4 and sum(seconds[1:]) < 3:
        start = time.perf_counter()
        sample = sample or build()
        result = sample(len(seconds))
        seconds.append(time.perf_counter() - start)
        draws = convert_draws(result)
        rates.append(compute_convergence(draws)["ess"].min() / seconds[-1])
    return {
        "first_seconds": seconds[0],
        "first call": rates[0],
        "warm": np.median(rates[1:]),
        "median": np.median(draws, axis=(0, 1)).tolist(),
        "sd": draws.std(axis=(0, 1)).tolist(),
    }


def measure_nutpie(label: str) -> float:
    """Its warm rate."""
    model, data = load_case(label)
    problem = model.build_problem(data)
    (x, _, y, _), (_, mean, sd) = problem.read_rows(), describe_prior(model, problem)
    with tempfile.TemporaryDirectory() as directory:
        np.savez(f"{directory}/arrays.npz", x=x, y=y, origin=mean, sd=sd)
        arguments = [_SIDE, "nutpie", f"{directory}/arrays.npz"]
        return new_process(arguments, python=PEER_PYTHON, repeats=1).answer


def compare_samplers(label: str) -> None:
    """Print our rates against each peer whose posterior medians agree with ours."""
    own, *peers = (
        run_json_process(["-m", __name__, label, sampler], **_NO_DISK_CACHE)
        for sampler in ("ours", *DENSE_MASS)
    )
    for state in ("warm", "first call"):
        cells = [f"{label}, {state}"]
        for name, found in zip(("ours", *DENSE_MASS), (own, *peers), strict=True):
            gap = np.abs(np.subtract(found["median"], own["median"]) / own["sd"]).max()
            cell = f"{name} {found[state]:,.0f}"
            if state == "first call":
                cell += f" in {duration(found['first_seconds'])}"
            if found is not own:
                cell += f": {own[state] / found[state]:.1f}x" if gap < 0.3 else ": disagrees"
            cells.append(cell)
        if state == "warm" and PEER_PYTHON and CASES[label][0] != "tzidp":
            rate = measure_nutpie(label)
            cells.append(f"nutpie {rate:,.0f}: {own[state] / rate:.1f}x")
        print(f"| {' | '.join(cells)} |", flush=True)


def run(cases: CaseFilter) -> None:
    for label in filter(cases.matches, CASES):
        compare_samplers(label)
    if not cases.matches(label := "a new process, to a logit's posterior"):
        return
    table = str(Path(cp.__file__).parent / "data" / "cohorts" / "heart_failure.csv")
    # Bambi's first run fills its compiler's disk cache, and is left out.
    bambi = PEER_PYTHON and min(
        new_process([_SIDE, "bambi", table], python=PEER_PYTHON, repeats=1) for _ in range(2)
    )
    race(label, new_process(["-c", _COLD], repeats=2, **_NO_DISK_CACHE), {"bambi": bambi}, 2, 0.003)


if __name__ == "__main__":
    print(json.dumps(measure_sampler(*sys.argv[1:])))
