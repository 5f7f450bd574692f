"""The package's likelihoods as NumPyro distributions, for models that it does not ship."""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.util import validate_sample

from cardioprob.errors import DataError
from cardioprob.likelihoods import DoublePoisson as DoublePoissonFamily
from cardioprob.likelihoods.family import Family, Params
from cardioprob.likelihoods.special import cap_values
from cardioprob.likelihoods.support import BINARY, POSITIVE, REAL, UNIT_INTERVAL, Support

__all__ = ["TZIDP", "ZIDP", "DoublePoisson", "FamilyDistribution", "SharedScaleNormal"]


def _with_default_promotion[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Allow the broadcasts, casts and transfers of constants that a user's settings may forbid."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with (
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
            jax.transfer_guard("allow"),
        ):
            return function(*args, **kwargs)

    return call


_CONSTRAINTS: dict[Support, constraints.Constraint] = {
    REAL: constraints.real,
    POSITIVE: constraints.positive,
    UNIT_INTERVAL: constraints.unit_interval,
    BINARY: constraints.boolean,
}


def _get_constraint(support: Support) -> constraints.Constraint:
    if support in _CONSTRAINTS:
        return _CONSTRAINTS[support]
    if support.value_count is None:
        return constraints.nonnegative_integer
    return constraints.integer_interval(0, support.value_count - 1)


class FamilyDistribution(Distribution):
    """Any `Family` as a NumPyro distribution, given the `eta` and `params` of its methods."""

    pytree_data_fields = ("eta", "params")
    pytree_aux_fields = ("family",)

    def __init__(
        self, family: Family, eta: Array, params: Params, *, validate_args: bool | None = None
    ):
        self.family, self.eta, self.params = family, eta, dict(params)
        super().__init__(batch_shape=eta.shape, validate_args=validate_args)

    @property
    def support(self) -> constraints.Constraint:  # type: ignore[override]
        return _get_constraint(self.family.support)

    @property
    @_with_default_promotion
    def mean(self) -> Array:
        return self.family.mean(self.eta, self.params)

    @_with_default_promotion
    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        return self.family.log_prob(jnp.asarray(value, self.eta.dtype), self.eta, self.params)

    @_with_default_promotion
    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        eta = jnp.broadcast_to(self.eta, self.shape(sample_shape))
        draws = self.family.sample(jnp.asarray(key), eta, self.params)
        return draws.astype(int) if self.is_discrete else draws


class DoublePoisson(Distribution):
    """Efron's double Poisson, normalised exactly.

    ``P(y) ∝ exp(-y) y^y / y! × (e mu / y)^(phi y)``

    Parameters
    ----------
    mu
        Close to the mean, unless it is small.
    phi
        Below 1 for overdispersion; 1 is the Poisson.

    Examples
    --------
    >>> from cardioprob.distributions import DoublePoisson
    >>> round(float(DoublePoisson(2.0, 1.0).variance), 3)
    2.0
    """

    arg_constraints: ClassVar[dict] = {"mu": constraints.nonnegative, "phi": constraints.positive}  # type: ignore[misc]
    pytree_aux_fields = ("family",)
    family = DoublePoissonFamily()
    pi: ArrayLike | None = None

    @_with_default_promotion
    def __init__(self, mu: ArrayLike, phi: ArrayLike, *, validate_args: bool | None = None):
        self.mu, self.phi, self.family = mu, phi, self.family
        shapes = (jnp.shape(getattr(self, name)) for name in self.arg_constraints)
        super().__init__(batch_shape=jnp.broadcast_shapes(*shapes), validate_args=validate_args)

    @property
    def support(self) -> constraints.Constraint:  # type: ignore[override]
        return _get_constraint(self.family.support)

    def _get_params(self) -> tuple:
        params = self.mu, self.phi, 0.0 if self.pi is None else self.pi
        return self.family, *map(jnp.asarray, params)

    @_with_default_promotion
    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        return _compute_log_prob(*self._get_params(), jnp.asarray(value))

    @_with_default_promotion
    def cdf(self, value: ArrayLike) -> Array:
        return _compute_cdf(*self._get_params(), jnp.asarray(value))

    @_with_default_promotion
    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        return _draw_counts(*self._get_params(), key, self.shape(sample_shape))

    @property
    @_with_default_promotion
    def mean(self) -> Array:
        return _compute_mean(*self._get_params())

    @property
    @_with_default_promotion
    def variance(self) -> Array:
        return _compute_variance(*self._get_params())


class ZIDP(DoublePoisson):
    """The zero-inflated double Poisson: ``P(y) = pi [y = 0] + (1 - pi) f(y)``."""

    arg_constraints: ClassVar[dict] = DoublePoisson.arg_constraints | {
        "pi": constraints.unit_interval
    }
    family = DoublePoissonFamily(inflated=True)

    def __init__(
        self, mu: ArrayLike, phi: ArrayLike, pi: ArrayLike, *, validate_args: bool | None = None
    ):
        self.pi = pi
        super().__init__(mu, phi, validate_args=validate_args)


