"""Intervals that include 0 where only a constraint on a parameter's sign would exclude it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cardioprob.results.estimate import (
    UNBOUNDED,
    Bounds,
    Draws,
    Effects,
    Estimate,
    Interval,
    ParameterFunction,
)

# A normal likelihood truncated at 0 has about this ratio of its 2.5% quantile to its median when
# its maximum is 2 standard errors from 0.
_SUPPORTED_RATIO = 1 / 6


@dataclass(frozen=True, eq=False)
class EstimateWithNull:
    """The `base` estimate, whose effects also span the case that theta's `null_indices` are 0."""

    base: Estimate
    null_indices: np.ndarray

    @property
    def point(self) -> Draws:
        return self.base.point

    @property
    def draw_count(self) -> int:
        return self.base.draw_count

    @property
    def columns(self) -> tuple[str, ...]:
        return self.base.columns

    def compute_dof(self, gradients: np.ndarray) -> np.ndarray:
        return self.base.compute_dof(gradients)

    def compute_interval(
        self, function: ParameterFunction, level: float, bounds: Bounds = UNBOUNDED
    ) -> Interval:
        return self.base.compute_interval(function, level, bounds)

    def tabulate_effects(self, effects: Effects, index: pd.Index) -> pd.DataFrame:
        table = self.base.tabulate_effects(effects, index)
        null_thetas = self.point.thetas.copy()
        null_thetas[:, self.null_indices] = 0
        values = effects.evaluate_draws(null_thetas)
        values = np.where(np.abs(values) < 1e-9 * table["se"].to_numpy(), 0, values)
        lower, upper = np.quantile(values, [0.025, 0.975], axis=0)
        return table.assign(
            lower=np.minimum(table["lower"], lower), upper=np.maximum(table["upper"], upper)
        )

    def thin(self, max_count: int) -> "EstimateWithNull":
        return EstimateWithNull(self.base.thin(max_count), self.null_indices)


def find_unsupported_params(positive_draws: pd.DataFrame) -> list[str]:
    """The positive parameters whose posterior is not separated from 0."""
    ratios = positive_draws.quantile(0.025) / positive_draws.median()
    return list(ratios.index[ratios < _SUPPORTED_RATIO])


def extend_to_zero(summary: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The summary with 0 inside the intervals of these parameters."""
    is_named, lower, upper = summary.index.isin(names), summary["lower"], summary["upper"]
    return summary.assign(
        lower=lower.mask(is_named & (lower > 0), 0), upper=upper.mask(is_named & (upper < 0), 0)
    )
