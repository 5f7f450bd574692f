import json

import numpy as np
import pytest
from scipy import optimize

import cardioprob as cp
from benchmarks.peers import numpy_tzidp
from benchmarks.studies import search


@pytest.mark.parametrize("truncate", ["count", "mixture"])
def test_scipy_peer_has_our_likelihood_and_an_exact_gradient(truncate, cad):
    x = np.array([np.ones(len(cad)), (cad.age - 55) / 10])
    loss = numpy_tzidp.build_loss(x, x, cad.vessels.to_numpy(int), mixture=truncate == "mixture")
    theta = np.array([0.4, 0.1, -1.0, -0.3, 0.8])
    value, gradient = loss(theta)
    numerical = optimize.approx_fprime(theta, lambda at: loss(at)[0], 1e-7)
    np.testing.assert_allclose(gradient, numerical, rtol=1e-4, atol=1e-3)

    names = ["Intercept", "x", "zero.Intercept", "zero.x", "phi"]
    params = dict(zip(names, [0.4 / 0.64, 0.1 / 0.64, -1.0, -0.3, 0.64], strict=True))
    model = cp.TZIDP("vessels ~ x | x", truncate=truncate)
    assert model.log_likelihood(cad.assign(x=x[1]))(params) == pytest.approx(-value)


def test_search_study_resumes_from_its_results_file(tmp_path):
    row = {"model": "TZINB", "error": False, "nan": False, "below_nested": False, "boundary": True}
    row |= {"seconds": 0.1, "ours": 10.0, "heavy_wide": np.inf}
    cohorts = [(1, 0, 10.0), (1, 1, 9.0), (2, 0, 9.0)]
    lines = [json.dumps([row | {"seed": s, "cohort": c, "heavy": h}]) for s, c, h in cohorts]
    results = tmp_path / "results.jsonl"
    results.write_text("\n".join(lines))
    table = search.run(size=2, seed=1, peers=False, results=results)
    assert search.summarise_models(table).loc["TZINB", "best_found"] == 0.5
