from typing import NamedTuple

import numpy as np

from cardioprob.inference.nuts import count_warm_up_iterations, sample_chains

MEAN, COVARIANCE = np.array([1.0, -2.0]), np.array([[4.0, 1.8], [1.8, 1.0]])


class NormalTarget(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray

    def compute_potential(self, position):
        return (position - self.mean) @ self.precision @ (position - self.mean) / 2

    def compute_record(self, position):
        return 2 * position


def test_chains_match_a_normal_target_from_an_inexact_approximation():
    target, progress = NormalTarget(MEAN, np.linalg.inv(COVARIANCE)), []
    positions, records, statistics = sample_chains(
        target,
        np.zeros(2),
        np.array([[1.0, 0.0], [-0.5, 1.0]]),
        draws=3000,
        chains=1,
        seed=0,
        is_non_gaussian=True,
        gradient_cost=1,
        report_progress=progress.append,
    )
    np.testing.assert_allclose(positions[0].mean(axis=0), MEAN, atol=0.15)
    np.testing.assert_allclose(np.cov(positions[0].T), COVARIANCE, rtol=0.12)
    np.testing.assert_allclose(records, 2 * positions, atol=1e-12)
    expected = [-target.compute_potential(position) for position in positions[0]]
    np.testing.assert_allclose(statistics["lp"][0], expected, atol=1e-10)
    assert sum(progress) == 3000 + count_warm_up_iterations(is_non_gaussian=True)
