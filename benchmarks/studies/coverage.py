"""Coverage of TZIDP's 95% intervals for marginal effects at n = 633, boundary fits included."""

import numpy as np
import pandas as pd
from scipy.special import expit, gammaln, softmax, xlogy

import cardioprob as cp
from benchmarks.studies.parallel import replicate

MODEL = cp.TZIDP("y ~ age + male + diabetes | age")
# phi, the natural intercept, and the zero part's intercept.
TRUTHS = {
    "interior": (0.6, 0.3, -1.5),
    "no inflation": (0.5, 0.0, -np.inf),
    "phi = 0": (0.0, 0.3, -2.0),
    "underdispersed": (2.0, 0.8, -1.0),
}


def probabilities(truth, data) -> np.ndarray:
    phi, intercept, zero = truth
    age, counts = (data["age"].to_numpy() - 65) / 7, np.arange(4)[:, None]
    eta = intercept + 0.2 * age + 0.4 * data["male"].to_numpy() + 0.2 * data["diabetes"].to_numpy()
    f = softmax(
        (1 - phi) * (xlogy(counts, counts) - counts) - gammaln(counts + 1) + counts * eta, axis=0
    )
    pi = expit(zero - 0.5 * age)
    return pi * (counts == 0) + (1 - pi) * f


def cohort(truth, n: int, random) -> tuple[pd.DataFrame, list[float]]:
    """Patients, and their true average marginal effects."""
    data = pd.DataFrame(
        {
            "age": random.normal(65, 7, n),
            "male": random.random(n) < 0.52,
            "diabetes": random.random(n) < 0.35,
        },
        dtype=float,
    )
    data["y"] = np.sum(random.random(n) > probabilities(truth, data).cumsum(axis=0)[:3], axis=0)

    def mean(**changes) -> float:
        return np.mean(np.arange(4) @ probabilities(truth, data.assign(**changes)))

    true = [
        (mean(age=data.age + 1e-4) - mean(age=data.age - 1e-4)) / 2e-4,
        mean(male=1) - mean(male=0),
        mean(diabetes=1) - mean(diabetes=0),
    ]
    return data, true


def one(task: tuple) -> list:
    truth, seed, index = task
    data, true = cohort(truth, 633, np.random.default_rng([seed, index]))
    fit = MODEL.fit(data)
    effects = fit.effects()
    return [*((effects["lower"] <= true) & (effects["upper"] >= true)), fit.status == "boundary"]


def run(size: int = 1000, seed: int = 0) -> None:
    tasks = [(truth, seed, index) for truth in TRUTHS.values() for index in range(size)]
    found = np.reshape(replicate(one, tasks), (len(TRUTHS), size, -1)).mean(axis=1)
    print(pd.DataFrame(found, list(TRUTHS), ["age", "male", "diabetes", "boundary fits"]).round(3))
