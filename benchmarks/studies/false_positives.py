"""How often each printed test rejects a true null hypothesis at the 5% level."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr

import cardioprob as cp
from benchmarks.studies.parallel import replicate

# Each family's model, and its outcome as a function of a standard normal latent variable.
FAMILIES: dict[str, tuple[Any, Any]] = {
    "linear": (cp.Linear, lambda z: z),
    "logit": (cp.Logit, lambda z: 1 * (z > 0)),
    "rare logit": (cp.Logit, lambda z: 1 * (z > 1.2)),
    "firth": (lambda formula: cp.Logit(formula, firth=True), lambda z: 1 * (z > 0.5)),
    "poisson": (cp.Count, lambda z: stats.poisson.ppf(ndtr(z), 2)),
    "rare poisson": (cp.Count, lambda z: stats.poisson.ppf(ndtr(z), 0.5)),
    "very rare poisson": (cp.Count, lambda z: stats.poisson.ppf(ndtr(z), 0.1)),
    "negbin": (lambda f: cp.Count(f, "negbin"), lambda z: stats.nbinom.ppf(ndtr(z), 2, 0.5)),
    "ordinal": (cp.Ordinal, lambda z: np.digitize(z, [-0.4, 0.3, 0.8])),
    "tzidp": (cp.TZIDP, lambda z: np.digitize(z, [-0.4, 0.3, 0.8])),
}


class Scenario(NamedTuple):
    """A cohort in which neither `x` nor `exposed` affects the outcome.

    `exposed_count` is a number of patients, or of clusters if there are any. Clusters have unequal
    sizes, and an intraclass correlation of 0.2 in the latent outcome and of 0.5 in `x`.
    """

    family: str
    patient_count: int
    exposed_count: int = 0
    cluster_count: int = 0
    robust: bool = False


def simulate_cohort(scenario: Scenario, random: np.random.Generator) -> pd.DataFrame:
    """One cohort of a scenario."""
    count, cluster_count = scenario.patient_count, scenario.cluster_count
    latent, x = random.normal(size=(2, count))
    site = np.arange(count)
    if cluster_count:
        shares = random.dirichlet(np.full(cluster_count, 3.0))
        site = np.append(site[:cluster_count], random.choice(cluster_count, count, p=shares))[
            :count
        ]
        latent = np.sqrt(0.8) * latent + np.sqrt(0.2) * random.normal(size=cluster_count)[site]
        x = x + random.normal(size=cluster_count)[site]
    outcome = FAMILIES[scenario.family][1](latent)
    exposed = 1 * (site < scenario.exposed_count)
    return pd.DataFrame({"y": outcome, "x": x, "exposed": exposed, "site": site})


def compute_p_values(task: tuple[Scenario, int, int]) -> dict[str, float]:
    """The p-values that one simulated cohort prints; none if it cannot be fitted."""
    scenario, seed, index = task
    data = simulate_cohort(scenario, np.random.default_rng([seed, index]))
    names = ["x", "exposed"] if scenario.exposed_count else ["x"]
    model = FAMILIES[scenario.family][0](f"y ~ {' + '.join(names)}")
    try:
        fit = model.fit(
            data, robust=scenario.robust, cluster="site" if scenario.cluster_count else None
        )
    except (cp.DataError, cp.ConvergenceError):  # fmt: skip
        return {}
    coefficients, effects = fit.summary()["p"], fit.effects()["p"]
    p_values = {f"coefficient {name}": coefficients.get(name, np.nan) for name in names}
    p_values |= {f"effect {name}": effects[name] for name in names}
    return p_values | ({"lr_test": fit.lr_test().p} if hasattr(fit, "lr_test") else {})


def summarise_p_values(replications: list[dict[str, float]]) -> pd.DataFrame:
    """By test, the fraction of cohorts in which it is `printed`, and in which it is `rejected`."""
    table = pd.DataFrame(replications, dtype=float)
    return pd.DataFrame({"printed": table.notna().mean(), "rejected": (table < 0.05).mean()})


def list_scenarios() -> list[Scenario]:
    """Small cohorts, rare levels, and 3 to 50 clusters, in each family."""
    scenarios = []
    for family in FAMILIES:
        scenarios += [Scenario(family, 10), Scenario(family, 20, 10), Scenario(family, 100, 1)]
        if family != "firth":
            scenarios += [Scenario(family, 100, count, robust=True) for count in (1, 3, 10)]
            scenarios += [
                Scenario(family, 20 * count, count // 2, count) for count in (3, 5, 10, 50)
            ]
            scenarios += [Scenario(family, 1000, count, 50) for count in (1, 3)]
    return scenarios


def run(size: int = 1000, seed: int = 0) -> None:
    scenarios = list_scenarios()
    tasks = [(scenario, seed, index) for scenario in scenarios for index in range(size)]
    results = replicate(compute_p_values, tasks)
    tables = {
        scenario: summarise_p_values(results[number * size : (number + 1) * size])
        for number, scenario in enumerate(scenarios)
    }
    table = pd.concat(tables, names=[*Scenario._fields, "test"])
    for column in table:
        print(f"Fraction {column}", table[column].unstack().round(3).to_string(), sep="\n")
