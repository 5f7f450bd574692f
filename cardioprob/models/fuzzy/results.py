"""The results of a fuzzy score. A fit and a posterior bind the functions that they share."""

__lazy_modules__ = ["cardioprob.display.figures.risk", "matplotlib.figure"]

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import chdtri, fdtri, ndtri

from cardioprob.data.cohort import Data
from cardioprob.design.transform import ParameterTransform
from cardioprob.display.figures.risk import plot_memberships
from cardioprob.errors import DataError
from cardioprob.models.fuzzy.permutation import compute_fuzzy_p
from cardioprob.models.fuzzy.sign_constraints import (
    EstimateWithNull,
    extend_to_zero,
    find_unsupported_params,
)
from cardioprob.models.fuzzy.spec import FuzzySpec
from cardioprob.models.fuzzy.terms import ScoreTerms
from cardioprob.options import check_integer
from cardioprob.results.equation import Equation
from cardioprob.results.estimate import Estimate
from cardioprob.results.fit import Fit
from cardioprob.results.loo import LeaveOneOut
from cardioprob.results.posterior import Posterior

type FuzzyResult = FuzzyFit | FuzzyPosterior

_SUPPORTED_Z = float(ndtri((1 + 0.975) / 2))  # a two-sided test at 2.5%


def _tabulate_memberships(self: FuzzyResult, data: Data) -> pd.DataFrame:
    """Each patient's memberships, from 0 to 1, one column per term."""
    cohort = self.read(data)
    values, index = cohort.restore(self.terms.compute_memberships(cohort))
    return pd.DataFrame(values, index, self.spec.get_term_names())


def _compute_score(self: FuzzyResult, data: Data) -> pd.Series:
    """Each patient's weighted sum of memberships."""
    cohort = self.read(data)
    values, index = cohort.restore(self.terms.compute_scores(cohort))
    return pd.Series(values, index, name="score", copy=False)


def _plot_memberships(self: FuzzyResult) -> Figure:
    """Each membership across its predictor, with its knots and weight."""
    curves = self.terms.compute_curves(self.training.variables)
    return plot_memberships(curves, self.knots, self.term_weights)


def _find_theta_indices(transform: ParameterTransform, names: list[str]) -> np.ndarray:
    """The elements of theta that are 0 when these weights, or the slope, are 0."""
    is_named = [name in names for name in transform.names]
    return np.flatnonzero(transform.basis[:, is_named].any(axis=1))


def _is_slope_significant(spec: FuzzySpec, statistic: float, dof: float = np.inf) -> bool:
    """Scheffé's 5% test of the slope, which holds however the weights were chosen."""
    term_count = len(spec.get_term_names())
    if np.isinf(dof):
        return bool(statistic**2 > chdtri(term_count, 0.05))
    return bool(statistic**2 > term_count * fdtri(term_count, dof, 0.95))


class FuzzyFit(Fit):
    """A fitted fuzzy score. With AUC or Dxy weights, errors are resampled on first use."""

    spec: FuzzySpec

    memberships = _tabulate_memberships
    score = _compute_score
    plot_memberships = _plot_memberships

    @property
    def term_weights(self) -> pd.Series:
        """Each membership's weight in the score."""
        return self.terms.weights

    @property
    def knots(self) -> pd.DataFrame:
        """Each term's `direction` of risk and its `lower` and `upper` knot."""
        return self.terms.knots

    def permutation_p(self, *, permutations: int = 1999, seed: int = 0) -> float:
        """The p-value of the score's slope. Each permutation estimates the weights again.

        Raises
        ------
        DataError
            For a learned score, and for a fit with `cluster`.
        """
        check_integer("permutations", permutations, 19)
        check_integer("seed", seed, 0)
        return compute_fuzzy_p(self.rebuild_problem("a permutation test"), permutations, seed)

    @property
    def notes(self) -> list[str]:
        """What the reader must know: about the terms, the maximum and the data."""
        notes = self.terms.list_notes() + super().notes
        if self.needs_bootstrap:
            notes.append(
                "The weights come from the outcome, so ordinary errors would be invalid. summary() "
                "gives bootstrap errors and, without clusters, a permutation p-value, each "
                "estimating the weights again; only that p-value tests the score."
            )
        return notes

    @cached_property
    def terms(self) -> ScoreTerms:
        """The score's terms, for other packages of cardioprob."""
        return ScoreTerms(self.spec, self.params, self.point)

    @property
    def needs_bootstrap(self) -> bool:
        return self.spec.has_weights_from_outcome

    @property
    def _has_wald_tests(self) -> bool:
        return self.spec.weighting == "equal"

    @cached_property
    def _unsupported_params(self) -> list[str]:
        """The learned weights that are plausibly 0, which an interval on the log scale hides."""
        is_small = self.params < _SUPPORTED_Z * self.se
        return [name for name in self.terms.weight_names if is_small[name]]

    @property
    def _estimate(self) -> Estimate:
        if not self.terms.is_learned or self.bootstrapped:
            return super()._estimate
        null_indices = _find_theta_indices(self.transform, self._unsupported_params)
        return EstimateWithNull(self._wald_estimate, null_indices)

    def _compute_profile_intervals(self, names: list[str], level: float) -> pd.DataFrame:
        if self.spec.weighting != "equal":
            raise DataError(
                f"A score with weighting={self.spec.weighting!r} has estimated weights, and so no "
                "profile intervals. Use summary()."
            )
        return super()._compute_profile_intervals(names, level)

    def _compute_covariance_factor(self) -> np.ndarray:
        if not self.needs_bootstrap or self.solution.limits:
            return super()._compute_covariance_factor()
        params = self.replicates.params
        params = params[np.isfinite(params).all(axis=1)]
        return (params - params.mean(axis=0)).T / np.sqrt(len(params) - 1)

    def _compute_summary(self) -> pd.DataFrame:
        table = super()._compute_summary()
        if self.terms.is_learned:
            return extend_to_zero(table, self._unsupported_params)
        if not self.needs_bootstrap:
            return table
        if not self.solution.limits:
            table[["lower", "upper"]] = np.nanquantile(
                self.replicates.params, [0.025, 0.975], axis=0, method="closest_observation"
            ).T
        if self.training.require_cohort("a summary").clusters is None:
            table.loc["score", "p"] = p = self.permutation_p()
            is_significant = p <= 0.05
        else:
            statistic = self.params["score"] / np.linalg.norm(
                super()._compute_covariance_factor()[1]
            )
            is_significant = _is_slope_significant(self.spec, statistic, self.dof["score"])
        # Weights from the outcome give the slope a positive sign in every resample, even on noise.
        return table if is_significant else extend_to_zero(table, ["score"])

    def _build_printed_tables(self) -> dict[str, pd.DataFrame]:
        has_errors = self.bootstrapped or not self.needs_bootstrap
        coefficients = self.summary() if has_errors else self.params.to_frame()
        return {"Terms": self.terms.tabulate(), "Coefficients": coefficients}

    def _build_equation(self) -> Equation:
        return self.terms.build_equation()


