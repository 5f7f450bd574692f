"""A GPU against the same machine's CPU: the results must agree, and then the times are compared."""

import time
from functools import cache, partial

import jax
import numpy as np

import cardioprob as cp
from benchmarks import cohorts
from benchmarks.harness import CaseFilter, duration

_LAST_START = 150  # seconds after which no case begins, so that the suite ends within 4 minutes
_COLUMNS = ["apparent", "corrected", "lower", "upper", "failed"]


def prepare_fit(model, data):
    return lambda: model.fit(data).loglik


def prepare_resident_fit(model, data):
    problem = model.build_problem(data)
    return lambda: model.solve(problem).loglik


def prepare_validation(method, model, data):
    """A seed must give the same resamples on each device, and so the same table."""
    return lambda: cp.validate(model, data, method, 1000, seed=1)[_COLUMNS].to_numpy(float)


def prepare_sampling(model, data):
    errors = model.fit(data).se
    return lambda: (model.sample(data, draws=250).params / errors).to_numpy()


# What is timed, and how far the answers may differ.
WORK = {
    "fit": (prepare_fit, 1e-4),
    "fit, data resident": (prepare_resident_fit, 1e-4),
    "1,000 resamples": (partial(prepare_validation, "bootstrap"), 1e-6),
    "cross-validation": (partial(prepare_validation, "cv"), 1e-6),
    "NUTS": (prepare_sampling, 0.25),  # standard errors: 5 Monte Carlo errors of the difference
}
# The checks of agreement come first, and the slowest cases last.
CASES = [
    *((name, 10**3) for name in ("fit", "1,000 resamples", "cross-validation", "NUTS")),
    ("fit", 10**5),
    ("fit", 10**6),
    ("fit, data resident", 10**6),
    ("1,000 resamples", 10**4),
    ("NUTS", 10**5),
    ("fit", 10**7),
    ("fit, data resident", 10**7),
]


def time_on_device(device, prepare) -> tuple[float, np.ndarray]:
    """The median seconds of a second's warm calls, or of one, and the answer."""
    with jax.default_device(device):
        work, seconds = prepare(), []
        answer = work()
        while sum(seconds) < 1:
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), np.asarray(answer)


def compare_devices(cpu, gpu, cases: CaseFilter) -> None:
    """Print each case's times, and fail at the end if any answers differ."""
    start, disagreeing = time.perf_counter(), []
    simulate = cache(partial(cohorts.regression, columns=20))
    for name, rows in CASES:
        if not cases.matches(label := f"{name}, {rows:,} rows"):
            continue
        if time.perf_counter() - start > _LAST_START:
            print(f"| {label} | skipped after {_LAST_START} s |", flush=True)
            continue
        (prepare, tolerance), (data, terms) = WORK[name], simulate(rows)
        (cpu_seconds, expected), (gpu_seconds, actual) = (
            time_on_device(device, partial(prepare, cp.Logit(f"logit ~ {terms}"), data))
            for device in (cpu, gpu)
        )
        if not np.allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True):
            disagreeing.append(label)
        print(
            f"| {label} | CPU {duration(cpu_seconds)} | GPU {duration(gpu_seconds)} | "
            f"{cpu_seconds / gpu_seconds:.1f}x | largest difference "
            f"{np.nanmax(np.abs(actual - expected)):.1e} (tolerance {tolerance:g}) |",
            flush=True,
        )
    if disagreeing:
        raise SystemExit(f"The devices disagree on: {'; '.join(disagreeing)}.")


def run(cases: CaseFilter) -> None:
    if jax.default_backend() == "cpu":
        print("There is no GPU here.")
        return
    print(jax.devices()[0].device_kind)
    compare_devices(jax.devices("cpu")[0], jax.devices()[0], cases)
