"""New processes, where importing and compiling are most of the time."""

import tempfile
from pathlib import Path

import cardioprob as cp
from benchmarks.harness import duration, new_process

TABLE = str(Path(cp.__file__).parent / "data" / "cohorts" / "heart_failure.csv")
FORMULA = "death ~ age + sex + ejection_fraction"
OURS = f"import cardioprob as cp; print(cp.Logit({FORMULA!r}).fit(cp.datasets.heart_failure()))"
PEER = (
    f"import pandas as pd, statsmodels.formula.api as smf; print(smf.logit({FORMULA!r}, "
    f"pd.read_csv({TABLE!r})).fit().summary())"
)
FLOOR = "import jax, pandas; print(jax.jit(lambda x: x + 1)(1.0))"
TIMED = """
import time, cardioprob as cp
from cardioprob.studies.vessels import build_candidate_models
data, model = cp.datasets.angiography(), cp.TZIDP("vessels ~ age + sex + chest_pain | age")
terms = "age sex site sbp chest_pain vessels st_depression rest_ecg age:sex log(age)".split()
runs = [terms[first:last] for first in (0, 1, 2) for last in range(4, 11)]
formulas = ["exercise_angina ~ " + " + ".join(run) for run in runs]
cp.Logit, cp.compare
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""


def _inside(work: str, repeats: int = 3) -> float:
    """Seconds after the imports."""
    return sorted(
        new_process(["-c", TIMED.format(work)], repeats=1).answer for _ in range(repeats)
    )[repeats // 2]


def run() -> None:
    peer = new_process(["-c", PEER]).seconds
    with tempfile.TemporaryDirectory() as cache:
        command = ["-m", "cardioprob", "fit", TABLE, FORMULA, "--model", "logit"]
        new_process(command, repeats=1, XDG_CACHE_HOME=cache)
        times = {
            "a printed logit, from Python (target 2.5)": new_process(["-c", OURS]),
            "the command line, with its disk cache (target 1.8)": new_process(
                command, XDG_CACHE_HOME=cache
            ),
            "the floor: import JAX and pandas, compile x + 1": new_process(["-c", FLOOR]),
            "--help": new_process(["-m", "cardioprob", "--help"], XDG_CACHE_HOME=cache),
        }
    for name, timing in times.items():
        print(
            f"| {name} | {duration(timing.seconds)} | {timing.seconds / peer:.2f} of statsmodels' "
            f"{duration(peer)} |",
            flush=True,
        )
    first, twenty = (
        _inside(f"[cp.Logit(f).fit(data).summary() for f in formulas[:{count}]]")
        for count in (1, 20)
    )
    print(
        f"| twenty formulas (target 2) | {duration(twenty)} | {twenty / first:.2f} of the first "
        f"fit's {duration(first)} |"
    )
    first, table = (
        new_process(["-c", TIMED.format(work)], repeats=1)
        for work in ("model.fit(data)", "cp.compare(build_candidate_models(model), data)")
    )
    for name, own, one in zip(("as a process", "after the imports"), table, first, strict=True):
        print(
            f"| 13 models compared, {name} (target 5) | {duration(own)} | "
            f"{own / one:.2f} of TZIDP's {duration(one)} |"
        )
    with tempfile.TemporaryDirectory() as cache:
        demo = new_process(["-m", "cardioprob", "demo"], repeats=1, XDG_CACHE_HOME=cache)
    print(f"| the demo, with nothing cached | {duration(demo.seconds)} | |")
