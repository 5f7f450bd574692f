"""R's packages, run by `Rscript` on the same rows. Reading the data is not timed."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.harness import Timing

_SCRIPT = Path(__file__).with_name("peers.R")


def in_r(
    task: str, formula: str, frames: list[pd.DataFrame], *, timed: bool = True
) -> list[Timing] | None:
    """Run a task of peers.R on each table. None if R or the package is missing."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        tables = []
        with open(f"{folder}/values", "wb") as stream:
            for frame in frames:
                text = {
                    name: frame[name].astype("category")
                    for name in frame
                    if frame[name].dtype.kind == "O"
                }
                for name in frame:
                    (text[name].cat.codes + 1 if name in text else frame[name]).to_numpy(
                        float
                    ).tofile(stream)
                levels = {name: list(column.cat.categories) for name, column in text.items()}
                tables.append({"rows": len(frame), "names": list(frame), "levels": levels})
        job = {"task": task, "formula": formula, "timed": timed, "tables": tables}
        Path(folder, "job.json").write_text(json.dumps(job))
        done = subprocess.run(
            ["Rscript", str(_SCRIPT), folder], capture_output=True, text=True, check=False
        )
    if "there is no package" in done.stderr:
        return None
    done.check_returncode()
    return [
        Timing(*map(float, line.replace("NA", "nan").split()[1:]))
        for line in done.stdout.splitlines()
        if line.startswith("RESULT")
    ]


def r_timing(task: str, formula: str, frame: pd.DataFrame) -> Timing | None:
    """One task on one table."""
    found = in_r(task, formula, [frame])
    return found and found[0]
