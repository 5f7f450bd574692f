"""How often the input rules refuse a clean table. Every table is simulated."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cardioprob as cp


def simulate_column(random: np.random.Generator, row_count: int) -> np.ndarray:
    """Symmetric, skewed, integer, constant or sparse numbers, or text that may resemble a label."""
    scale, decimals = 10 ** random.uniform(-1, 3), random.integers(4)
    generators = [
        lambda: random.normal(5 * scale, scale, row_count).round(decimals),
        lambda: random.normal(0, scale, row_count).round(decimals),
        lambda: (scale * random.lognormal(0, random.uniform(0.5, 2), row_count)).round(decimals),
        lambda: random.integers(random.choice([2, 4, 10, 100, 1000]), size=row_count),
        lambda: random.poisson(scale / 10, row_count),
        lambda: random.geometric(random.uniform(0.02, 0.8), row_count) - random.integers(2),
        lambda: (random.random(row_count) < random.uniform(0, 0.3)).astype(int),
        lambda: np.full(row_count, random.choice([0, 1, 9, 99, 999, 2.5])),
        lambda: np.arange(row_count) + random.integers(2),
        lambda: random.choice(["none", "mild", "severe"], row_count, p=[0.8, 0.18, 0.02]),
        lambda: random.choice(["poor", "average", "total"], row_count, p=[0.9, 0.07, 0.03]),
        lambda: np.char.add("P", random.permutation(row_count).astype(str)),
    ]
    return generators[random.integers(len(generators))]()


def simulate_table(random: np.random.Generator) -> pd.DataFrame:
    """4 to 1,000 rows of 1 to 10 columns. Some are sorted, and some have missing values."""
    row_count = round(4 * 250 ** random.random())
    columns = [simulate_column(random, row_count) for _ in range(random.integers(1, 11))]
    frame = pd.DataFrame({f"x{index}": column for index, column in enumerate(columns)})
    if random.random() < 0.3:
        frame = frame.sort_values("x0", ignore_index=True)
    if random.random() < 0.3:
        frame = frame.mask((random.random(frame.shape) < 0.1) & (frame.columns != "x0"))
    return frame


def find_refusals(table_count: int, seed: int) -> list[str]:
    """The errors raised for clean tables. Every fourth is read from a CSV file."""
    errors = []
    with tempfile.TemporaryDirectory() as directory:
        for index in range(table_count):
            source = frame = simulate_table(np.random.default_rng([seed, index]))
            if index % 4 == 0:
                frame.to_csv(source := Path(directory, "table.csv"), index=False)
            try:
                assert cp.read_table(source, columns=list(frame)).shape == frame.shape
            except cp.DataError as error:
                errors.append(f"Table {index}, of {len(frame)} rows: {error}")
    return errors


def run(size: int = 25_000, seed: int = 1) -> None:
    errors = find_refusals(size, seed)
    print(f"{len(errors)} of {size:,} clean tables were refused.", *errors, sep="\n")
