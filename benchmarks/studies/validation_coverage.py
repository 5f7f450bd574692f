"""How often validate's 95% intervals hold the fitted model's performance in new patients."""

from functools import partial

import numpy as np
import pandas as pd

import cardioprob as cp
from benchmarks.studies.parallel import replicate
from cardioprob.metrics.scores import compute_metrics
from cardioprob.metrics.thresholds import compute_youden_accuracy

LOGIT, LINEAR = cp.Logit("y ~ a + b + c"), cp.Linear("y ~ a + b + c")


def simulate_binary(random: np.random.Generator, events: int, size: int, shift: float):
    """Three normal predictors, the first of which is higher by `shift` in patients with events."""
    outcome = 1.0 * (np.arange(size) < events)
    predictors = random.normal(size=(size, 3)) + np.outer(outcome, [shift, 0, 0])
    return pd.DataFrame(predictors, columns=list("abc")).assign(y=outcome)


def simulate_clustered(random: np.random.Generator, clusters: int, size: int):
    """Sites that account for half of the residual variance, and of the variance of `b`."""
    site = np.arange(clusters).repeat(size)
    a, b, c, noise = random.normal(size=(4, len(site)))
    site_outcome, site_b = random.normal(size=(2, clusters))[:, site]
    return pd.DataFrame(
        {"a": a, "b": b + site_b, "c": c, "y": a + site_outcome + noise, "site": site}
    )


def predict_linear(model, training: pd.DataFrame, patients: pd.DataFrame) -> np.ndarray:
    params = model.fit(training).params
    return params["Intercept"] + patients[list("abc")].to_numpy() @ params[list("abc")].to_numpy()


def check_binary(shift: float, seed: int, index: int) -> pd.DataFrame:
    random = np.random.default_rng([seed, index])
    data, new = simulate_binary(random, 7, 53, shift), simulate_binary(random, 1400, 10600, shift)
    return check_intervals(LOGIT, data, score_binary(data, new), index)


def score_binary(data: pd.DataFrame, new: pd.DataFrame) -> dict:
    """The performance in `new` of the logit and the cut-off from `data`."""
    both = pd.concat([data, new])
    outcome, logit = both["y"].to_numpy(), predict_linear(LOGIT, data, both)
    training = 1.0 * (np.arange(len(both)) < len(data))
    truth = compute_metrics("binary", outcome, logit, 1 - training)
    return truth | compute_youden_accuracy(outcome, logit, training, 1 - training)


def check_clustered(clusters: int, seed: int, index: int) -> pd.DataFrame:
    random = np.random.default_rng([seed, index])
    data, new = simulate_clustered(random, clusters, 20), simulate_clustered(random, 20000, 1)
    truth = compute_metrics("continuous", new["y"], predict_linear(LINEAR, data, new))
    return check_intervals(LINEAR, data, truth, index, cluster="site")


def check_clustered_binary(clusters: int, seed: int, index: int) -> pd.DataFrame:
    random = np.random.default_rng([seed, index])
    data, new = simulate_clustered(random, clusters, 20), simulate_clustered(random, 20000, 1)
    data, new = (table.assign(y=1.0 * (table["y"] > 1)) for table in (data, new))
    return check_intervals(LOGIT, data, score_binary(data, new), index, cluster="site")


def check_intervals(model, data, truth: dict, seed: int, **options) -> pd.DataFrame:
    """By method and metric, 1 if the interval covers, 0 if not, and NaN if it is withheld."""
    values, rows = pd.Series(truth).astype(float), {}
    for method in ("bootstrap", "cv"):
        table = cp.validate(model, data, method, 50, seed, **options)
        covered = values[table.index].between(table["lower"], table["upper"])
        rows[method] = covered.astype(float).where(table["lower"].notna())
    return pd.DataFrame(rows).T


def run(size: int = 200, seed: int = 0) -> None:
    cases = {f"7 events, shift {shift}": partial(check_binary, shift) for shift in (0, 1)}
    cases |= {f"{count} clusters": partial(check_clustered, count) for count in (10, 30)}
    cases["10 clusters, binary"] = partial(check_clustered_binary, 10)
    for name, check in cases.items():
        covered = pd.concat(replicate(partial(check, seed), list(range(size))))
        print(f"{name}; withheld: {covered.isna().mean().max():.1%} at most")
        print(covered.groupby(level=0).mean().round(3).to_string(), flush=True)
