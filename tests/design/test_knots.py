import numpy as np
import pytest

from cardioprob.data.cohort import read_cohort
from cardioprob.design.formula import parse_formula
from cardioprob.design.knots import compute_ramp_knots
from cardioprob.design.matrix import learn_design


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ((), (25, 75)),
        ((10, 20), (10, 20)),
        ((60,), (35, 85)),
        ((90,), (80, 100)),
        ((0,), (-25, 25)),
    ],
)
def test_knots_follow_the_quartiles_and_stay_in_range(stated, expected):
    assert compute_ramp_knots(np.arange(101.0), stated, is_rising=True) == expected


@pytest.mark.parametrize(("is_rising", "expected"), [(True, (5, 8)), (False, (1, 5))])
def test_tied_quartiles_extend_in_the_direction_of_risk(is_rising, expected):
    values = np.array([0.0, 2, *[5] * 20, 7, 9])
    assert compute_ramp_knots(values, (), is_rising=is_rising) == expected


def test_memberships_are_linear_between_their_knots():
    formula = parse_formula("y ~ 0 + high(x, 2, 6) + low(x, 2, 6)")
    data = {"y": [0, 1, 0], "x": [1, 3, 7]}
    design, cohort = learn_design(formula, read_cohort(data, formula.variables))
    assert design.build_matrix(cohort).tolist() == [[0, 0.25, 1], [1, 0.75, 0]]
