"""Time and memory up to ten million rows, against what the memory's bandwidth allows."""

import threading
import time
from pathlib import Path

import numpy as np

import cardioprob as cp
from benchmarks import cohorts
from benchmarks.harness import duration, measure
from benchmarks.speed.regression import time_fit


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def peak_memory(work) -> int:
    """The most resident bytes that a call adds, polled from Linux's /proc."""
    before, thread = _resident(), threading.Thread(target=work)
    thread.start()
    peak = before
    while thread.is_alive():
        peak = max(peak, _resident())
        time.sleep(0.002)
    return peak - before


def run() -> None:
    block = np.ones(10**8)
    bandwidth = block.nbytes / measure(block.max).seconds
    del block
    print(f"One core reads memory at {bandwidth / 1e9:.1f} GB/s.")
    for rows in (10**5, 10**6, 10**7):
        data, terms = cohorts.regression(rows, 20)
        formula, design = f"logit ~ {terms}", rows * 21 * 8
        seconds = time_fit(cp.Logit, formula, data).seconds
        cp.Logit(formula).fit(data.head(300))  # JAX lets go of its last arguments at its next call
        memory = peak_memory(lambda formula=formula, data=data: cp.Logit(formula).fit(data))
        passes = seconds / (design / bandwidth)
        print(
            f"| {rows:,} × 20 | {duration(seconds)} | {seconds / rows * 1e9:.0f} ns a row | "
            f"{passes:.0f} passes | {memory / design:.2f} × the design |",
            flush=True,
        )
