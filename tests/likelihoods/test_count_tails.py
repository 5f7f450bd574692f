import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from cardioprob.likelihoods import DoublePoisson, NegativeBinomial, Poisson, high, low
from cardioprob.likelihoods.count_sampling import compute_poisson_quantile
from cardioprob.likelihoods.counts import CountFamily

pytestmark = pytest.mark.usefixtures("x64")
compute_tails = jax.jit(CountFamily.log_tails, static_argnums=0)
sample_counts = jax.jit(CountFamily.sample, static_argnums=0)
DEVIATES = np.array([-30, -8, -3, -1, 0, 0.3, 2, 6, 12, 25])


def compute_double_poisson_log_pmf(mu, phi, size):
    y = np.arange(size)
    entropy = special.xlogy(y, y) - y
    return special.log_softmax((1 - phi) * entropy - special.gammaln(y + 1) + phi * y * np.log(mu))


@pytest.mark.parametrize("alpha", [None, 1e-4, 0.01, 0.4, 3.0, 200.0])
def test_log_tails_match_scipy(alpha):
    mu = np.array([1e-3, 0.7, 6, 45, 130, 2e3, 2e5, 1e8])[:, None]
    reference = (
        stats.poisson(mu) if alpha is None else stats.nbinom(1 / alpha, 1 / (1 + alpha * mu))
    )
    y = np.maximum(np.round(mu + DEVIATES * np.maximum(reference.std(), 1)), 0)
    family = Poisson() if alpha is None else NegativeBinomial()
    actual = compute_tails(family, y, np.log(mu), {"alpha": np.array(alpha or 0.0)})
    with np.errstate(divide="ignore"):
        expected = np.log([reference.cdf(y - 1), reference.sf(y)])
    if alpha is None:  # SciPy's incomplete gamma function is 30% off at a mean of 1e8 and z = 6
        log_pmf = stats.poisson.logpmf(y[-1, :, None] + np.arange(1, 400_000), 1e8)
        expected[1, -1, 7:] = special.logsumexp(log_pmf[7:], axis=1)
    assert (np.isneginf(actual[0]) == (y == 0)).all()
    representable = expected > -650
    error = np.asarray(actual)[representable] - expected[representable]
    # The log-probabilities themselves round in proportion to y log y.
    tolerance = np.broadcast_to(2e-7 + 3e-14 * np.maximum(y, mu + reference.std()), expected.shape)
    np.testing.assert_array_less(np.abs(error), tolerance[representable])


@pytest.mark.parametrize(
    ("mu", "phi"), [(2.0, 1.0), (3.6, 900.0), (300.0, 4.0), (50.0, 0.01), (2e4, 1e-3), (1e5, 0.5)]
)
def test_double_poisson_tails_match_direct_summation(mu, phi):
    log_pmf = compute_double_poisson_log_pmf(mu, phi, 400_000)
    y = np.clip(np.round(mu + 2 * DEVIATES * max(np.sqrt(mu / phi), 3)), 0, None).astype(int)
    expected = [[special.logsumexp(log_pmf[:k]), special.logsumexp(log_pmf[k + 1 :])] for k in y]
    eta, params = np.array([phi * np.log(mu)]), {"phi": np.array(phi)}
    actual = compute_tails(DoublePoisson(), y * 1.0, eta, params)
    np.testing.assert_allclose(actual.T, expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(("upper", "mixture"), [(None, False), (3, False), (3, True)])
def test_zero_inflated_tails_match_definition(upper, mixture):
    pmf = stats.poisson.pmf(np.arange((upper or 99) + 1), 2.6)
    pmf = 0.3 * (np.arange(len(pmf)) == 0) + 0.7 * (pmf if mixture else pmf / pmf.sum())
    pmf /= pmf.sum()
    y, params = np.arange(-1, 6), {"zero_logit": special.logit([0.3]), "is_mixture": 1.0}
    actual = compute_tails(Poisson(True, upper, mixture), y * 1.0, np.log([2.6]), params)
    expected = [[pmf[: max(k, 0)].sum(), pmf[k + 1 :].sum()] for k in y]
    np.testing.assert_allclose(np.exp(actual).T, expected, rtol=1e-12)


@pytest.mark.parametrize("rate", [500.0, 1e4, 1e8])
def test_poisson_quantile_matches_scipy(rate):
    y = np.round(rate + np.sqrt(rate) * np.linspace(-4, 4, 41))
    margin = 1e-7 * 500 / rate
    for error, expected in ((-margin, y), (margin, y + 1)):
        z = stats.norm.ppf(stats.poisson.cdf(y, rate) + error)
        np.testing.assert_array_equal(compute_poisson_quantile(z, rate), expected)


@pytest.mark.parametrize("mu", [1e3, 1e8, 1e14])
@pytest.mark.parametrize("kernel", ["poisson", "negbin", "double_poisson"])
def test_samples_have_the_variance_of_a_large_mean(kernel, mu):
    dispersion = 0.5 if kernel == "double_poisson" else max(1 / mu, 1e-12)
    variance = {"poisson": mu, "negbin": mu + dispersion * mu**2, "double_poisson": 2 * mu}[kernel]
    eta = np.full(20_000, np.log(mu) * (0.5 if kernel == "double_poisson" else 1))
    family = {"poisson": Poisson, "negbin": NegativeBinomial, "double_poisson": DoublePoisson}[
        kernel
    ]()
    params = dict.fromkeys(family.params, np.array(dispersion))
    draws = np.asarray(sample_counts(family, jax.random.key(0), eta, params))
    standardised = (draws - mu) / np.sqrt(variance)
    np.testing.assert_allclose([standardised.mean(), standardised.var()], [0, 1], atol=0.035)


@pytest.mark.parametrize(("mu", "phi"), [(1e-30, 1e-3), (50.0, 0.01), (2e4, 1e-3), (600.4, 3e3)])
def test_double_poisson_samples_follow_the_cdf(mu, phi):
    cdf = 0.2 + 0.8 * np.exp(compute_double_poisson_log_pmf(mu, phi, 100_000)).cumsum()
    eta = np.full(20_000, phi * np.log(mu))
    params = {"phi": np.array(phi), "zero_logit": special.logit(0.2)}
    draws = sample_counts(DoublePoisson(True), jax.random.key(1), eta, params)
    empirical = np.bincount(np.asarray(draws, int), minlength=len(cdf)).cumsum() / 20_000
    assert np.abs(empirical - cdf).max() < 1.63 / np.sqrt(20_000)  # Kolmogorov's 1% point


@pytest.mark.parametrize("as_array", [np.array, jnp.array])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint64"])
def test_memberships_of_integer_arrays_do_not_overflow(as_array, dtype):
    x = as_array([20, 30, 120], dtype)
    np.testing.assert_allclose(high(x, 25, 45), [0, 0.25, 1])
    np.testing.assert_allclose(low(x, -100, 300), [0.7, 0.675, 0.45])
    np.testing.assert_allclose(high(30, x[0], x[2]), 0.1)
