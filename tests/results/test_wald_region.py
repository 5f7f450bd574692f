import numpy as np
import pytest

from cardioprob.results.wald_region import find_zero_distances, maximise_over_ball

CENTRE = np.array([3.0, 4.0])
START = np.array([[1.0, 0.0]])


def evaluate_paraboloid(indices, points):
    """A function that is 0 on the circle of radius 2 about `CENTRE`."""
    return np.sum((points - CENTRE) ** 2, axis=1) - 4, 2 * (points - CENTRE)


def test_maximum_is_at_the_point_of_the_ball_farthest_from_the_centre():
    indices, signs, radii = np.array([0]), np.array([1.0]), np.array([2.0])
    maximum = maximise_over_ball(evaluate_paraboloid, indices, signs, radii, [START])
    assert maximum.item() == pytest.approx((5 + 2) ** 2 - 4, abs=0.02)


def test_zero_distance_is_that_of_the_nearest_point_of_the_circle():
    distance = find_zero_distances(evaluate_paraboloid, np.array([0]), START)
    assert distance.item() == pytest.approx(5 - 2, abs=0.01)
