"""The `Estimate` of a maximum and its covariance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cardioprob.estimation.satterthwaite import Satterthwaite, normalise_rows
from cardioprob.estimation.solution import Solution
from cardioprob.results.estimate import (
    UNBOUNDED,
    Bounds,
    Draws,
    Effects,
    Interval,
    Linearisation,
    ParameterFunction,
    reconcile_test,
)
from cardioprob.results.rare_exposures import compute_exposure_dof
from cardioprob.results.wald_intervals import (
    compute_critical_value,
    compute_wald_interval,
    compute_wald_p,
)
from cardioprob.results.wald_region import Functions, find_zero_distances, maximise_over_ball

_LINEAR_SD = 0.05  # an SD of the linear predictors over which an inverse link is nearly linear


@dataclass(frozen=True, eq=False, kw_only=True)
class WaldEstimate:
    """One theta and its covariance. A function that changes along a flat direction has no interval.

    Effects take their limits and tests from the Wald region, or by the delta method if they are
    known to be linear in theta (`is_linear`) or the cohort is so large that they nearly are.
    `dof` applies to model-based errors, and `is_indicator` is as in `mark_indicators`.
    """

    solution: Solution
    patient_count: int
    is_indicator: np.ndarray
    dof: float
    has_tests: bool = True
    is_linear: bool = False

    @property
    def point(self) -> Draws:
        return Draws(self.solution.theta[None])

    @property
    def draw_count(self) -> int:
        return 1

    @property
    def columns(self) -> tuple[str, ...]:
        return (*Interval._fields, "p")

    @property
    def _satterthwaite(self) -> Satterthwaite | None:
        return self.solution.robust.satterthwaite if self.solution.robust else None

    def compute_dof(self, gradients: np.ndarray) -> np.ndarray:
        if self._satterthwaite is None:
            return np.full(gradients.shape[:-1], self.dof)
        return self._satterthwaite.compute_dof(gradients)

    def compute_difference_dof(self, differences: np.ndarray) -> np.ndarray:
        """A bound on the degrees of freedom of each difference between two groups' predictors."""
        if self.is_linear:
            return np.full(len(differences), np.inf)
        return compute_exposure_dof(
            self.solution, differences, self.is_indicator, self.patient_count
        )

    def compute_interval(
        self, function: ParameterFunction, level: float, bounds: Bounds = UNBOUNDED
    ) -> Interval:
        values, gradients = function.differentiate(self.solution.theta)
        # A shared value needs one t quantile, where an array needs one for each row.
        dof = self.dof if self._satterthwaite is None else self.compute_dof(gradients)
        return compute_wald_interval(values, self._compute_se(gradients, dof), dof, level, bounds)

    def tabulate_effects(self, effects: Effects, index: pd.Index) -> pd.DataFrame:
        local = effects.linearise(self.solution.theta)
        is_shifted = np.any(local.shifts @ self.solution.free_directions, axis=-1)
        dof = self._compute_effect_dof(local, is_shifted)
        se = self._compute_se(local.gradients, dof)
        # A patient at a limit has a gradient of 0, which is no evidence of certainty.
        is_finite = is_shifted & ~self._find_undetermined(local.shifts)
        crosses_limit = np.any(is_shifted & ~is_finite, axis=1)
        local = local._replace(shifts=local.shifts * is_finite[..., None])
        se[(local.is_saturated & crosses_limit) | ~np.isfinite(local.values)] = np.nan
        interval = compute_wald_interval(local.values, se, dof, 0.95)
        p = compute_wald_p(interval, dof)
        if not self.is_linear and len(rows := np.flatnonzero(self._find_nonlinear(local, se))):
            refined, p[rows] = self._search_region(effects, local, rows, dof[rows], p[rows])
            for column, values in zip(interval, refined, strict=True):
                column[rows] = values
        # A difference between certain outcomes is exact, but the slope of a step is not 0.
        is_exact = ~local.is_slope & (~local.gradients.any(axis=1) | np.isinf(local.values))
        is_undetermined = self._find_undetermined(local.gradients) & ~is_exact
        estimate = np.where(is_undetermined, np.nan, local.values)
        columns = interval._asdict() | {"estimate": estimate, "p": p if self.has_tests else np.nan}
        return pd.DataFrame(columns, index)

    def thin(self, max_count: int) -> Self:
        return self

    def _compute_effect_dof(self, local: Linearisation, is_shifted: np.ndarray) -> np.ndarray:
        dof = self.compute_dof(local.gradients)
        if self._satterthwaite is not None:
            # An effect is 0 where its linear predictors do not change, so they set its test.
            shift_dof = np.full(is_shifted.shape, np.inf)
            shift_dof[is_shifted] = self.compute_dof(local.shifts[is_shifted])
            dof = np.where(is_shifted.any(axis=1), shift_dof.min(axis=1), dof)
            dof = np.where(self._satterthwaite.find_lost_gradients(local.gradients), np.nan, dof)
        differences = local.shifts[:, 0] * ~local.is_slope[:, None]
        return np.minimum(dof, self.compute_difference_dof(differences))

    def _compute_se(self, gradients: np.ndarray, dof: float | np.ndarray) -> np.ndarray:
        se = np.linalg.norm(gradients @ self.solution.covariance_factor, axis=-1)
        if self.solution.robust and self.solution.robust.withheld:
            scale = np.linalg.norm(gradients @ self.solution.free_directions, axis=-1)
            se[se < 1e-6 * scale] = np.nan
        se[self._find_undetermined(gradients) | np.isnan(dof)] = np.nan
        return se

    def _find_undetermined(self, gradients: np.ndarray) -> np.ndarray:
        """Whether each gradient has a component along a flat direction, or is 0 at a limit."""
        if not self.solution.flat_directions.shape[1]:
            return np.zeros(gradients.shape[:-1], bool)
        flat_norms = np.linalg.norm(gradients @ self.solution.flat_directions, axis=-1)
        total_norms = np.linalg.norm(gradients @ self.solution.free_directions, axis=-1)
        return flat_norms >= 1e-2 * total_norms

    def _find_nonlinear(self, local: Linearisation, se: np.ndarray) -> np.ndarray:
        """Whether a standard error of each effect moves the linear predictors appreciably."""
        factor, has_error = self.solution.covariance_factor, se > 0
        steps = factor @ normalise_rows(local.gradients[has_error] @ factor).T
        # Each free direction has a sum of squares of 1 in the patients' linear predictors.
        coordinates = np.linalg.lstsq(self.solution.free_directions, steps)[0]
        step_sd = np.zeros(len(se))
        step_sd[has_error] = np.linalg.norm(coordinates, axis=0) / np.sqrt(self.patient_count)
        shift_sd = np.linalg.norm(local.shifts[:, 0] @ factor, axis=-1) * ~local.is_slope
        return has_error & (np.maximum(step_sd, shift_sd) > _LINEAR_SD)

    def _search_region(
        self,
        effects: Effects,
        local: Linearisation,
        rows: np.ndarray,
        dof: np.ndarray,
        delta_p: np.ndarray,
    ) -> tuple[Interval, np.ndarray]:
        """Limits and p-values of the effects in `rows`, from the Wald region."""
        evaluate = self._whiten_effects(effects)
        estimate = local.values[rows]
        gradients = local.gradients[rows] @ self.solution.covariance_factor
        se, ascent = np.linalg.norm(gradients, axis=1), normalise_rows(gradients)
        radii = compute_critical_value(dof, 0.95) + np.zeros(len(rows))
        null_points = self._find_null_points(local.shifts[rows])
        second_start = -np.sign(estimate)[:, None] * normalise_rows(null_points)
        second_start[np.abs(np.vecdot(second_start, ascent)) > 0.9] = 0
        signs = np.repeat([-1.0, 1.0], len(rows))
        starts = [np.vstack([-start, start]) for start in (ascent, second_start)]
        extremes = maximise_over_ball(evaluate, np.tile(rows, 2), signs, np.tile(radii, 2), starts)
        lower, upper = np.split(signs * np.maximum(extremes, signs * np.tile(estimate, 2)), 2)

        p = delta_p
        if self.has_tests:
            distances = find_zero_distances(evaluate, rows, null_points)
            retry = np.abs(estimate) / se < 0.9 * distances
            linear_zeros = -(estimate / se)[retry, None] * ascent[retry]
            retried_distances = find_zero_distances(evaluate, rows[retry], linear_zeros)
            distances[retry] = np.minimum(distances[retry], retried_distances)
            p = np.where(np.isinf(distances), p, 2 * stdtr(dof, -distances))
            lower, upper, p = reconcile_test(lower, upper, p)
        # Near a stationary point of the effect, the delta method's error is far too small.
        implied_se = (upper - lower) / (2 * radii)
        return Interval(estimate, np.where(implied_se > 1.5 * se, implied_se, se), lower, upper), p

    def _whiten_effects(self, effects: Effects) -> Functions:
        """The effects as functions of u, where theta is ``estimate + covariance_factor @ u``."""
        theta, factor = self.solution.theta, self.solution.covariance_factor

        def evaluate(indices: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if not len(indices):
                return np.zeros(0), points
            with np.errstate(all="ignore"):
                values, gradients = effects.evaluate_points(indices, theta + points @ factor.T)
                return values, gradients @ factor

        return evaluate

    def _find_null_points(self, shifts: np.ndarray) -> np.ndarray:
        """The nearest u at which no linear predictor changes: usually the nearest zero too."""
        factor = self.solution.covariance_factor
        # A frozen parameter may hold a huge surrogate.
        free_theta = self.solution.theta * factor.any(axis=1)
        return -np.matvec(np.linalg.pinv(shifts @ factor, 1e-10), shifts @ free_theta)
