"""The exact size of the test of a rare exposure, by enumerating its possible event counts."""

import numpy as np
import pytest
from scipy import stats

import cardioprob as cp


@pytest.mark.parametrize("exposed_is_reference", [False, True])
@pytest.mark.parametrize(
    ("model", "exposed_count", "rate"),
    [(cp.Count, 1, 0.12), (cp.Count, 4, 0.12), (cp.Count, 8, 0.12), (cp.Logit, 5, 0.02)],
)
def test_size_is_at_most_seven_and_a_half_percent(model, exposed_count, rate, exposed_is_reference):
    sizes = np.zeros(2)
    for events in range(1, 5):
        cases = [1] if model is cp.Logit else [events]
        exposed = [events, exposed_count - events] if model is cp.Logit else [1, exposed_count - 1]
        table = {
            "group": ["b", "b", *["a" if exposed_is_reference else "c"] * 2],
            "y": [1, 0, *cases, 0],
            "n": [round(5000 * rate), round(5000 * (1 - rate)), *exposed],
        }
        fit = model("y ~ group").fit(table, weights="n")
        rows = [fit.summary().iloc[1], fit.effects().iloc[0]]
        assert all((row["p"] < 0.05) == (row["lower"] * row["upper"] > 0) for row in rows)
        null = (
            stats.binom(exposed_count, rate)
            if model is cp.Logit
            else stats.poisson(exposed_count * rate)
        )
        mass = null.pmf(events) if events < 4 else null.sf(3)
        sizes += mass * np.array([row["p"] < 0.05 for row in rows])
    assert 0 < sizes.min() <= sizes.max() <= 0.075


def test_one_event_has_the_p_value_of_the_likelihood_ratio():
    table = {"x": [0, 0, 1], "y": [1, 0, 1], "n": [10**5, 9 * 10**5, 1]}
    p = cp.Count("y ~ x").fit(table, weights="n").summary().loc["x", "p"]
    assert p == pytest.approx(stats.chi2.sf(2 * (np.log(10) - 0.9), 1), rel=1e-3)


@pytest.mark.parametrize("term", ["x", "C(x)", "I(x > 0.5)"])
def test_formula_without_an_intercept_gives_the_same_test(term):
    table = {
        "sex": ["f", "f", "m", "m", "m"],
        "x": [0, 0, 0, 0, 1],
        "y": [1, 0, 1, 0, 1],
        "n": [10**5, 9 * 10**5, 10**5, 9 * 10**5, 1],
    }
    p = cp.Count(f"y ~ 0 + sex + {term}").fit(table, weights="n").summary()["p"].iloc[-1]
    assert p == pytest.approx(stats.chi2.sf(2 * (np.log(10) - 0.9), 1), rel=1e-3)
