"""Bundled cohorts: two real, and three simulated and shaped like the papers' tables."""

from importlib.resources import files

import numpy as np
import pandas as pd

from cardioprob.data import syntax_paper

__all__ = [
    "angiography",
    "heart_failure",
    "simulated_infarction",
    "simulated_syntax",
    "simulated_vessels",
]


def _bundled(name: str) -> pd.DataFrame:
    with (files("cardioprob.data") / "cohorts" / f"{name}.csv").open("rb") as stream:
        return pd.read_csv(stream)


def angiography() -> pd.DataFrame:
    """626 real patients who had coronary angiography in Cleveland, Switzerland or Long Beach.

    `vessels` is the number of stenosed vessels, 0 to 3; left-main disease (`left_main`) counts as
    3. From Janosi, Steinbrunn, Pfisterer and Detrano, *Heart Disease*, UCI Machine Learning
    Repository, doi 10.24432/C52P4X, under CC BY 4.0. Columns are renamed, a cholesterol or blood
    pressure of 0 is missing, and the Hungarian site, whose outcome is only 0 or 1, is left out.

    Examples
    --------
    >>> angiography()["vessels"].value_counts().sort_index().tolist()
    [223, 159, 109, 135]
    """
    return _bundled("angiography")


def heart_failure() -> pd.DataFrame:
    """299 real patients with heart failure, of whom 96 died.

    `time` is the follow-up in days: it leaks the outcome, so never use it as a predictor. From
    Ahmad et al., PLoS ONE 2017, and Chicco and Jurman 2020; UCI Machine Learning Repository, doi
    10.24432/C5Z89R, under CC BY 4.0. Columns are renamed, two ages are rounded, and creatinine and
    platelets are left out.

    Examples
    --------
    >>> int(heart_failure()["death"].sum())
    96
    """
    return _bundled("heart_failure")


def simulated_syntax(n: int = 405, *, seed: int = 0, noise: float = 1.6) -> pd.DataFrame:
    """Simulated patients shaped like Table 1 of the SYNTAX paper.

    The factors are independent. `syntax` is the published formula plus normal noise with standard
    deviation `noise`, and is not held within 5 to 41.
    """
    random, columns = np.random.default_rng(seed), {}
    for name, factor in syntax_paper.FACTORS.items():
        normal = random.normal(size=n)
        if factor.mean > 1.1 * factor.median:
            values = factor.median * np.exp(
                normal * np.sqrt(2 * np.log(factor.mean / factor.median))
            )
        else:
            values = factor.mean + factor.sd * normal
        columns[name] = np.clip(values, factor.lowest, factor.highest).round(2)
    table = pd.DataFrame(columns)
    scaled = {name: factor.scaled(table[name]) for name, factor in syntax_paper.FACTORS.items()} | {
        "Intercept": 1.0
    }
    total = sum(
        coefficient
        * pd.DataFrame({part: scaled[part] for part in term.split(":")}, table.index).prod(axis=1)
        for term, coefficient in syntax_paper.COEFFICIENTS.items()
    )
    lowest, highest = syntax_paper.SCORES
    return table.assign(
        syntax=lowest + (total + 1) * (highest - lowest) / 2 + noise * random.normal(size=n)
    )


def simulated_infarction(n: int = 308, *, seed: int = 0) -> pd.DataFrame:
    """Simulated survivors of an infarction, shaped like the fuzzy paper's first cohort.

    About 7% die. The predictors are ejection fraction (`ef`, %), premature beats an hour (`vpc`)
    and baroreflex sensitivity (`brs`, ms/mmHg). Their effects are ours, not the paper's.
    """
    random = np.random.default_rng(seed)
    ef = np.clip(random.normal(47, 10, n), 10, 75).round()
    vpc = (random.lognormal(0.7, 1.8, n) * (random.random(n) > 0.25)).round(1)
    brs = random.lognormal(1.45, 0.7, n).round(1)
    log_odds = -3.1 - 0.08 * (ef - 47) + 0.35 * (np.log1p(vpc) - 1) - 0.12 * (brs - 5.5)
    death = (random.logistic(size=n) < log_odds).astype(int)
    return pd.DataFrame({"ef": ef, "vpc": vpc, "brs": brs, "death": death})


def simulated_vessels(n: int = 633, *, seed: int = 0) -> pd.DataFrame:
    """Simulated angiography patients, shaped like Table 1 of the TZIDP paper.

    The number of vessels is drawn first, and each covariate from its distribution in that class.
    """
    random = np.random.default_rng(seed)
    vessels = random.choice(4, n, p=np.array([157, 104, 134, 238]) / 633)

    def by_class(*values: float) -> np.ndarray:
        return np.array(values)[vessels]

    def present(*percent: float) -> np.ndarray:
        return (100 * random.random(n) < by_class(*percent)).astype(int)

    columns = {
        "age": random.normal(
            by_class(64.9, 65.0, 64.9, 66.4), by_class(6.68, 6.51, 6.71, 7.12)
        ).round(),
        "bmi": np.maximum(
            random.normal(by_class(26.7, 26.6, 27.5, 26.7), by_class(5.4, 4.47, 6.18, 5.47)), 14
        ).round(1),
        "crp": random.exponential(by_class(5.0, 7.0, 7.1, 6.8)).round(1),
        "sex": np.where(present(69.4, 44.2, 44.8, 38.2), "female", "male"),
        "smoking": present(28.0, 39.4, 35.1, 34.9),
        "hypertension": present(51.0, 48.1, 47.0, 52.9),
        "diabetes": present(27.4, 36.9, 33.1, 40.9),
        "prior_infarction": present(6.8, 16.5, 20.6, 20.3),
    }
    return pd.DataFrame(columns | {"vessels": vessels})