class TZIDP(ZIDP):
    """The zero-inflated double Poisson on 0 to `upper`. With ``F = f(0) + … + f(upper)``:

    - ``truncate="count"``: ``P(y) = pi [y = 0] + (1 - pi) f(y) / F``
    - ``truncate="mixture"``: ``P(y) = (pi [y = 0] + (1 - pi) f(y)) / (pi + (1 - pi) F)``

    Examples
    --------
    >>> from cardioprob.distributions import TZIDP
    >>> round(float(TZIDP(3.0, 1.0, 0.0).mean) * 26, 3)
    51.0
    """

    has_enumerate_support = True

    def __init__(
        self,
        mu: ArrayLike,
        phi: ArrayLike,
        pi: ArrayLike,
        upper: int = 3,
        truncate: str = "count",
        *,
        validate_args: bool | None = None,
    ):
        if truncate not in ("count", "mixture"):
            raise DataError(f"`truncate` must be 'count' or 'mixture', not {truncate!r}.")
        if upper != int(upper) or not 1 <= upper <= 1000:
            raise DataError(f"`upper` must be a whole number from 1 to 1,000, not {upper!r}.")
        self.family = DoublePoissonFamily(True, int(upper), truncate == "mixture")
        super().__init__(mu, phi, pi, validate_args=validate_args)

    @_with_default_promotion
    def enumerate_support(self, expand: bool = True) -> Array:
        values = jnp.arange((self.family.upper or 0) + 1).reshape(-1, *(1,) * len(self.batch_shape))
        return jnp.broadcast_to(values, (len(values), *self.batch_shape)) if expand else values


class _Mixture(NamedTuple):
    """A count and its extra zeros, mixed as probabilities so that derivatives hold at pi = 0 or 1.

    Invalid parameters are replaced by harmless ones, and `validity` is NaN there and 1 elsewhere.
    """

    count_family: DoublePoissonFamily
    eta: Array
    params: Params
    zero_fraction: Array  # of structural zeros among the counts that can be observed
    log_count_fraction: Array
    is_positive: Array
    first_order: Array  # the count's P(1) at mu = 0: its value is 0, but not its derivative
    validity: Array


def _build_mixture(
    family: DoublePoissonFamily, mu: Array, phi: Array, pi: Array, shape: tuple = ()
) -> _Mixture:
    dtype = jnp.result_type(float, mu, phi, pi)
    mu, phi, pi = (jnp.asarray(param, dtype) for param in (mu, phi, pi))
    checks = mu >= 0, phi > 0, (pi >= 0) & (pi <= 1)
    validity = jnp.where(checks[0] & checks[1] & checks[2], 1, jnp.nan).astype(dtype)
    mu, phi, pi = (jnp.where(*pair, 0.5) for pair in zip(checks, (mu, phi, pi), strict=True))
    eta = jnp.where(mu > 0, phi * jnp.log(jnp.where(mu > 0, mu, 1)), -1e4)
    eta = jnp.broadcast_to(eta, jnp.broadcast_shapes(shape, validity.shape))
    log_count_fraction = jnp.where(pi < 1, jnp.log1p(-jnp.where(pi < 1, pi, 0)), -jnp.inf)
    if family.mixture:
        params = {"phi": phi, "zero_logit": jnp.zeros_like(eta), "is_mixture": jnp.ones(())}
        log_mass = -family.zero_logit(eta, params)
        log_total = _log_mix(pi, log_mass)
        log_count_fraction += log_mass - log_total
        inverse_total = jnp.exp(cap_values(-log_total, _get_max_exponent(pi)))
        pi, count_fraction = pi * inverse_total, (1 - pi) * jnp.exp(log_mass - log_total)
        pi = jnp.where(count_fraction < 0.5, 1 - count_fraction, pi)
    first_order = jnp.where((mu == 0) & (phi == 1), mu, 0)
    count = DoublePoissonFamily(upper=family.upper)
    return _Mixture(count, eta, {"phi": phi}, pi, log_count_fraction, mu > 0, first_order, validity)


def _get_max_exponent(like: Array) -> float:
    return math.log(float(jnp.finfo(like.dtype).max)) - 1


@jax.custom_jvp
def _log_mix(pi: Array, log_f: Array) -> Array:
    """log(pi + (1 - pi) f)."""
    return jnp.logaddexp(jnp.log(pi), jnp.log1p(-pi) + log_f)


