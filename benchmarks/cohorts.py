"""Simulated cohorts for the timings."""

import numpy as np
import pandas as pd


def regression(
    rows: int, columns: int, *, levels: int = 0, base: float = -1.0, seed: int = 1
) -> tuple[pd.DataFrame, str]:
    """Correlated covariates in mixed units, a quarter of them 0/1, with an outcome of each kind."""
    random, table = np.random.default_rng(seed), {}
    common, eta = random.normal(size=rows), np.zeros(rows)
    for j in range(columns):
        z = 0.4 * common + 0.9 * random.normal(size=rows)
        eta += z * random.normal() * 0.6 / np.sqrt(columns)
        table[f"x{j}"] = (
            (z > 0.5).astype(float) if j % 4 == 3 else (z + j % 5) * 10.0 ** (j % 3 - 1)
        )
    if levels:
        codes = random.integers(levels, size=rows)
        table["site"] = pd.array([f"site {k:03}" for k in range(levels)], dtype="str").take(codes)
        eta += random.normal(0, 0.3, levels)[codes]
    terms, mu = " + ".join(table), np.exp(eta + base + 1.5)
    kept = random.logistic(size=rows) > -1 + 0.7 * common
    table |= {
        "linear": eta + random.normal(size=rows),
        "logit": (random.logistic(size=rows) < eta + base).astype(float),
        "poisson": random.poisson(mu).astype(float),
        "negbin": random.poisson(mu * random.gamma(2, 0.5, rows)).astype(float),
    }
    table |= {"zip": table["poisson"] * kept, "zinb": table["negbin"] * kept}
    return pd.DataFrame(table, copy=False), terms