class FuzzyPosterior(Posterior):
    """The posterior of a fuzzy score.

    Learned weights, and the slope of a score with Dxy weights, are positive even on noise. Where
    the data do not separate one from 0, its interval and those of its effects are extended to 0.
    So is that of the effect of a term whose Dxy weight could be 0.
    """

    spec: FuzzySpec

    memberships = _tabulate_memberships
    score = _compute_score
    plot_memberships = _plot_memberships

    @property
    def term_weights(self) -> pd.Series:
        """Each membership's weight in the score."""
        return self.terms.weights

    @property
    def knots(self) -> pd.DataFrame:
        """Each term's `direction` of risk and its `lower` and `upper` knot."""
        return self.terms.knots

    def loo(self) -> LeaveOneOut:
        """The expected log predictive density of a patient left out, summed over patients."""
        loo = super().loo()
        if not self.spec.has_weights_from_outcome:
            return loo
        note = "The score's weights saw every patient, so this is optimistic. Use cp.validate."
        return replace(loo, notes=[*loo.notes, note])

    @property
    def notes(self) -> list[str]:
        """What the reader must know: about the terms, the sampler, the prior and the data."""
        notes = self.terms.list_notes() + super().notes
        if self._unsupported_params:
            notes.append(
                f"The data do not separate {', '.join(self._unsupported_params)} from 0. Such an "
                "estimate is positive by construction, so its interval and those of its effects "
                "include 0."
            )
        if self.spec.has_weights_from_outcome:
            notes.append(
                "The posterior conditions on weights that were estimated from the same outcomes, "
                "so it overstates the slope. weighting='learned' does not."
            )
        return notes

    @cached_property
    def terms(self) -> ScoreTerms:
        """The score's terms, for other packages of cardioprob."""
        return ScoreTerms(self.spec, self.params, self.point)

    @cached_property
    def _unsupported_params(self) -> list[str]:
        """The parameters that only their sign constraint keeps from 0."""
        if self.terms.is_learned:
            return find_unsupported_params(self.draws[self.terms.weight_names])
        statistic = self.params["score"] / self.se["score"]
        is_supported = self.spec.weighting != "dxy" or _is_slope_significant(self.spec, statistic)
        return [] if is_supported else ["score"]

    @property
    def _estimate(self) -> Estimate:
        null_indices = _find_theta_indices(self.transform, self._unsupported_params)
        if self.spec.weighting == "dxy":
            null_indices = np.union1d(null_indices, 1 + self._find_uninformative_terms())
        if not len(null_indices):
            return super()._estimate
        return EstimateWithNull(super()._estimate, null_indices)

    def _find_uninformative_terms(self) -> np.ndarray:
        """The terms whose AUC does not differ from 0.5 by Wilcoxon's test, ignoring ties."""
        event_count = self.training.events or 0
        se = np.sqrt((self.n + 1) / (12 * event_count * (self.n - event_count)))
        distances = np.abs(np.subtract(self.spec.aucs, 0.5))
        return np.flatnonzero(distances < _SUPPORTED_Z * se)

    def _compute_summary(self) -> pd.DataFrame:
        return extend_to_zero(super()._compute_summary(), self._unsupported_params)

    def _build_printed_tables(self) -> dict[str, pd.DataFrame]:
        return {"Terms": self.terms.tabulate(), "Coefficients": self.summary()}

    def _build_equation(self) -> Equation:
        return self.terms.build_equation()
