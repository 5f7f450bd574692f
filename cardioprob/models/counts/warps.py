"""The warps of the count models' default priors. They act on theta with or without padding."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array

from cardioprob.bayes.warps import Warp, find_param_slice
from cardioprob.design.transform import INTERCEPT, SLOPE
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.models.counts.indices import INTERCEPT_COLUMN


@dataclass(frozen=True)
class LogNormalDispersion(Warp[CountFamily]):
    """The dispersion is `minimum` plus a lognormal. Theta holds its square root."""

    minimum: float = 0.0

    def apply(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        index = _find_dispersion_index(family, theta)
        return theta.at[index].set(jnp.sqrt(self.minimum + jnp.exp(theta[index])))

    def invert(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        index = _find_dispersion_index(family, theta)
        return theta.at[index].set(jnp.log(theta[index] ** 2 - self.minimum))


@dataclass(frozen=True)
class NaturalCoefficients(Warp[CountFamily]):
    """From the coefficients of log mu to those of phi log mu."""

    block: ClassVar[int] = SLOPE

    def apply(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        root = theta[_find_dispersion_index(family, theta)]
        return theta.at[: _count_columns(family, theta)].multiply(root**2)

    def invert(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        root = theta[_find_dispersion_index(family, theta)]
        return theta.at[: _count_columns(family, theta)].multiply(root**-2)


@dataclass(frozen=True)
class _MixtureWarp(Warp[CountFamily]):
    """A warp that depends on the mixture's shift. `is_eta_scaled` is the kernel's."""

    is_eta_scaled: bool

    def _linearise_shift(self, family: CountFamily, theta: Array) -> tuple[Array, Array]:
        """The shift of the zero logit at the average patient, and its derivative in `eta`."""
        coefficients, scalars = family.split_theta(theta)
        count_part = coefficients[0]
        scale = theta[_find_dispersion_index(family, theta)] ** 2 if self.is_eta_scaled else 1.0
        step = 0.1 * scale
        etas = count_part[INTERCEPT_COLUMN] + step * jnp.array([-1.0, 0.0, 1.0], theta.dtype)
        params = family.name_scalars(scalars) | {"zero_logit": jnp.zeros_like(etas)}
        below, shift, above = family.zero_logit(etas, params)
        return shift, (above - below) / (2 * step)


@dataclass(frozen=True)
class ShrunkenCountSlopes(_MixtureWarp):
    """Shrink the count slopes where the shift is steep, since they then change pi strongly."""

    block: ClassVar[int] = SLOPE

    def apply(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        return theta / self._compute_divisors(family, theta)

    def invert(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        return theta * self._compute_divisors(family, theta)

    def _compute_divisors(self, family: CountFamily, theta: Array) -> Array:
        _, derivative = self._linearise_shift(family, theta)
        slopes = slice(INTERCEPT_COLUMN + 1, _count_columns(family, theta))
        return jnp.ones_like(theta).at[slopes].set(jnp.hypot(1, derivative))


@dataclass(frozen=True)
class ObservedZeroLogit(_MixtureWarp):
    """Put the zero part's prior on the observed logit, which includes the mixture's shift."""

    block: ClassVar[int] = INTERCEPT + SLOPE

    def apply(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        return theta - self._compute_shifts(family, theta, free_mask)

    def invert(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        return theta + self._compute_shifts(family, theta, free_mask)

    def _compute_shifts(self, family: CountFamily, theta: Array, free_mask: Array) -> Array:
        column_count = _count_columns(family, theta)
        count_part, zero_part = theta[:column_count], slice(column_count, 2 * column_count)
        is_in_zero_part = free_mask[zero_part]
        shift, derivative = self._linearise_shift(family, theta)
        shifts = (derivative * count_part * is_in_zero_part).at[INTERCEPT_COLUMN].set(shift)
        return jnp.zeros_like(theta).at[zero_part].set(shifts)


def _find_dispersion_index(family: CountFamily, theta: Array) -> int:
    (name,) = family.params
    return find_param_slice(family, name, len(theta)).start


def _count_columns(family: CountFamily, theta: Array) -> int:
    coefficients, _ = family.split_theta(theta)
    return coefficients.shape[1]
