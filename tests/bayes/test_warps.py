import jax
import numpy as np
import pytest

import cardioprob as cp
from cardioprob.bayes.warps import OrderedCuts, PositiveWeights
from cardioprob.likelihoods import LearnedScore


def apply_and_invert(warp, family, theta):
    def compute(theta):
        warped = warp.apply(family, theta, theta != 0)
        return warped, warp.invert(family, warped, theta != 0)

    return jax.jit(compute)(theta)


def test_cuts_are_cumulative_sums(cad, x64):
    family = cp.Ordinal("vessels ~ age").build_problem(cad).spec.family
    theta = np.array([0.3, -1.0, np.log(2), np.log(3)])
    warped, restored = apply_and_invert(OrderedCuts(), family, theta)
    assert warped.tolist() == pytest.approx([0.3, -1, 1, 4])
    np.testing.assert_allclose(restored, theta)


def test_weights_are_the_softplus_of_their_coordinates(x64):
    theta = np.linspace(-1, 2, 7)
    warped, restored = apply_and_invert(PositiveWeights(), LearnedScore(term_count=2), theta)
    np.testing.assert_allclose(warped[1:3] ** 2, np.log1p(np.exp(theta[1:3])))
    np.testing.assert_array_equal(warped[3:], theta[3:])
    np.testing.assert_allclose(restored, theta, atol=1e-12)
