"""Run in an environment with bambi and nutpie: `pymc_side.py nutpie ARRAYS` or `bambi TABLE`."""

import sys
import time

import numpy as np


def nutpie_rate(path: str) -> float:
    """The smallest bulk ESS per second of sampling alone, under the priors in the file."""
    import arviz
    import nutpie
    import pymc

    given = np.load(path)
    with pymc.Model() as model:
        theta = pymc.Normal("theta", given["origin"], given["sd"])
        eta = given["x"].T @ theta[: len(given["x"])]
        if len(given["origin"]) > len(given["x"]):
            pymc.Normal("y", eta, pymc.math.exp(theta[-1]), observed=given["y"])
        else:
            pymc.Bernoulli("y", logit_p=eta, observed=given["y"])
    compiled, rates = nutpie.compile_pymc_model(model), []
    for seed in range(1, 4):
        start = time.perf_counter()
        trace = nutpie.sample(compiled, draws=1000, chains=4, seed=seed, progress_bar=False)
        seconds, draws = time.perf_counter() - start, trace.posterior["theta"].values
        rates.append(min(float(arviz.ess(draws[..., k])) for k in range(draws.shape[-1])) / seconds)
    return float(np.median(rates))


def bambi_mean(path: str) -> float:
    import bambi
    import pandas as pd

    model = bambi.Model(
        "death ~ age + ejection_fraction + sodium", pd.read_csv(path), family="bernoulli"
    )
    return float(
        model.fit(draws=1000, chains=4, random_seed=0, progressbar=False).posterior["age"].mean()
    )


if __name__ == "__main__":
    print({"nutpie": nutpie_rate, "bambi": bambi_mean}[sys.argv[1]](sys.argv[2]))
