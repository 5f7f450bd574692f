"""The `Estimate` of a fit and its refits to bootstrap resamples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cardioprob.results.estimate import (
    UNBOUNDED,
    Bounds,
    Draws,
    Effects,
    Interval,
    ParameterFunction,
    compute_percentile_interval,
    reconcile_test,
)
from cardioprob.results.wald_estimate import WaldEstimate
from cardioprob.results.wald_intervals import compute_wald_p


@dataclass(frozen=True, eq=False)
class BootstrapEstimate:
    """The point is that of `wald`, and intervals are percentiles over `replicate_thetas`.

    Percentiles are too narrow where few patients or clusters inform an effect. So an effect that
    is tested gets the union of its interval and that of `wald`, and the larger p-value.
    """

    wald: WaldEstimate
    replicate_thetas: np.ndarray

    @cached_property
    def _thetas(self) -> np.ndarray:
        """The fit, followed by its replicates."""
        return np.vstack([self.point.thetas, self.replicate_thetas])

    @property
    def point(self) -> Draws:
        return self.wald.point

    @property
    def draw_count(self) -> int:
        return len(self._thetas)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.wald.columns

    def compute_dof(self, gradients: np.ndarray) -> np.ndarray:
        return np.full(gradients.shape[:-1], np.inf)

    def compute_interval(
        self, function: ParameterFunction, level: float, bounds: Bounds = UNBOUNDED
    ) -> Interval:
        values = function.evaluate_draws(self._thetas)
        return compute_percentile_interval(values[0], values[1:], level)

    def tabulate_effects(self, effects: Effects, index: pd.Index) -> pd.DataFrame:
        values = effects.evaluate_draws(self._thetas)
        interval = compute_percentile_interval(values[0], values[1:], 0.95)
        if not self.wald.has_tests:
            return pd.DataFrame(interval._asdict() | {"p": np.nan}, index)
        table = self.wald.tabulate_effects(effects, index)
        lower, upper, p = reconcile_test(
            np.minimum(interval.lower, table["lower"].to_numpy()),
            np.maximum(interval.upper, table["upper"].to_numpy()),
            np.maximum(_compute_percentile_p(interval, values[1:]), table["p"].to_numpy()),
        )
        se = np.where(table["se"].isna(), np.nan, interval.se)
        return table.assign(se=se, lower=lower, upper=upper, p=p)

    def thin(self, max_count: int) -> Self:
        return self


def _compute_percentile_p(interval: Interval, replicates: np.ndarray) -> np.ndarray:
    """Two-sided p-values for 0. Beyond the last replicate, the tail is taken as normal."""
    tail = np.minimum(np.mean(replicates <= 0, axis=0), np.mean(replicates >= 0, axis=0))
    normal_p = np.minimum(compute_wald_p(interval, np.inf), 2 / (len(replicates) + 1))
    return np.maximum(2 * tail, normal_p).clip(max=1)
