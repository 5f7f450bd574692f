"""A model at its maximum likelihood."""

__lazy_modules__ = [
    "cardioprob.results.saving.fit",
    "cardioprob.results.saving.model_formats",
    "cardioprob.results.saving.schema",
]

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from cardioprob.design.transform import ParameterTransform
from cardioprob.errors import DataError
from cardioprob.estimation.assembly import build_problem
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.profile import Profile
from cardioprob.estimation.resampling import BootstrapReplicates, bootstrap_fit
from cardioprob.estimation.solution import Solution
from cardioprob.likelihoods.support import NON_NEGATIVE
from cardioprob.options import check_integer, check_level
from cardioprob.results.bootstrap_estimate import BootstrapEstimate
from cardioprob.results.effects import tabulate_average_effects
from cardioprob.results.estimate import Draws, Estimate
from cardioprob.results.rare_exposures import mark_indicators
from cardioprob.results.result import Result
from cardioprob.results.saving.fit import encode_fit
from cardioprob.results.saving.model_formats import ModelFormat
from cardioprob.results.saving.schema import EstimateRecord
from cardioprob.results.wald_estimate import WaldEstimate
from cardioprob.results.wald_intervals import compute_wald_interval, compute_wald_p

_LIMIT_NOTE = (
    "An effect or contrast that depends on patients whose outcome the fit predicts with certainty "
    "gets no error, interval or p-value, because the curvature at a limit does not measure it."
)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A maximum of the likelihood, or a named limit of it.

    At a limit, `params` and `summary` show ±infinity, 0 or NaN for the parameters in `limits`.
    """

    solution: Solution
    given_replicates: BootstrapReplicates | None = None
    _default_resample_count: ClassVar[int] = 1000

    @cached_property
    def transform(self) -> ParameterTransform:
        """The map from theta to the named parameters."""
        return self.model.build_transform(self.spec, self.solution.variant)

    @property
    def point(self) -> Draws:
        return Draws(self.solution.theta[None])

    @property
    def status(self) -> str:
        """``"converged"``, or ``"boundary"`` if the maximum lies at a limit."""
        return self.solution.status

    @property
    def limits(self) -> dict[str, float]:
        """Parameters at a limit: ±infinity, 0, or NaN for one that the data do not determine."""
        return dict(self.solution.limits)

    @property
    def loglik(self) -> float:
        """The log-likelihood."""
        return self.solution.loglik

    @property
    def df(self) -> float:
        """The number of parameters, those at a limit included."""
        return self.solution.df

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self.solution.aic

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return self.solution.compute_bic(self.n)

    @property
    def notes(self) -> list[str]:
        """What the reader must know: about the maximum, its errors and the data."""
        notes = list(self.solution.notes)
        if self.bootstrapped:
            notes += self.replicates.notes
        if self.solution.flat_directions.shape[1]:
            notes.append(_LIMIT_NOTE)
        return notes + super().notes

    @property
    def params(self) -> pd.Series:
        """Estimates by name, in the data's units; ±infinity, 0 or NaN for those in `limits`."""
        return self._build_params(self.solution.limits)

    @property
    def surrogate_params(self) -> pd.Series:
        """`params` with finite values that reproduce the log-likelihood of a fit at a limit.

        Their size is arbitrary. Pass them to `log_likelihood`, and never report them.
        """
        intervals = dict(zip(self.transform.names, self.transform.intervals, strict=True))
        at_zero = [name for name, limit in self.limits.items() if limit == 0]
        # On the log scale, 0 itself has no likelihood.
        return self._build_params(
            {name: 0.0 for name in at_zero if intervals[name] == NON_NEGATIVE}
        )

    @property
    def se(self) -> pd.Series:
        """Standard errors by name; NaN at a limit."""
        values = np.hypot.reduce(self._compute_covariance_factor(), axis=1, initial=0)
        return pd.Series(values, self._param_index, name="se", copy=False)

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of `params`."""
        factor = self._compute_covariance_factor()
        return pd.DataFrame(factor @ factor.T, self._param_index, self._param_index)

    @property
    def dof(self) -> pd.Series:
        """The degrees of freedom of each parameter's t test and interval; infinity for a z test."""
        return pd.Series(self._compute_dof(), self._param_index, name="dof").where(self.se.notna())

    def profile(
        self, names: Iterable[str] | None = None, *, interval: float = 0.95
    ) -> pd.DataFrame:
        """Profile-likelihood intervals: `estimate`, `lower` and `upper`, for all or some names.

        They follow the likelihood's own shape, so they hold where it is skewed, and give the one
        finite limit of a parameter at infinity. They assume independent patients.
        """
        check_level(interval)
        valid_names = list(self.transform.names)
        if names is None:
            names = valid_names
        selected = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in selected if name not in valid_names]:
            raise DataError(f"There is no parameter {unknown[0]!r}; they are {valid_names}.")
        if self.solution.robust:
            raise DataError(
                "Profile intervals assume independent patients. Fit without robust or cluster."
            )
        return self._compute_profile_intervals(selected, interval)[["estimate", "lower", "upper"]]

    def bootstrap(self, *, resamples: int = 1000, seed: int = 0) -> Self:
        """The same fit, with intervals for effects and predictions from this bootstrap."""
        check_integer("resamples", resamples, 20)
        check_integer("seed", seed, 0)
        return replace(self, given_replicates=self._run_bootstrap(resamples, seed))

    @cached_property
    def replicates(self) -> BootstrapReplicates:
        """The bootstrap refits, computed on first use."""
        if self.given_replicates is not None:
            return self.given_replicates
        return self._run_bootstrap(self._default_resample_count, 0)

    @property
    def bootstrapped(self) -> bool:
        """Whether the bootstrap has been run."""
        return "replicates" in vars(self) or self.given_replicates is not None

    def _encode_estimate(self, model_format: ModelFormat) -> EstimateRecord:
        replicates = self.replicates if self.bootstrapped else None
        return {"fit": encode_fit(self.solution, replicates, model_format)}

    def rebuild_problem(self, purpose: str) -> Problem:
        """The model bound to the training rows. An error names `purpose` if there are none."""
        return build_problem(self.model, self.training.require_cohort(purpose))

    @property
    def _estimate(self) -> Estimate:
        if self.needs_bootstrap or self.bootstrapped:
            return BootstrapEstimate(self._wald_estimate, self.replicates.thetas)
        return self._wald_estimate

    @cached_property
    def _wald_estimate(self) -> WaldEstimate:
        # A discrete outcome also has probabilities, which no link makes linear.
        is_linear = self.spec.family.link == "identity" and not self.spec.support.is_discrete
        return WaldEstimate(
            solution=self.solution,
            patient_count=self.n,
            is_indicator=mark_indicators(self.spec, self.training),
            dof=self._model_dof,
            has_tests=self._has_wald_tests,
            is_linear=is_linear,
        )

    @property
    def _model_dof(self) -> float:
        """Student's degrees of freedom for model-based errors."""
        return self.solution.dof

    @property
    def _has_wald_tests(self) -> bool:
        """Whether the Wald tests of coefficients and effects are valid."""
        return True

    @property
    def _coefficients(self) -> pd.Series:
        """`params` without the slopes that are held at 0, as in a zero part that is only a step."""
        params = self.params
        return params[~(params.isna() & (self.surrogate_params == 0))]

    def _build_params(self, overrides: dict[str, float]) -> pd.Series:
        values = self.transform.constrain(self.solution.theta)
        for name, value in overrides.items():
            values[self.transform.names.index(name)] = value
        return pd.Series(values, self._param_index, name="estimate", copy=False)

    def _compute_covariance_factor(self) -> np.ndarray:
        """A matrix L with ``cov = L @ L.T``, and NaN in the rows of parameters with no error."""
        factor = self.transform.differentiate(self.solution.theta, self.solution.covariance_factor)
        robust = self.solution.robust
        if withheld := {*self.solution.limits, *(robust.withheld if robust else ())}:
            factor = np.pad(factor, ((0, 0), (0, 1)))
            factor[[name in withheld for name in self.transform.names]] = np.nan
        return factor

    def _compute_dof(self) -> np.ndarray:
        wald, theta = self._wald_estimate, self.solution.theta
        max_dof = wald.compute_difference_dof(self.transform.forward)
        if not self.solution.robust:
            return np.minimum(wald.dof, max_dof)
        gradients = self.transform.differentiate(theta, np.eye(len(theta)))
        return np.minimum(wald.compute_dof(gradients), max_dof)

    def _compute_summary(self) -> pd.DataFrame:
        estimate, se, dof = self.params.to_numpy(), self.se.to_numpy(), self._compute_dof()
        interval = compute_wald_interval(estimate, se, dof, 0.95)
        is_positive = self.transform.is_positive
        for index in np.flatnonzero(is_positive):
            row, bounds = slice(index, index + 1), self.transform.intervals[index].bounds
            bounded = compute_wald_interval(estimate[row], se[row], dof[row], 0.95, bounds)
            interval.lower[row], interval.upper[row] = bounded.lower, bounded.upper
        p = np.where(~is_positive & self._has_wald_tests, compute_wald_p(interval, dof), np.nan)
        return pd.DataFrame(interval._asdict() | {"p": p}, self._param_index)

    def _compute_profile_intervals(self, names: list[str], level: float) -> pd.DataFrame:
        limits = [profile.compute_interval(level) for profile in self._build_profiles(names)]
        return pd.DataFrame(limits, names, ["estimate", "lower", "upper"], dtype=float)

    def _build_profiles(self, names: list[str]) -> list[Profile]:
        problem = self.rebuild_problem("profile intervals")
        return self.model.build_profiles(problem, self.solution, names)

    def _compute_point_effects(self) -> pd.DataFrame:
        """The `estimate` column of `effects` alone, which never needs a bootstrap."""

        def compute_table() -> pd.DataFrame:
            cohort, variables = self.training.require_cohort("effects"), self.training.variables
            estimate = replace(self._wald_estimate, is_linear=True)
            table = tabulate_average_effects(self.spec, estimate, cohort, variables, "mean")
            return table[["estimate"]]

        return self._get_cached_table("point effects", compute_table)

    def _run_bootstrap(self, resample_count: int, seed: int) -> BootstrapReplicates:
        return bootstrap_fit(self.model, self.rebuild_problem("a bootstrap"), resample_count, seed)

    def _check_residuals_exist(self) -> None:
        if self.solution.loglik == np.inf:
            raise DataError(
                "The model fits exactly, so sigma is 0 and there are no quantile residuals."
            )

    def _describe_method(self) -> str:
        errors = f", {self.solution.robust.description} errors" if self.solution.robust else ""
        return (
            f"Maximum likelihood, {self.status}{errors}: log-likelihood {self.loglik:.2f}, df "
            f"{self.df:.4g}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        )

    def _list_equation_caveats(self) -> list[str]:
        names = [name for name, limit in self.solution.limits.items() if not np.isfinite(limit)]
        if not names:
            return []
        return [
            f"The data give no finite value to {', '.join(names)}. A term is 0 where its column "
            "is 0; for other patients, predict() gives the limit if the data determine it."
        ]
