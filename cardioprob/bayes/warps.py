"""Invertible maps of theta, which turn normal coordinates into a default prior."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array

from cardioprob.design.transform import INTERCEPT, SCALAR
from cardioprob.likelihoods import Family, LearnedScore, ProportionalOdds
from cardioprob.likelihoods.special import softplus


@dataclass(frozen=True)
class Warp[F: Family]:
    """A map of one `block` of theta, which may depend on the blocks before it.

    The blocks are the scalars, then the slopes and the intercept of each linear predictor.
    `free_mask` marks the elements of theta that are random under the prior.
    """

    block: ClassVar[int] = SCALAR

    def apply(self, family: F, theta: Array, free_mask: Array) -> Array:
        """Theta with its block mapped."""
        raise NotImplementedError

    def invert(self, family: F, theta: Array, free_mask: Array) -> Array:
        """The theta that `apply` maps to `theta`."""
        raise NotImplementedError

    def find_ordered_params(self, family: F) -> range:
        """Negative indices of the named parameters that must exceed their predecessor."""
        return range(0)


type Warps = tuple[Warp[Any], ...]
"""The warps of one model, whose family has the type that they take."""


def find_param_slice(family: Family, name: str, theta_size: int) -> slice:
    """The elements of a theta of this size that hold one of the family's `params`."""
    start = theta_size - family.scalar_count - family.switch_count
    for other_name, interval in family.params.items():
        stop = start + (interval.size or 1)
        if other_name == name:
            return slice(start, stop)
        start = stop
    raise KeyError(name)


@dataclass(frozen=True)
class OrderedCuts(Warp[ProportionalOdds]):
    """Cut points, from the first one and the logs of their differences."""

    block: ClassVar[int] = INTERCEPT

    def apply(self, family: ProportionalOdds, theta: Array, free_mask: Array) -> Array:
        first = find_param_slice(family, "cuts", len(theta)).start
        unchanged, log_differences = jnp.split(theta, [first + 1])
        return jnp.concat([unchanged, unchanged[first] + jnp.cumsum(jnp.exp(log_differences))])

    def invert(self, family: ProportionalOdds, theta: Array, free_mask: Array) -> Array:
        cuts = find_param_slice(family, "cuts", len(theta))
        return theta.at[cuts.start + 1 : cuts.stop].set(jnp.log(jnp.diff(theta[cuts])))

    def find_ordered_params(self, family: ProportionalOdds) -> range:
        return range(1 - family.scalar_count, 0)


@dataclass(frozen=True)
class PositiveWeights(Warp[LearnedScore]):
    """A learned fuzzy score's weights, through softplus. Theta holds their square roots."""

    def apply(self, family: LearnedScore, theta: Array, free_mask: Array) -> Array:
        roots = find_param_slice(family, "weights", len(theta))
        return theta.at[roots].set(jnp.sqrt(softplus(theta[roots])))

    def invert(self, family: LearnedScore, theta: Array, free_mask: Array) -> Array:
        roots = find_param_slice(family, "weights", len(theta))
        weights = theta[roots] ** 2
        return theta.at[roots].set(weights + jnp.log(-jnp.expm1(-weights)))

    def find_ordered_params(self, family: LearnedScore) -> range:
        return range(1 - 2 * family.term_count, 0, 2)  # the upper knots
