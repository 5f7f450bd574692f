import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from cardioprob.distributions import TZIDP, ZIDP, DoublePoisson, SharedScaleNormal

Y = np.arange(300)


def compute_reference_pmf(mu, phi, pi=0.0, upper=None, truncate="count"):
    f = special.softmax(
        (1 - phi) * (special.xlogy(Y, Y) - Y) - special.gammaln(Y + 1) + phi * Y * np.log(mu)
    )
    f = f * (upper is None or upper >= Y)
    mixed = pi * (Y == 0) + (1 - pi) * (f / f.sum() if truncate == "count" else f)
    return mixed / mixed.sum()


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (DoublePoisson, (30.0, 2.5)),
        (ZIDP, (1.7, 0.23, 0.3)),
        (TZIDP, (1.7, 0.23, 0.3, 3)),
        (TZIDP, (4.0, 0.5, 0.2, 5, "mixture")),
    ],
)
def test_every_method_matches_the_definition(kind, arguments):
    ours, expected = kind(*arguments, validate_args=False), compute_reference_pmf(*arguments)
    np.testing.assert_allclose(np.exp(ours.log_prob(Y)), expected, atol=1e-5)
    np.testing.assert_allclose(
        ours.cdf(Y[:50] - 1), np.append(0, np.cumsum(expected)[:49]), atol=5e-5
    )
    mean = expected @ Y
    np.testing.assert_allclose(
        [ours.mean, ours.variance], [mean, expected @ (Y - mean) ** 2], rtol=1e-3
    )
    draws = ours.sample(jax.random.key(0), (20_000,))
    assert ours.support(draws).all()
    assert np.abs(np.cumsum(np.bincount(draws, minlength=300) / 20_000 - expected)).max() < 0.012


def test_parameters_broadcast_and_pass_through_jit():
    ours = TZIDP(jnp.array([[1.0], [2.0]]), jnp.array([0.5, 1.0, 2.0]), 0.1, truncate="mixture")
    assert ours.batch_shape == ours.mean.shape == ours.variance.shape == ours.cdf(1).shape == (2, 3)
    assert ours.sample(jax.random.key(0), (4,)).shape == (4, 2, 3)
    logs = jax.jit(lambda d: d.log_prob(d.enumerate_support()))(ours)
    np.testing.assert_allclose(
        np.exp(logs[:, 1, 0]), compute_reference_pmf(2.0, 0.5, 0.1, 3, "mixture")[:4], rtol=1e-4
    )


def test_the_truncated_poisson(x64):
    ours = TZIDP(3.0, 1.0, 0.0)
    assert ours.mean == pytest.approx(51 / 26, rel=1e-12)
    assert set(np.unique(ours.sample(jax.random.key(0), (2000,)))) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    "kind", [DoublePoisson, lambda mu, phi: ZIDP(mu, phi, 0.0), lambda mu, phi: TZIDP(mu, phi, 0.4)]
)
def test_a_mean_of_zero_is_never_nan(kind):
    np.testing.assert_allclose(
        kind(0.0, 0.5).log_prob(jnp.arange(3)), [0, -np.inf, -np.inf], atol=1e-6
    )
    assert np.isfinite(jax.grad(lambda mu: kind(mu, 0.5).log_prob(0))(0.0))


def test_certain_zeros():
    np.testing.assert_allclose(ZIDP(2.0, 0.5, 1.0).log_prob(jnp.arange(2)), [0, -np.inf], atol=1e-6)


def test_the_shared_scale_is_students_t(x64):
    point = np.array([0.3, -1.2, 2.0])
    expected = stats.norm.logpdf(point[0]) + stats.multivariate_t(np.zeros(2), df=3).logpdf(
        point[1:]
    )
    ours = SharedScaleNormal(np.array([0.0, 1.0, 1.0]))
    assert ours.log_prob(point) == pytest.approx(expected)
    assert stats.kstest(ours.sample(jax.random.key(0), (5000,))[:, 2], stats.t(3).cdf).pvalue > 0.01


@pytest.mark.parametrize("truncate", ["count", "mixture"])
def test_invalid_parameters_give_nan_under_jit(truncate):
    @jax.jit
    def evaluate(mu, phi, pi):
        ours = TZIDP(mu, phi, pi, truncate=truncate)
        return ours.log_prob(0), ours.log_prob(2), ours.cdf(1), ours.mean, ours.variance

    params = np.array([2.0, 0.5, 0.2]) * np.ones((7, 1))
    params[[1, 2, 3], [0, 1, 2]], params[[4, 5, 6], [0, 1, 2]] = np.nan, -1
    assert (np.isnan(evaluate(*params.T)) == (np.arange(7) > 0)).all()


@pytest.mark.parametrize(
    "settings", [(), (3,), (3, "mixture")], ids=["untruncated", "count", "mixture"]
)
def test_gradients_at_the_boundaries_match_one_sided_differences(settings, x64):
    kind = TZIDP if settings else ZIDP
    gradient = jax.jit(jax.grad(lambda params, y: kind(*params, *settings).log_prob(y)))
    for params, index, step, y in [
        ([2.0, 0.5, 0.0], 2, 1e-7, 0),
        ([2.0, 0.5, 0.0], 2, 1e-7, 2),
        ([2.0, 0.5, 1.0], 2, -1e-7, 0),
        ([2.0, 0.5, 0.0], 0, 1e-7, 0),
        ([1e-300, 1.0, 0.3], 0, 1e-7, 0),
    ]:
        before, after = (
            np.log(compute_reference_pmf(*(params + shift * np.eye(3)[index]), *settings)[y])
            for shift in (0, step)
        )
        found = gradient(np.round(params, 9), y)
        assert np.isfinite(found).all()
        assert found[index] == pytest.approx((after - before) / step, rel=1e-4)


def test_strict_jax_settings_change_no_value():
    def evaluate():
        ours = TZIDP(np.array([[1.0], [2.0]]), np.array([0.5, 1.0]), 0)
        return ours.log_prob(1), ours.cdf(1), ours.mean, ours.variance, ours.sample(key, (3,))

    key = jax.random.key(0)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        gradient = jax.grad(jax.jit(lambda mu: TZIDP(mu, 0.5, 0.1).log_prob(np.arange(3)).sum()))
        assert np.isfinite(gradient(2.0))
        with jax.transfer_guard("disallow"):
            *values, _ = evaluate()
    np.testing.assert_array_equal(values, evaluate()[:-1])
