from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardioprob as cp

ROWS = list(pd.read_csv(Path(__file__).parents[2] / "reference" / "counts.csv").itertuples())


@pytest.mark.parametrize(
    "row", ROWS, ids=lambda r: f"{r.data} {r.formula[-9:]} {r.family} {r.truncate}"
)
def test_the_best_known_maximum_is_reached(row, cohort):
    if row.family == "proportional_odds":
        model = cp.Ordinal(row.formula)
    elif np.isnan(row.upper):
        model = cp.Count(row.formula, row.family)
    else:
        model = cp.Count(row.formula, row.family, int(row.upper), row.truncate)
    fit = model.fit(cohort(row.data))
    assert -2 * fit.loglik == pytest.approx(row.minus2ll, abs=0.01)
    assert fit.status == ("boundary" if isinstance(row.boundary, str) else "converged")
    for name in ("alpha", "phi"):
        assert (fit.limits.get(name) == 0) == (f"{name}->0" in str(row.boundary))
