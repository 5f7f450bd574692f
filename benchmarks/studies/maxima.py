"""Hard maxima against independent answers: Firth's closed form, a linear program, random starts."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize

import cardioprob as cp
from benchmarks.studies.parallel import replicate
from cardioprob.inference.penalties import Penalty


def measure_firth_error(random: np.random.Generator) -> float:
    """The error of the log odds ratio of a 2 × 2 table, with 1 to 10⁶ patients a group."""
    sizes = np.ceil(10 ** random.uniform(0, 6, 2))
    events = np.round(sizes * random.choice([0, 0.02, 0.5, 1], 2, replace=False))
    counts = np.column_stack([events, sizes - events]).ravel()
    if not 0 < events.sum() < sizes.sum():
        return np.nan
    table = {"x": [0, 0, 1, 1], "y": [1, 0, 1, 0], "n": counts}
    estimate = cp.Logit("y ~ x", firth=True).fit(table, weights="n").params["x"]
    return abs(estimate - np.log(counts + 0.5) @ [-1, 1, 1, -1])


def check_separation(random: np.random.Generator) -> bool:
    """Whether infinite estimates occur exactly where a linear program finds separation."""
    class_count = random.integers(2, 5)
    row_count = class_count * random.integers(3, 10)
    x = np.column_stack([np.exp(2 * random.normal(size=row_count)), np.arange(row_count) < 3])
    latent = np.log(x[:, 0]) + random.logistic(size=row_count) * random.choice([0.1, 1])
    y, cuts = np.argsort(np.argsort(latent)) * class_count // row_count, np.eye(class_count - 1)
    forms = [np.append(-row, cuts[k]) for row, k in zip(x, y, strict=True) if k < class_count - 1]
    forms += [np.append(row, -cuts[k - 1]) for row, k in zip(x, y, strict=True) if k > 0]
    program = optimize.linprog(
        -np.sum(forms, axis=0), -np.array(forms), np.zeros(len(forms)), bounds=(-1, 1)
    )
    model = cp.Logit if class_count == 2 else cp.Ordinal
    fit = model("y ~ a + b").fit({"a": x[:, 0], "b": x[:, 1], "y": y})
    return np.isinf(fit.params).any() == (program.fun < -1e-7)


def check_learned_score(random: np.random.Generator) -> bool:
    """Whether a learned score's penalised loss is within 0.01 of the best of 30 random starts."""
    x, z = random.normal(size=500), random.exponential(size=500)
    risk = 0.2 + 0.4 * (x > random.uniform(-1, 2)) + random.uniform(0, 0.3) * (z < 0.1)
    data = {"x": x, "z": z, "y": random.random(500) < risk}
    model = cp.Fuzzy("y ~ high(x) + low(z)", weighting="learned")
    fit, loss_function = model.fit(data), model.build_problem(data).loss_function
    penalty, free = (
        Penalty(np.repeat([0.0, 4.0], [5, 4]), np.zeros(9)),
        np.eye(9)[:, [0, *range(3, 9)]],
    )
    starts = random.normal([-1.5, 0.9, 0.9, 0, 0, 0, 0], [0, 0.3, 0.3, 1.2, 1.2, 0.6, 0.6], (30, 7))
    best = min(
        loss_function.run_bfgs(free @ start, free / 5, penalty, tolerance=1e-7, max_step=1.0).value
        for start in starts
    )
    return penalty.precision @ fit.solution.theta**2 / 2 - fit.loglik < best + 0.01


def run_checks(seed: int, index: int) -> list:
    random = np.random.default_rng([seed, index])
    return [check(random) for check in (measure_firth_error, check_separation, check_learned_score)]


def run(size: int = 500, seed: int = 0) -> None:
    table = pd.DataFrame(replicate(partial(run_checks, seed), list(range(size))), dtype=float)
    print(f"Firth: the largest error in {table[0].count()} tables is {table[0].max():.1e}")
    print(f"Separation agrees with the linear program in {table[1].mean():.1%} of {size} cohorts")
    print(f"A learned score reaches the best maximum in {table[2].mean():.1%} of {size} cohorts")
