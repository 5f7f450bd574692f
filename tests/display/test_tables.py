import numpy as np
import pandas as pd
import pytest

import cardioprob as cp
from cardioprob.display.tables import format_cells


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((1.000213, 1.000131, 1.000296), ["1.00021", "1.00013 to 1.00030"]),
        ((0.9999971, 0.9999952, 0.999999), ["0.9999971", "0.9999952 to 0.9999990"]),
        ((2015.31, 2015.12, 2015.49), ["2,015.31", "2,015.12 to 2,015.49"]),
        (
            (-1.00002e-7, -1.00003e-7, -1.00001e-7),
            ["-1.000020e-07", "-1.000030e-07 to -1.000010e-07"],
        ),
        ((1.05234, 1.0271, 1.0782), ["1.052", "1.027 to 1.078"]),
        ((1.0, 1.0, 1.0), ["1.000", "1.000 to 1.000"]),
        ((np.inf, 2.0, np.inf), ["+∞", "2.000 to +∞"]),
        ((1.0, np.nan, np.nan), ["1.000", "–"]),
    ],
)
def test_digits_resolve_the_interval(values, expected):
    table = pd.DataFrame([values], columns=["estimate", "lower", "upper"])
    assert format_cells(table)[1][0][1:] == expected


def test_printed_odds_ratio_for_a_small_unit_differs_from_one():
    rng = np.random.default_rng(0)
    bnp = rng.uniform(0, 30_000, 500)
    data = {"bnp": bnp, "death": rng.logistic(size=500) < bnp / 10_000 - 2}
    fit = cp.Logit("death ~ bnp").fit(data)
    lower, upper = np.exp(fit.summary().loc["bnp", ["lower", "upper"]])
    assert f"{lower:.6f} to {upper:.6f}" in str(fit)


def test_column_name_selects_format():
    row = {"p": 0.0004, "aic": 1234.567, "r_hat": 1.0012, "n": 2500.0, "ess": 812.6, "se": 0.012345}
    headings, rows = format_cells(pd.DataFrame([row, row | {"p": 0.0123}]))
    assert headings[1:] == ["p", "AIC", "R-hat", "n", "ESS", "SE"]
    assert rows[0][1:] == ["<0.001", "1234.57", "1.001", "2,500", "813", "0.01235"]
    assert rows[1][1] == "0.012"
