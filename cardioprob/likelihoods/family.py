"""The interface of a likelihood: what it must define, and what is derived from that."""

__lazy_modules__ = ["numpyro.distributions"]

from collections.abc import Mapping, Sequence
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpyro.distributions import Distribution

from cardioprob.errors import DataError
from cardioprob.likelihoods.support import AnyArray, Interval, Support, get_namespace

PerRow = Float[Array, "*rows"]
type Params = Mapping[str, Array]
# A list, where speed matters: XLA does not vectorise the loops that join and split a stack.
type Predictors = Sequence[Array] | Array


class Family:
    """The distribution of one patient's outcome, given a linear predictor and named parameters.

    A subclass declares `support` and defines `log_prob`, `mean` and `sample` in JAX, elementwise
    over patients. `cdf` and `guess_params` are optional. Pass an instance to `cp.Regression`.

    Attributes
    ----------
    support
        The outcome's values: `REAL`, `POSITIVE`, `UNIT_INTERVAL`, `BINARY` or `COUNTS` from
        `cardioprob.likelihoods`. It decides how the outcome is read and which metrics score it.
    params
        The parameters that all patients share, each `REAL`, `POSITIVE` or `UNIT_INTERVAL`.
    linear_params
        The names of further linear predictors, one for each part of the formula after a ``|``.
        Their values are passed in `params`, with one for each patient.
    link
        ``"identity"``, ``"log"`` or ``"logit"`` if `eta` is that function of the mean.
    priors
        NumPyro distributions for any of `params`, in place of the default priors.

    Examples
    --------
    >>> import jax
    >>> import cardioprob as cp
    >>> class Probit(cp.Family):
    ...     support = cp.likelihoods.BINARY
    ...
    ...     def log_prob(self, outcome, eta, params):
    ...         return jax.scipy.stats.norm.logcdf((2 * outcome - 1) * eta)
    ...
    ...     def mean(self, eta, params):
    ...         return jax.scipy.stats.norm.cdf(eta)
    ...
    ...     def sample(self, key, eta, params):
    ...         return eta + jax.random.normal(key, eta.shape) > 0
    >>> fit = cp.Regression("death ~ age", Probit()).fit(cp.datasets.heart_failure())
    >>> fit.params.round(3).to_dict()
    {'Intercept': -2.205, 'age': 0.028}
    """

    @property
    def support(self) -> Support:
        raise DataError(
            f"{type(self).__name__} must declare its support, as in "
            "support = cp.likelihoods.POSITIVE."
        )

    @property
    def params(self) -> Mapping[str, Interval]:
        return {}

    @property
    def linear_params(self) -> tuple[str, ...]:
        return ()

    @property
    def link(self) -> Literal["identity", "log", "logit"] | None:
        return None

    @property
    def priors(self) -> "Mapping[str, Distribution]":
        return {}

    def log_prob(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        """The log-density or log-probability of each outcome, with all its constants."""
        raise self._report_missing("log_prob", "a fit")

    def mean(self, eta: PerRow, params: Params) -> PerRow:
        """The expected outcome."""
        raise self._report_missing("mean", "prediction")

    def sample(self, key: Array, eta: PerRow, params: Params) -> PerRow:
        """One random outcome for each element of `eta`."""
        raise self._report_missing("sample", "simulation")

    def cdf(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        """P(Y ≤ outcome). The default sums the probabilities of a finite support."""
        if self.support.value_count is None:
            raise self._report_missing("cdf", "a quantile residual")
        return -jnp.expm1(self.log_tails(outcome, eta, params)[1])

    def guess_params(self, mean: float, sd: float) -> Mapping[str, float]:
        """Start values of ``"eta"`` or any of `params`, from the outcome's mean and SD.

        Those that are left out are found by a coordinate search of the likelihood.
        """
        return {}

    # Derived quantities, which a family overrides only for speed or accuracy.

    def log_kernel(self, outcome: Array, eta: PerRow, params: Params) -> PerRow:
        """`log_prob` less `log_constant`."""
        return self.log_prob(outcome, eta, params)

    def log_constant(self, outcome: Array) -> PerRow:
        """A term of `log_prob` with no parameter in it, which the optimiser skips."""
        return jnp.zeros_like(outcome)

    def log_tails(self, outcome: Array, eta: PerRow, params: Params) -> Array:
        """log P(Y < outcome) and log P(Y > outcome), stacked."""
        if (value_count := self.support.value_count) is None:
            at_or_below = self.cdf(outcome, eta, params)
            below = at_or_below
            if self.support.is_discrete:
                below = jnp.where(outcome > 0, self.cdf(outcome - 1, eta, params), 0)
            return jnp.stack([jnp.log(below), jnp.log1p(-at_or_below)])
        zeros = jnp.zeros_like(outcome + eta)
        values = jnp.add.outer(jnp.arange(value_count, dtype=zeros.dtype), zeros)
        logs = jax.vmap(lambda value: self.log_prob(value, eta, params))(values)
        sides = jnp.stack([values < outcome, values > outcome])
        return jax.nn.logsumexp(jnp.where(sides, logs, -jnp.inf), axis=1)

    def compute_expected_information(self, scalars: AnyArray) -> AnyArray | None:
        """The information in the predictors and scalars, if it is the same for every patient."""
        return None

    def get_thresholds(self, scalars: np.ndarray) -> np.ndarray:
        """The values of `eta` near which a discrete outcome is uncertain, in increasing order."""
        return np.zeros(1)

    def add_offsets(self, predictors: Predictors, offsets: Array, params: Params) -> list[Array]:
        """Complete the linear predictors with each row's offsets."""
        return [predictor + offsets[part] for part, predictor in enumerate(predictors)]

    # Theta holds one row of coefficients for each linear predictor, then the scalars: `params` on
    # the real line, followed by the `switches`.

    @property
    def switches(self) -> tuple[str, ...]:
        """Fixed settings that are passed in `params`, so that they cause no compilation."""
        return ()

    @property
    def predictor_count(self) -> int:
        return 1 + len(self.linear_params)

    @property
    def scalar_count(self) -> int:
        return sum(interval.size or 1 for interval in self.params.values())

    @property
    def switch_count(self) -> int:
        return len(self.switches)

    def split_theta[A: AnyArray](self, theta: A) -> tuple[A, A]:
        """Coefficients by predictor and column, and the scalars. Leading axes are kept."""
        end = theta.shape[-1] - self.scalar_count - self.switch_count
        coefficients, scalars = get_namespace(theta).split(theta, [end], axis=-1)
        shape = (*theta.shape[:-1], self.predictor_count, end // self.predictor_count)
        return coefficients.reshape(shape), scalars

    def name_scalars[A: AnyArray](self, scalars: A) -> dict[str, A]:
        """The constrained parameters and the switches by name, from the last axis of `scalars`."""
        named, start = {}, 0
        for name, interval in self.params.items():
            index = start if interval.size is None else slice(start, start + interval.size)
            named[name] = interval.constrain(scalars[..., index])
            start += interval.size or 1
        named |= {name: scalars[..., start + index] for index, name in enumerate(self.switches)}
        return named  # type: ignore[return-value]

    def build_arguments(
        self, predictors: Predictors, offsets: Array, scalars: Array
    ) -> tuple[PerRow, Params]:
        """The `eta` and `params` that the family's methods take."""
        params = self.name_scalars(scalars)
        eta, *others = self.add_offsets(predictors, offsets, params)
        return eta, params | dict(zip(self.linear_params, others, strict=True))

    def constrain_params[A: AnyArray](self, theta: A) -> A:
        """Theta with its scalars in their own ranges. Leading axes are kept."""
        return self._map_scalars(theta, is_inverse=False)

    def unconstrain_params[A: AnyArray](self, constrained: A) -> A:
        """The inverse of `constrain_params`."""
        return self._map_scalars(constrained, is_inverse=True)

    def _map_scalars[A: AnyArray](self, theta: A, *, is_inverse: bool) -> A:
        if not self.params:
            return theta
        xp, start = get_namespace(theta), theta.shape[-1] - self.scalar_count - self.switch_count
        parts = [theta[..., :start]]
        for interval in self.params.values():
            end = start + (interval.size or 1)
            transform = interval.unconstrain if is_inverse else interval.constrain
            parts.append(transform(theta[..., start:end]))
            start = end
        return xp.concat([*parts, theta[..., start:]], axis=-1)

    def _report_missing(self, method: str, purpose: str) -> DataError:
        return DataError(f"{type(self).__name__} has no {method} method, which {purpose} needs.")

    # Equal families share compiled programs, so equality must cover all that a family computes.

    def __init_subclass__(cls) -> None:
        # `dataclass` keeps methods that a class has already, and its own would ignore the digest.
        for name in ("__eq__", "__hash__"):
            setattr(cls, name, getattr(Family, name))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def _get_key(self) -> tuple[type, object]:
        """The digest that `freeze_family` recorded, the fields of our own, or else the identity."""
        if self.is_built_in:
            return type(self), tuple(vars(self).values())
        return type(self), vars(self).get("_digest", id(self))

    @property
    def is_built_in(self) -> bool:
        """Whether the class is one of this package's, whose fields determine what it computes."""
        return type(self).__module__.startswith("cardioprob.likelihoods.")
