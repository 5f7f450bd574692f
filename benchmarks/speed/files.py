"""Reading a clean CSV file against pyarrow alone, and how time and memory grow with its rows."""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

import cardioprob as cp
from benchmarks import harness

VARIANTS = {
    "plain": {},
    "quoted text": {"quoting": 2},
    "semicolons and decimal commas": {"sep": ";", "decimal": ","},
}


def simulate_table(row_count: int) -> pd.DataFrame:
    """20 columns: an identifier, 11 measurements (3 with gaps), 5 integers and 3 of levels."""
    random = np.random.default_rng(row_count)
    columns = {"id": np.char.add("P", np.arange(row_count).astype(str))}
    columns |= {f"x{j}": random.normal(50, 10, row_count).round(j % 4 + 1) for j in range(11)}
    for name in ("x1", "x2", "x3"):
        columns[name][random.random(row_count) < 0.05] = np.nan
    columns |= {f"n{j}": random.poisson(5**j, row_count) for j in range(5)}
    columns |= {f"g{j}": random.choice(["none", "mild", "severe"], row_count) for j in range(3)}
    return pd.DataFrame(columns)


def time_reading(case: str, path: Path, options: dict) -> None:
    def read_with_arrow() -> float:
        parse = pyarrow.csv.ParseOptions(delimiter=options.get("sep", ","))
        convert = pyarrow.csv.ConvertOptions(decimal_point=options.get("decimal", "."))
        return pyarrow.csv.read_csv(path, None, parse, convert)["x0"][-1].as_py()

    readers = (lambda: cp.read_table(path)["x0"].iloc[-1], read_with_arrow)
    assert readers[0]() == readers[1]()
    # In turn, since a disk that is still writing the file slows whichever goes first.
    times = [[timeit.timeit(read, number=1) for read in readers] for _ in range(7)]
    own, peer = np.median(times, axis=0)
    print(f"| {case} | {harness.duration(own)} | {own / peer:.2f} times pyarrow's time |")


def run() -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for row_count in (1_000, 250_000, 1_000_000, 4_000_000):
            table = simulate_table(row_count)
            for name, options in VARIANTS.items():
                if name == "plain" or row_count == 1_000_000:
                    table.to_csv(path, index=False, **options)
                    time_reading(f"{row_count:,} rows, {name}", path, options)
                if name == "plain":
                    peak = harness.run_json_process(["-m", __name__, str(path)])
                    size = path.stat().st_size
                    print(f"  file {size / 1e6:.0f} MB, peak memory {peak / 1e6:.0f} MB")


def read_peak_memory() -> int:
    """The process's largest resident size in bytes. `ru_maxrss` would include its parent's."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    read_table = cp.read_table
    before = read_peak_memory()
    read_table(sys.argv[1])
    print(read_peak_memory() - before)
