"""The sets in which outcomes and parameters lie. Higher layers dispatch on their types."""

import math
from dataclasses import dataclass, replace
from types import ModuleType
from typing import ClassVar, Literal

import numpy as np
from jaxtyping import Array

type AnyArray = np.ndarray | Array


@dataclass(frozen=True)
class Support:
    """The values that an outcome can take."""

    is_discrete: ClassVar[bool] = True

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the expected outcome."""
        raise NotImplementedError

    @property
    def value_count(self) -> int | None:
        """The number of possible values, which are coded 0, 1, …; None if it is infinite."""
        return None


@dataclass(frozen=True)
class Interval(Support):
    """An open interval: the support of a continuous outcome, or the range of a parameter.

    `transform` maps the real line onto it. A parameter with a `size` is a vector.
    """

    lower: float
    upper: float
    transform: Literal["identity", "exp", "square", "sigmoid"]
    size: int | None = None
    is_discrete: ClassVar[bool] = False

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lower, self.upper

    def repeat(self, size: int) -> "Interval":
        """The range of a vector of `size` parameters."""
        return replace(self, size=size)

    def constrain[A: AnyArray](self, unconstrained: A) -> A:
        """Map real numbers into the interval. It is analytic, so the complex step applies."""
        return _TRANSFORMS[self.transform][0](get_namespace(unconstrained), unconstrained)

    def unconstrain[A: AnyArray](self, constrained: A) -> A:
        """The inverse of `constrain`."""
        return _TRANSFORMS[self.transform][1](get_namespace(constrained), constrained)


@dataclass(frozen=True)
class Binary(Support):
    """A non-event and an event, coded 0 and 1."""

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def value_count(self) -> int:
        return 2


@dataclass(frozen=True)
class Counts(Support):
    """The integers from 0, up to `upper` if it is given."""

    upper: int | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, self.upper or math.inf

    @property
    def value_count(self) -> int | None:
        return None if self.upper is None else self.upper + 1


@dataclass(frozen=True)
class OrderedClasses(Support):
    """Classes coded 0, 1, …, which count as `values` in the expected outcome."""

    values: tuple[float, ...] = ()

    @property
    def bounds(self) -> tuple[float, float]:
        return self.values[0], self.values[-1]

    @property
    def value_count(self) -> int:
        return len(self.values)


def get_namespace(array: AnyArray) -> ModuleType:
    """`numpy` or `jax.numpy`, so that a function of NumPy arrays makes no JAX call."""
    return array.__array_namespace__()


_TRANSFORMS = {
    "identity": (lambda xp, x: x, lambda xp, x: x),
    "exp": (lambda xp, x: xp.exp(x), lambda xp, x: xp.log(x)),
    "square": (lambda xp, x: x * x, lambda xp, x: xp.sqrt(x)),
    "sigmoid": (lambda xp, x: 1 / (1 + xp.exp(-x)), lambda xp, x: xp.log(x / (1 - x))),
}

REAL = Interval(-math.inf, math.inf, "identity")
POSITIVE = Interval(0.0, math.inf, "exp")
UNIT_INTERVAL = Interval(0.0, 1.0, "sigmoid")
NON_NEGATIVE = Interval(0.0, math.inf, "square")
"""For a parameter whose maximum can lie at 0, which the square makes a stationary point."""
BINARY = Binary()
COUNTS = Counts()
