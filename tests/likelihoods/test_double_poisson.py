import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pandas as pd
import pytest

from cardioprob.distributions import DoublePoisson
from cardioprob.likelihoods.double_poisson_sum import log_total

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize("one_phi", [True, False], ids=["series", "quadrature"])
def test_matches_the_mpmath_table(reference, one_phi):
    table = pd.read_csv(reference / "double_poisson.csv")
    mu, phi, y = (table[name].to_numpy(float) for name in ("mu", "phi", "y"))
    if one_phi:
        found = np.array(
            [DoublePoisson(m, p).log_prob(k) for m, p, k in zip(mu, phi, y, strict=True)]
        )
    else:
        found = np.asarray(DoublePoisson(mu, phi).log_prob(y))
    error = np.abs(found - table["log_pmf"]) / np.maximum(1, table["log_pmf"].abs())
    assert error.max() < 1e-7
    assert error[mu <= 600].max() < 1e-9


def exact_log_total(eta, phi, last):
    def term(y):
        t = y * mpmath.log(y) - y if y else 0
        return mpmath.exp(t - mpmath.loggamma(y + 1) + y * eta - phi * t)

    return mpmath.log(mpmath.fsum(term(y) for y in range(last)))


@pytest.mark.parametrize(
    ("mu", "phi", "last"),
    [(1.7, 0.23, 150), (0.1, 2.0, 30), (40.0, 0.03, 1200), (1500.0, 1.4, 2000)],
)
def test_derivatives_match_mpmath(mu, phi, last):
    point = np.array([phi * np.log(mu), phi])

    def ours(at):
        return log_total(at[:1], at[1])[0]

    with mpmath.workdps(30):
        step, (a, b) = mpmath.mpf("1e-9"), map(mpmath.mpf, point)
        f = {
            (i, j): exact_log_total(a + i * step, b + j * step, last)
            for i in (-1, 0, 1)
            for j in (-1, 0, 1)
        }
        gradient = [(f[1, 0] - f[-1, 0]) / (2 * step), (f[0, 1] - f[0, -1]) / (2 * step)]
        cross = (f[1, 1] - f[1, -1] - f[-1, 1] + f[-1, -1]) / 4
        second = [f[1, 0] - 2 * f[0, 0] + f[-1, 0], cross, cross, f[0, 1] - 2 * f[0, 0] + f[0, -1]]
        hessian = [float(value / step**2) for value in second]
    np.testing.assert_allclose(jax.jit(jax.grad(ours))(point), np.array(gradient, float), rtol=1e-8)
    np.testing.assert_allclose(jax.jit(jax.hessian(ours))(point).ravel(), hessian, rtol=1e-6)


def test_the_sum_converges_at_phi_zero_when_eta_is_negative():
    found = jax.jit(log_total)(jnp.array([-0.02]), jnp.array(0.0))[0]
    assert found == pytest.approx(float(exact_log_total(-0.02, 0, 2500)), rel=1e-10)


def test_huge_means_need_no_long_sum():
    # At phi = 1 it is the Poisson, whose log sum is mu.
    mu = 10.0 ** np.arange(-6, 16)
    np.testing.assert_allclose(jax.jit(log_total)(np.log(mu), jnp.array(1.0)), mu, rtol=1e-9)