@_log_mix.defjvp
def _differentiate_log_mix(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (pi, log_f), value = primals, _log_mix(*primals)
    by_pi = -jnp.expm1(log_f) * jnp.exp(cap_values(-value, _get_max_exponent(value)))
    return value, by_pi * tangents[0] + (1 - pi) * jnp.exp(log_f - value) * tangents[1]


# Compiled as wholes, so that a call outside `jit` does not dispatch hundreds of small operations.
@partial(jax.jit, static_argnums=0)
def _compute_log_prob(
    family: DoublePoissonFamily, mu: Array, phi: Array, pi: Array, value: Array
) -> Array:
    mixture = _build_mixture(family, mu, phi, pi)
    value = value.astype(mixture.eta.dtype)
    possible = _get_constraint(family.support)(value) & ((value == 0) | mixture.is_positive)
    log_f = mixture.count_family.log_prob(
        jnp.where(possible, value, 0), mixture.eta, mixture.params
    )
    log_f -= mixture.first_order
    if family.inflated:
        log_zero = _log_mix(mixture.zero_fraction, jnp.where(value == 0, log_f, 0))
        log_f = jnp.where(value == 0, log_zero, mixture.log_count_fraction + log_f)
    return jnp.where(possible, log_f, -jnp.inf) + (mixture.validity - 1)


@partial(jax.jit, static_argnums=0)
def _compute_cdf(
    family: DoublePoissonFamily, mu: Array, phi: Array, pi: Array, value: Array
) -> Array:
    mixture = _build_mixture(family, mu, phi, pi, value.shape)
    value = value.astype(mixture.eta.dtype)
    below = mixture.count_family.cdf(jnp.nan_to_num(value), mixture.eta, mixture.params)
    mixed = mixture.zero_fraction * (value >= 0) + (1 - mixture.zero_fraction) * below
    return jnp.where(jnp.isnan(value), jnp.nan, mixed) * mixture.validity


@partial(jax.jit, static_argnums=(0, 5))
def _draw_counts(
    family: DoublePoissonFamily, mu: Array, phi: Array, pi: Array, key: Array, shape: tuple
) -> Array:
    mixture, (zero_key, count_key) = (
        _build_mixture(family, mu, phi, pi, shape),
        jax.random.split(key),
    )
    counts = mixture.count_family.sample(count_key, mixture.eta, mixture.params).astype(int)
    counts = jnp.where(jax.random.bernoulli(zero_key, mixture.zero_fraction, shape), 0, counts)
    return jnp.where(jnp.isnan(mixture.validity), -1, counts)  # an integer has no NaN


@partial(jax.jit, static_argnums=0)
def _compute_mean(family: DoublePoissonFamily, mu: Array, phi: Array, pi: Array) -> Array:
    mixture = _build_mixture(family, mu, phi, pi)
    mean = mixture.count_family.mean(mixture.eta, mixture.params) + mixture.first_order
    return (1 - mixture.zero_fraction) * mean * mixture.validity


@partial(jax.jit, static_argnums=0)
def _compute_variance(family: DoublePoissonFamily, mu: Array, phi: Array, pi: Array) -> Array:
    mixture = _build_mixture(family, mu, phi, pi)
    mean = mixture.count_family.mean(mixture.eta, mixture.params)
    variance = mixture.count_family.variance(mixture.eta, mixture.params) + mixture.first_order
    return (
        (1 - mixture.zero_fraction)
        * (variance + mixture.zero_fraction * mean**2)
        * mixture.validity
    )


class SharedScaleNormal(Distribution):
    """Standard normals, of which those marked in `shared` have one unknown scale in common.

    Its square is inverse-gamma, so together they are Student's t with 3 degrees of freedom. The
    scale is integrated out, which leaves a sampler no funnel to fall into.
    """

    pytree_data_fields = ("shared",)
    support = constraints.real_vector
    dof = 3.0

    def __init__(self, shared: ArrayLike):
        self.shared = shared
        super().__init__(event_shape=jnp.shape(shared), validate_args=False)

    @_with_default_promotion
    def log_prob(self, value: Array) -> Array:
        count, squares = jnp.sum(self.shared), value**2
        shared_squares = jnp.sum(squares * self.shared, axis=-1)
        other_squares = jnp.sum(squares, axis=-1) - shared_squares
        constant = jax.lax.lgamma((self.dof + count) / 2) - jax.lax.lgamma(self.dof / 2)
        constant -= (count * jnp.log(self.dof / 2) + value.shape[-1] * jnp.log(2 * jnp.pi)) / 2
        return (
            constant
            - other_squares / 2
            - (self.dof + count) / 2 * jnp.log1p(shared_squares / self.dof)
        )

    @_with_default_promotion
    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        normal_key, scale_key = jax.random.split(jnp.asarray(key))
        squares = jax.random.normal(scale_key, (*sample_shape, int(self.dof))) ** 2
        scale = jnp.mean(squares, axis=-1, keepdims=True) ** -0.5
        normal = jax.random.normal(normal_key, self.shape(sample_shape))
        return normal * jnp.where(self.shared, scale, 1)
