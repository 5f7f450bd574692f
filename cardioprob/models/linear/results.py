"""The results of least squares. A fit and a posterior bind the functions that they share."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from cardioprob.data.cohort import Cohort, Data
from cardioprob.models.linear.least_squares import LeastSquaresSolution
from cardioprob.models.linear.predictive_limits import compute_predictive_limits
from cardioprob.options import check_level
from cardioprob.results.equation import Equation, format_predictor, format_value
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior
from cardioprob.results.prediction import predict_estimates, predict_intervals
from cardioprob.results.quantity import Quantity
from cardioprob.results.result import Result
from cardioprob.results.wald_intervals import compute_critical_value, compute_wald_interval


def _tabulate_prediction_interval(
    self: "LinearFit | LinearPosterior", data: Data, *, interval: float = 0.95
) -> pd.DataFrame:
    """Where a new patient's own outcome will lie: `estimate`, `lower` and `upper`.

    It adds the residual scatter to the uncertainty of the mean, which `predict` gives.
    """
    check_level(interval)
    cohort = self.read(data)
    values, index = cohort.restore(self._predict_outcome_intervals(cohort, interval))
    return pd.DataFrame(values, index, ["estimate", "lower", "upper"])


def _build_linear_equation(self: Result) -> Equation:
    mean = format_predictor(self.spec.design, self._coefficients, self._outcome_name)
    return Equation([mean, f"sigma = {format_value(self.params['sigma'])}"])


class LinearFit(Fit):
    """A least-squares fit."""

    solution: LeastSquaresSolution

    prediction_interval = _tabulate_prediction_interval
    _build_equation = _build_linear_equation

    @property
    def loss(self) -> float:
        """The sum of squared residuals, on the scale of `params`."""
        return self.n * float(self.params["sigma"]) ** 2

    @property
    def residual_sd(self) -> float:
        """The root of RSS / (n - p), in the outcome's units."""
        return self.solution.residual_sd * self.spec.outcome.scale

    @property
    def r2(self) -> float:
        """The apparent R²: about the mean if the design spans a constant, and otherwise about 0."""
        return 1 - self.solution.rss / (self.solution.tss or np.nan)

    @property
    def ridge(self) -> float:
        """The ridge penalty that was used."""
        return self.solution.ridge

    @property
    def _has_wald_tests(self) -> bool:
        return not self.solution.ridge

    def _compute_summary(self) -> pd.DataFrame:
        table = super()._compute_summary()
        if self.solution.robust is None:
            table.update(self._compute_profile_intervals(["sigma"], 0.95))
        return table

    def _compute_profile_intervals(self, names: list[str], level: float) -> pd.DataFrame:
        """The exact intervals, from Student's t and chi-square."""
        dof, tails = self.solution.dof, np.array([1 - level, 1 + level]) / 2
        interval = compute_wald_interval(self.params.to_numpy(), self.se.to_numpy(), dof, level)
        if not self.solution.limits:
            interval.lower[-1], interval.upper[-1] = np.sqrt(self.loss / chdtri(dof, tails))
        return pd.DataFrame(interval._asdict(), self._param_index).loc[names]

    def _predict_outcome_intervals(self, cohort: Cohort, level: float) -> np.ndarray:
        mean, se, *_ = predict_intervals(self.spec, self._estimate, cohort, Quantity(), level).T
        margin = compute_critical_value(self.solution.dof, level) * np.hypot(se, self.residual_sd)
        return np.column_stack([mean, mean - margin, mean + margin])

    def _describe_method(self) -> str:
        return (
            f"{super()._describe_method()}\nApparent R² {self.r2:.4f}, residual SD "
            f"{self.residual_sd:.4g}"
        )


class LinearPosterior(Posterior):
    """The posterior of a linear model."""

    prediction_interval = _tabulate_prediction_interval
    _build_equation = _build_linear_equation

    def _predict_outcome_intervals(self, cohort: Cohort, level: float) -> np.ndarray:
        mean = predict_estimates(self.spec, self.point, cohort, Quantity())
        return np.hstack([mean, compute_predictive_limits(self.spec, self.point, cohort, level)])
