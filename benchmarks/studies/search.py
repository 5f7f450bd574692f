"""How often the default starts find the best regular maximum that a heavy search finds.

Half the cohorts are simulated, and half resampled from the bundled angiography patients. The starts
were tuned on seed 1; the default seed is another. With `results`, each cohort is appended to that
file as it ends, and cohorts that are already there are not run again.
"""

import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, gammaln, xlogy

import cardioprob as cp
from benchmarks.peers.python import statsmodels_formula
from benchmarks.peers.r import in_r
from benchmarks.studies.parallel import replicate
from cardioprob.estimation.problem import Problem
from cardioprob.models.counts.mixture import enable_shift
from cardioprob.models.counts.search import Search
from cardioprob.models.counts.spec import Restriction
from cardioprob.models.counts.steps import find_step_covariates

COUNT, ZERO, HEAVY = "y ~ a + b + c", "a + b", 30
INFLATED = f"{COUNT} | {ZERO}"
MODELS = {
    "Poisson": cp.Count(COUNT),
    "NB": cp.Count(COUNT, "negbin"),
    "DP": cp.Count(COUNT, "double_poisson"),
    "ZIP": cp.Count(INFLATED),
    "ZINB": cp.Count(INFLATED, "negbin"),
    "ZIDP": cp.ZIDP(INFLATED),
    "TNB": cp.Count(COUNT, "negbin", 3),
    "TDP": cp.Count(COUNT, "double_poisson", 3),
    "TZIP": cp.Count(INFLATED, upper=3),
    "TZINB": cp.Count(INFLATED, "negbin", 3),
    "TZIDP": cp.TZIDP(INFLATED),
    "TZIP mixture": cp.Count(INFLATED, upper=3, truncate="mixture"),
    "TZIDP mixture": cp.TZIDP(INFLATED, truncate="mixture"),
}
SEARCHED = [name for name, model in MODELS.items() if model.inflated]
NESTED = {
    "NB": ["Poisson"],
    "DP": ["Poisson"],
    "ZIP": ["Poisson"],
    "ZINB": ["ZIP", "NB"],
    "ZIDP": ["ZIP", "DP"],
    "TZINB": ["TZIP", "TNB"],
    "TZIDP": ["TZIP", "TDP"],
    "TZIDP mixture": ["TZIP mixture", "TDP"],
}


def cohort(seed: int, index: int) -> pd.DataFrame:
    """From 50 to 5,000 patients, under- or overdispersed, with or without extra zeros."""
    random = np.random.default_rng([seed, index])
    n = round(50 * 100 ** random.random() ** 1.6)
    if index % 2:
        rows = cp.datasets.angiography().sample(n, replace=True, random_state=random)
        return pd.DataFrame(
            {"y": rows.vessels, "a": rows.age, "b": rows.sex == "male", "c": rows.asymptomatic},
            dtype=float,
        )
    a, b, c = (
        random.normal(size=n),
        random.random(n) < random.uniform(0.3, 0.7),
        random.exponential(size=n),
    )
    x, values = np.column_stack([a, b, c - 1]), np.arange(150)
    log_mu, phi = (
        random.uniform(-0.2, 1.2) + x @ (random.normal(size=3) * [0.3, 0.4, 0.1]),
        np.exp(random.uniform(-1.5, 1.1)),
    )
    t = xlogy(values, values) - values
    terms = (1 - phi) * t - gammaln(values + 1) + phi * values * log_mu[:, None]
    y = np.argmax((terms + random.gumbel(size=terms.shape))[:, : 4 if index % 4 else None], axis=1)
    pi = expit(random.uniform(-2.5, 0) + x[:, :2] @ random.normal(0, 0.7, 2)) * (
        random.random() < 0.6
    )
    return pd.DataFrame({"y": y * (random.random(n) > pi), "a": a, "b": b, "c": c}, dtype=float)


def merge_duplicate_rows(problem: Problem) -> Problem:
    """The same likelihood from distinct rows with weights. Resampled cohorts have few of them."""
    x, _, outcome, _ = problem.read_rows()
    _, first, counts = np.unique(
        np.vstack([x, outcome]), axis=1, return_index=True, return_counts=True
    )
    weights = np.zeros(len(outcome))
    weights[first] = counts
    return problem.resample(weights)


def heavy_search(model, data, random, max_deviance: float, *, wide: bool = False) -> float:
    """The least -2LL among the regular maxima reached from many random starts.

    Runs are refined in order of loss, until they exceed `max_deviance`, the default fit's -2LL.
    Runs that are already steps are skipped, and so are a mixture's ridges after the first.
    `wide` starts have a mu far above `upper`, where a truncated negative binomial has more maxima.
    """
    problem = merge_duplicate_rows(model.build_problem(data))
    search, starts = Search(problem, exhaustive=True), []
    spec, indices = search.spec, search.spec.indices
    uninflated = search.find_maxima(is_inflated=False, is_dispersion_free=spec.has_dispersion).best
    for _ in range(HEAVY):
        theta = uninflated.theta.clip(-3, 3)
        theta[indices.count_part] *= random.uniform(-0.3, 1.3)
        theta[indices.count_part] += random.normal(0, 0.3, indices.column_count)
        if wide:
            theta[indices.count_part] = random.normal(0, 2, indices.column_count)
            theta[indices.count_intercept] += random.uniform(0, 8)
        slopes = random.normal(0, 2.5, len(indices.zero_slopes))
        theta = indices.replace_zero_part(theta, random.uniform(-8, 1), slopes)
        theta[indices.dispersion_root : indices.mixture_switch] = random.uniform(0.3, 1.4)
        starts.append(theta)
    if spec.family.mixture:
        starts = enable_shift(problem, starts)
    runs = search.run_coarse(starts, Restriction())
    last_loss, ridge_count, constant = -np.inf, 0, uninflated.maximum.curvature.constant
    for loss, theta, restriction in sorted(runs, key=lambda run: run.loss):
        if not 2 * (loss - constant) < max_deviance + 0.3:
            break
        if search.is_on_ridge(theta):
            ridge_count += 1
            is_skipped = ridge_count > 1
        else:
            is_skipped = abs(theta[indices.zero_slopes[0]]) > 25
        if loss > last_loss + 1e-3 and not is_skipped:
            last_loss, maximum = loss, search.refine_maximum(theta, restriction).maximum
            if maximum.converged and not find_step_covariates(problem, maximum):
                return 2 * (maximum.value - constant)
    return np.inf


