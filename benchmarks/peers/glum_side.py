"""Run in an environment with glum: `python -m benchmarks.peers.glum_side KIND SHAPE`.

SHAPE is the arguments of `cohorts.regression`, as JSON. It prints the timings from a formula and
from arrays, as JSON.
"""

import json
import sys
from functools import partial

import formulaic
import numpy as np
from glum import GeneralizedLinearRegressor

from benchmarks import cohorts
from benchmarks.harness import measure
from benchmarks.peers.likelihood import compute_loglik

_FAMILIES = {"linear": "normal", "logit": "binomial", "poisson": "poisson"}


def fit_glum(kind, x, y, formula=None) -> float:
    model = GeneralizedLinearRegressor(
        family=_FAMILIES[kind],
        alpha=0,
        formula=formula,
        drop_first=True,
        gradient_tol=1e-4 / len(y) ** 0.25,
    )
    model.fit(x, y)
    mean = model.predict(x)
    model.std_errors(x, y, mu=mean, robust=False, dispersion=1.0)
    return compute_loglik(kind, y, mean)


def main(kind: str, shape: str) -> None:
    data, terms = cohorts.regression(**json.loads(shape))
    x, y = np.asarray(formulaic.model_matrix(terms, data, output="numpy")), data[kind].to_numpy()
    from_formula = measure(partial(fit_glum, kind, data, y, terms))
    from_arrays = measure(partial(fit_glum, kind, np.asfortranarray(x[:, 1:]), y))
    print(json.dumps([from_formula, from_arrays]))


if __name__ == "__main__":
    main(*sys.argv[1:])
