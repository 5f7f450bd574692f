import numpy as np
import pytest

import cardioprob as cp
from cardioprob.inference.optimisation import Maximum
from cardioprob.models.counts.steps import find_step_covariates


@pytest.mark.parametrize(
    ("intercept", "slope", "is_flat", "expected"),
    [
        (0.0, 12.0, False, ()),  # 14 patients lie in the transition
        (0.0, 100.0, False, ("x",)),
        (-20.0, 12.0, True, ("x",)),
        (0.0, 3.0, True, ()),
    ],
)
def test_step_needs_an_empty_transition_or_a_flat_slope(intercept, slope, is_flat, expected):
    data = {"y": np.arange(100) % 3, "x": np.arange(100.0)}
    theta, axes = np.array([0.0, 0.0, intercept, slope]), np.eye(4)
    flat_directions = axes[:, [3] if is_flat else []]
    maximum = Maximum(theta, 0.0, True, axes, flat_directions, axes, None)
    assert find_step_covariates(cp.Count("y ~ 1 | x").build_problem(data), maximum) == expected
