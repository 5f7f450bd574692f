import jax
import numpy as np
import pytest

from cardioprob.inference.dilation import fit_dilation

GRADIENTS, SDS = np.array([[600.0], [800.0]]), np.array([100.0])


def test_log_determinant_matches_autodiff(x64):
    dilation, position = fit_dilation(np.zeros(2), GRADIENTS, SDS), np.array([0.3, 0.4])
    jacobian, log_determinant = jax.jit(jax.jacfwd(dilation.apply, has_aux=True))(position)
    assert log_determinant == pytest.approx(np.linalg.slogdet(jacobian).logabsdet)


def test_only_steep_predictors_are_dilated():
    dilation = fit_dilation(np.zeros(2), GRADIENTS, SDS)
    np.testing.assert_allclose(dilation.widths, [0.1, 1])
    np.testing.assert_allclose(dilation.factors, [100, 1])
    assert fit_dilation(np.zeros(2), GRADIENTS / 1000, SDS) is None
