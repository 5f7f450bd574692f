from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

from cardioprob.inference.modes import find_modes


class NormalMixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    def compute_potential(self, position):
        log_densities = norm.logpdf(position, self.means[:, None], self.sds[:, None]).sum(axis=1)
        return -jnp.logaddexp(*(jnp.log(self.weights) + log_densities))


def test_modes_are_distinct_and_ordered_by_mass_not_density():
    target = NormalMixture(np.array([0.2, 0.8]), np.array([-3.0, 3.0]), np.array([0.1, 0.5]))
    wide, narrow = find_modes(target, np.outer([-3.1, 2.0, 4.0], np.ones(3)))
    np.testing.assert_allclose(wide.position, 3, atol=1e-4)
    covariance = narrow.covariance_factor @ narrow.covariance_factor.T
    np.testing.assert_allclose(covariance, 0.01 * np.eye(3), atol=1e-6)
    assert wide.log_mass - narrow.log_mass == pytest.approx(np.log(4), abs=1e-4)
