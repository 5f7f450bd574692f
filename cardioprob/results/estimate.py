"""The interface between a method of inference and the functions of theta that a result reports."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

type Bounds = tuple[float, float]

UNBOUNDED: Bounds = (-np.inf, np.inf)


class Interval(NamedTuple):
    """Estimates, their standard errors and their limits."""

    estimate: np.ndarray
    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class Draws:
    """The thetas that a point estimate averages over: one for a fit, or `chains` in sequence."""

    thetas: np.ndarray
    chains: int = 1

    def average(self, values: np.ndarray) -> np.ndarray:
        """The point estimate, from values by theta."""
        return values[0] if len(values) == 1 else values.mean(axis=0)

    def split_chains(self, values: np.ndarray) -> np.ndarray:
        """Values by theta, reshaped to chain and iteration."""
        return values.reshape(self.chains, len(values) // self.chains, *values.shape[1:])

    def thin(self, max_count: int) -> "Draws":
        """About `max_count` evenly spaced draws."""
        stride = -(-len(self.thetas) // max_count)
        kept = self.split_chains(self.thetas)[:, ::stride]
        return Draws(kept.reshape(-1, kept.shape[-1]), self.chains)


class ParameterFunction(Protocol):
    """A vector-valued function of theta."""

    def evaluate_draws(self, thetas: np.ndarray) -> np.ndarray:
        """Values by theta and output."""

    def differentiate(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values at one theta, and their gradients by output."""


class Linearisation(NamedTuple):
    """Effects at one theta, with their gradients.

    `shifts`, by effect and predictor, are the gradients of the mean change of each linear
    predictor. `is_saturated` marks effects that average over a patient with a certain outcome.
    """

    values: np.ndarray
    gradients: np.ndarray
    shifts: np.ndarray
    is_slope: np.ndarray
    is_saturated: np.ndarray


class Effects(Protocol):
    """Functions of theta that are 0 where the linear predictors do not change."""

    def evaluate_draws(self, thetas: np.ndarray) -> np.ndarray:
        """Values by theta and effect."""

    def linearise(self, theta: np.ndarray) -> Linearisation:
        """All effects at one theta."""

    def evaluate_points(
        self, indices: np.ndarray, thetas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The value and gradient of effect ``indices[i]`` at ``thetas[i]``."""


class Estimate(Protocol):
    """A point, degrees of freedom, and an interval for any function of theta.

    An estimate is given the function, and evaluates it wherever its method requires. So one that
    pools others can pass the function to each of them and combine their intervals.
    """

    @property
    def point(self) -> Draws:
        """The thetas that point estimates average over."""

    @property
    def draw_count(self) -> int:
        """How many thetas a function is evaluated at in one call, which sets the chunk size."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of `tabulate_effects`."""

    def compute_dof(self, gradients: np.ndarray) -> np.ndarray:
        """Student's degrees of freedom by gradient: infinity for none, NaN if there is no test."""

    def compute_interval(
        self, function: ParameterFunction, level: float, bounds: Bounds = UNBOUNDED
    ) -> Interval:
        """The interval of each output of a function whose values lie within `bounds`."""

    def tabulate_effects(self, effects: Effects, index: pd.Index) -> pd.DataFrame:
        """95% intervals of effects or contrasts, with their tests or diagnostics."""

    def thin(self, max_count: int) -> "Estimate":
        """This estimate with about `max_count` draws, if it can drop any."""


def compute_percentile_interval(estimate: np.ndarray, values: np.ndarray, level: float) -> Interval:
    """The SD and the central quantiles of values by draw."""
    lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return Interval(estimate, values.std(axis=0, ddof=1), lower, upper)


def reconcile_test(
    lower: np.ndarray, upper: np.ndarray, p: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make 95% limits and p-values agree about 0. If either finds 0 plausible, both do."""
    is_plausible = (p >= 0.05) | ((lower <= 0) & (upper >= 0))
    return (
        np.where(is_plausible, np.minimum(lower, 0), lower),
        np.where(is_plausible, np.maximum(upper, 0), upper),
        np.where(is_plausible, np.maximum(p, 0.05), p),
    )