def study_cohort(seed: int, results: Path | None, index: int) -> list[dict]:
    """A row for each model on one cohort. Times are CPU seconds."""
    whole, random, rows = cohort(seed, index), np.random.default_rng([seed, index, 1]), {}
    for name, model in MODELS.items():
        data = whole if model.upper is None else whole.assign(y=whole.y.clip(upper=3))
        row = {"seed": seed, "cohort": index, "model": name, "n": len(data), "error": False}
        rows[name], start = row, time.process_time()
        try:
            fit = model.fit(data)
        except cp.CardioprobError:
            row |= {"error": True, "ours": np.nan}
            continue
        row["seconds"], row["ours"] = time.process_time() - start, -2 * float(fit.loglik)
        row["boundary"] = fit.status == "boundary"
        row["nan"] = not np.isfinite([fit.loglik, *fit.surrogate_params, *fit.predict(data)]).all()
        row["below_nested"] = any(
            row["ours"] > rows[other]["ours"] + 0.01 for other in NESTED.get(name, ())
        )
        if name in SEARCHED:
            start = time.process_time()
            row["heavy"] = heavy_search(model, data, random, row["ours"])
            row["heavy_seconds"] = time.process_time() - start
        if name == "TZINB":
            row["heavy_wide"] = heavy_search(model, data, random, row["ours"], wide=True)
    if results is not None:
        with results.open("a") as stream:
            stream.write(json.dumps(list(rows.values())) + "\n")
    return list(rows.values())


def read_results(results: Path | None, seed: int) -> dict[int, list[dict]]:
    """The rows of each cohort of this seed that an earlier run wrote."""
    lines = results.read_text().splitlines() if results and results.exists() else []
    return {rows[0]["cohort"]: rows for rows in map(json.loads, lines) if rows[0]["seed"] == seed}


def summarise_models(table: pd.DataFrame) -> pd.DataFrame:
    """By model: counts of faults, shares of cohorts and CPU seconds. An error is a miss."""
    found = (table["ours"] < table["heavy"] + 0.01).where(table["model"].isin(SEARCHED))
    by_model = table.assign(best_found=found).groupby("model", sort=False)
    return pd.concat(
        [
            by_model.size().rename("cohorts"),
            by_model[["error", "nan", "below_nested"]].sum(),
            by_model[["boundary", "best_found"]].mean().astype(float),
            by_model["seconds"].agg(median_seconds="median", max_seconds="max"),
        ],
        axis=1,
    ).round(3)


def fit_statsmodels(name: str, seed: int, index: int) -> float:
    """Its -2LL, or NaN if it has no answer."""
    try:
        return -2 * statsmodels_formula(name.lower(), INFLATED, cohort(seed, index))
    except (np.linalg.LinAlgError, ValueError):  # fmt: skip
        return np.nan


def print_peers(table: pd.DataFrame, seed: int, name: str) -> None:
    """How often statsmodels and pscl have no answer, or one that is worse than the best known."""
    rows = table[table["model"] == name]
    indices = rows["cohort"].tolist()
    found = {"statsmodels": np.array(replicate(partial(fit_statsmodels, name, seed), indices))}
    if pscl := in_r(name.lower(), INFLATED, [cohort(seed, i) for i in indices], timed=False):
        found["pscl"] = -2 * np.array(pscl)[:, 1]
    for peer, values in found.items():
        short = values > rows[["ours", "heavy"]].min(axis=1).to_numpy() + 0.01
        print(
            f"{name}, {peer}: no answer {np.isnan(values).mean():.1%}, short of the best "
            f"regular maximum {short.mean():.1%}"
        )


def run(
    size: int = 1000, seed: int = 2027, peers: bool = True, results: Path | None = None
) -> pd.DataFrame:
    finished = read_results(results, seed)
    pending = [index for index in range(size) if index not in finished]
    finished |= zip(pending, replicate(partial(study_cohort, seed, results), pending), strict=True)
    table = pd.DataFrame([row for index in range(size) for row in finished[index]])
    print(summarise_models(table).to_string(), flush=True)
    rows = table[table["model"] == "TZINB"]
    found = rows["ours"] < rows[["heavy", "heavy_wide"]].min(axis=1) + 0.01
    print(f"TZINB, against {HEAVY} wide starts as well: best found {found.mean():.3f}")
    for name in ("ZIP", "ZINB") if peers else ():
        print_peers(table, seed, name)
    return table
