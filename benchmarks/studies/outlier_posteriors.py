"""Posteriors against the MLE, with one outlier or a log-normal predictor, in every family."""

import numpy as np
import pandas as pd

import cardioprob as cp

MODELS = {
    "linear": cp.Linear("y ~ x + z"),
    "logit": cp.Logit("y ~ x + z"),
    "fuzzy": cp.Fuzzy("y ~ high(x) + high(z)", weighting="equal"),
    "ordinal": cp.Ordinal("y ~ x + z"),
    "Poisson": cp.Count("y ~ x + z"),
    "negative binomial": cp.Count("y ~ x + z", "negbin"),
    "double Poisson": cp.Count("y ~ x + z", "double_poisson"),
    "ZIP": cp.Count("y ~ x + z | 1"),
    "TZIDP": cp.TZIDP("y ~ x + z"),
}
OUTLIERS = (None, 999.0, 99999.0, 1e8, -999.0, -1e8)  # None is the log-normal predictor


def simulate_cohort(family: str, outlier: float | None, seed: int, rows: int) -> pd.DataFrame:
    """A cohort whose outlier has the extreme outcome on its side, or else keeps its own."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    x = np.exp(3 * x) if outlier is None else x
    eta, has_count = 0.6 * x + 0.3 * z, random.random(rows) > 0.25
    mu = np.exp(1 + (4 * x / x.max() + 0.3 * z if outlier is None else eta))
    latent, classes = eta + random.logistic(size=rows), np.arange(4)
    utilities = classes * eta[:, None] - [0, 0, 0.5, 1.3] + random.gumbel(size=(rows, 4))
    dispersed = random.poisson(mu * random.gamma(4, 1 / 4, rows))
    y = {
        "linear": latent,
        "logit": 1 * (latent > 0.5),
        "fuzzy": 1 * (latent > 0.5),
        "ordinal": np.digitize(latent, [-1, 0, 1]),
        "Poisson": random.poisson(mu),
        "negative binomial": dispersed,
        "double Poisson": dispersed,
        "ZIP": random.poisson(mu) * has_count,
        "TZIDP": utilities.argmax(axis=1) * has_count,
    }[family]
    if outlier is not None:
        x[0] = outlier
        if family != "linear":
            y[0] = min(y.max(), 3) if outlier > 0 else 0
    return pd.DataFrame({"x": x, "z": z, "y": y})


def compare_with_mle(family: str, data: pd.DataFrame, **sampling) -> tuple[float, int]:
    """The largest distance of a posterior mean from the MLE, in SEs, and the divergences."""
    fit, posterior = MODELS[family].fit(data), MODELS[family].sample(data, **sampling)
    return ((posterior.params - fit.params) / fit.se).abs().max(), posterior.divergences


def run(size: int = 5, seed: int = 0) -> None:
    for family in MODELS:
        distances, divergences = np.transpose(
            [
                compare_with_mle(family, simulate_cohort(family, outlier, seed + index, 1000))
                for outlier in OUTLIERS
                for index in range(size)
            ]
        )
        print(
            f"| {family} | {len(distances)} | at most {distances.max():.2f} SE | "
            f"{np.count_nonzero(divergences)} with divergences |",
            flush=True,
        )
