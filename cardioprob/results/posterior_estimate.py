"""The `Estimate` of posterior draws."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cardioprob.inference import diagnostics
from cardioprob.results.estimate import (
    UNBOUNDED,
    Bounds,
    Draws,
    Effects,
    Interval,
    ParameterFunction,
    compute_percentile_interval,
)


@dataclass(frozen=True, eq=False)
class PosteriorEstimate:
    """The estimate is the posterior mean, and the interval is central."""

    point: Draws

    @property
    def draw_count(self) -> int:
        return len(self.point.thetas)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*Interval._fields, "r_hat", "ess")

    def compute_dof(self, gradients: np.ndarray) -> np.ndarray:
        return np.full(gradients.shape[:-1], np.inf)

    def compute_interval(
        self, function: ParameterFunction, level: float, bounds: Bounds = UNBOUNDED
    ) -> Interval:
        values = function.evaluate_draws(self.point.thetas)
        return compute_percentile_interval(self.point.average(values), values, level)

    def tabulate_effects(self, effects: Effects, index: pd.Index) -> pd.DataFrame:
        return self.tabulate_values(effects.evaluate_draws(self.point.thetas), index)

    def tabulate_values(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """95% intervals and convergence diagnostics, from values by draw."""
        interval = compute_percentile_interval(self.point.average(values), values, 0.95)
        convergence = diagnostics.compute_convergence(self.point.split_chains(values))
        return pd.DataFrame(interval._asdict() | convergence, index=index)

    def thin(self, max_count: int) -> "PosteriorEstimate":
        return PosteriorEstimate(self.point.thin(max_count))
