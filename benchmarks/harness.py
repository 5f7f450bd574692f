"""Time us and the peers in turn, check that the answers agree, and print ratios."""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

PEER_PYTHON = os.environ.get("CARDIOPROB_PEER_PYTHON") or None
"""The Python of an environment with glum, bambi and nutpie."""


class Timing(NamedTuple):
    """Median seconds, and the number that shows the answer: usually a log-likelihood."""

    seconds: float
    answer: float


class CaseFilter(NamedTuple):
    """Selects the cases whose label matches a regular expression."""

    pattern: str = ""

    def matches(self, label: str) -> bool:
        return re.search(self.pattern, label) is not None


def machine() -> str:
    names = filter(find_spec, ("jax", "numpy", "pandas", "statsmodels"))
    libraries = ", ".join(f"{name} {version(name)}" for name in names)
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
        f"{libraries}"
    )


def measure(work: Callable[[], float], budget: float = 1.0) -> Timing:
    """The median of warm runs. A first run of over five seconds counts, since it warms nothing."""
    time.sleep(0.2)  # lets the last contestant's idle BLAS threads stop spinning
    start = time.perf_counter()
    answer, times = work(), [time.perf_counter() - start]
    if times[0] > 5:
        return Timing(times[0], float(answer))
    times.clear()
    while sum(times) < budget or len(times) < (3 if sum(times) < 6 else 1):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return Timing(statistics.median(times), float(answer))


def ours(work: Callable[[], float]) -> Timing:
    """Our warm time."""
    work()
    return measure(work)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def race(
    case: str, own: Timing, peers: dict, target: float | None = None, tolerance: float = 0.01
) -> None:
    """Print our time against the fastest peer that reached the same answer.

    A peer is a `Timing`, a function to time, or None where it is not installed.
    """
    agreeing, others = {}, []
    for name, peer in peers.items():
        try:
            found = measure(peer) if callable(peer) else peer
        except ImportError:
            found = None
        except Exception as error:  # a peer's failure is a result
            others.append(f"{name} failed ({type(error).__name__})")
            continue
        if found is None:
            others.append(f"{name} not installed")
        elif abs(found.answer - own.answer) <= tolerance:
            agreeing[name] = found.seconds
        else:
            others.append(
                f"{name} {duration(found.seconds)}, answer off by {found.answer - own.answer:.3g}"
            )
    ranked = sorted(agreeing, key=agreeing.get)
    listed = "; ".join([*(f"{name} {duration(agreeing[name])}" for name in ranked), *others])
    verdict = "no peer agrees"
    if ranked:
        ratio = agreeing[ranked[0]] / own.seconds
        verdict = f"{ratio:.1f}x" + (
            f" (target {target:g}x{', MISSED' * (ratio < target)})" if target else ""
        )
    print(f"| {case} | {duration(own.seconds)} | {verdict} | {listed} |", flush=True)


def run_process(arguments: list[str], python: str, environment: dict[str, str]) -> str:
    """The last line that a Python process prints."""
    done = subprocess.run(
        [python, *arguments], capture_output=True, text=True, env=os.environ | environment
    )
    if done.returncode:
        raise RuntimeError(f"{python} {' '.join(arguments)} failed:\n{done.stderr}")
    return done.stdout.strip().splitlines()[-1]


def run_json_process(
    arguments: list[str], *, python: str = sys.executable, **environment: str
) -> Any:
    """The JSON on the last line that a Python process prints."""
    return json.loads(run_process(arguments, python, environment))


def new_process(
    arguments: list[str], *, python: str = sys.executable, repeats: int = 5, **environment: str
) -> Timing:
    """A whole process's time, and the last word that it prints if that is a number."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        line = run_process(arguments, python, environment)
        times.append(time.perf_counter() - start)
    return Timing(statistics.median(times), float(pd.to_numeric(line.split()[-1], errors="coerce")))


def public_data(name: str) -> pd.DataFrame | None:
    """A public cohort from the folder that CARDIOPROB_TEST_DATA names."""
    folder = os.environ.get("CARDIOPROB_TEST_DATA")
    if not folder:
        print(f"Skipped {name}: CARDIOPROB_TEST_DATA is not set.")
        return None
    return pd.read_csv(Path(folder) / f"{name}.csv")
