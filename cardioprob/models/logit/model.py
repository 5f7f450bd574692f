"""Logistic regression, by maximum likelihood or Firth's method."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from cardioprob.bayes.priors import Prior, build_normal_prior, compute_coefficient_factor
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.profile import Profile
from cardioprob.estimation.separation import resolve_class_separation
from cardioprob.estimation.solution import Solution, require_converged
from cardioprob.estimation.starts import maximise_from_start
from cardioprob.inference.loss import LossFunction
from cardioprob.inference.optimisation import Maximum, maximise, refine_concave
from cardioprob.inference.penalties import Firth
from cardioprob.models.binary import BinaryModel, describe_few_events
from cardioprob.models.logit.results import LogitFit, LogitPosterior
from cardioprob.models.logit.solution import LogitSolution
from cardioprob.options import check_choice

_MAX_FIRTH_STEP = 4.0  # log odds between the two values of a column
_SATURATED_LOG_ODDS = (
    30.0  # log odds at which a row adds nothing to the likelihood or the information
)
_SEPARATION = "Separation: the outcome of some patients is predicted perfectly"
_SEPARATION_REMEDY = "Use firth=True or sample() for finite estimates."


@dataclass(frozen=True)
class Logit(BinaryModel[LogitFit, LogitPosterior]):
    """Logistic regression: ``logit P(event) = x β``.

    Parameters
    ----------
    formula
        Such as ``"death ~ age + ejection_fraction"``.
    event
        The value that marks the event. 0/1, True/False, yes/no and dead/alive need none.
    firth
        Maximise Firth's penalised likelihood, which is finite under separation. Intervals and
        p-values then come from its profile.

    Examples
    --------
    >>> import cardioprob as cp
    >>> fit = cp.Logit("death ~ age + ejection_fraction").fit(cp.datasets.heart_failure())
    >>> fit.odds_ratios()["estimate"].round(3).to_dict()
    {'age': 1.057, 'ejection_fraction': 0.936}
    """

    firth: bool = False
    fit_type: ClassVar = LogitFit
    posterior_type: ClassVar = LogitPosterior

    @property
    def title(self) -> str:
        return "Logistic regression, Firth's method" if self.firth else "Logistic regression"

    @property
    def is_maximum_likelihood(self) -> bool:
        return not self.firth

    def check_options(self) -> None:
        super().check_options()
        check_choice("firth", self.firth, (False, True))

    def solve(self, problem: Problem) -> LogitSolution:
        spec, start = problem.spec, self.find_start(problem)
        if self.firth:
            fitted = self._build_firth_problem(problem)
            found = self._maximise_firth(problem, fitted.loss_function)
            loglik = -problem.loss_function.compute_curvature(found.theta).value
            solution = replace(Solution.from_maximum(found, spec.size), loglik=loglik)
        else:
            fitted, found = problem, maximise_from_start(problem, start, np.eye(spec.size))
            supremum = resolve_class_separation(problem, self.build_transform(spec), found)
            solution = supremum.build_solution(spec.size, _SEPARATION, _SEPARATION_REMEDY)
            found = supremum.found
        notes = solution.notes + describe_few_events(problem, len(spec.get_slope_columns()))
        statistic = 2 * (self._compute_null_loss(fitted, start.theta) - found.value)
        fields = vars(replace(solution, notes=notes))
        return LogitSolution(**fields, lr_statistic=statistic, is_firth=bool(self.firth))

    def estimate_robust_errors(self, problem: Problem, solution: Solution) -> Solution:
        if self.firth:
            raise DataError("firth=True is incompatible with robust= and cluster=.")
        return super().estimate_robust_errors(problem, solution)

    def build_profiles(
        self, problem: Problem, solution: Solution, names: list[str]
    ) -> list[Profile]:
        fitted = self._build_firth_problem(problem) if self.firth else problem
        return super().build_profiles(fitted, solution, names)

    def _build_firth_problem(self, problem: Problem) -> Problem:
        return _add_firth_penalty(problem.drop_rows(self._find_certain_outliers(problem)))

    def _maximise_firth(self, problem: Problem, loss_function: LossFunction) -> Maximum:
        """Firth's maximum, in steps that keep a rare level's log odds where it has information."""
        theta, curvature, _ = self.find_start(problem)
        ranges, is_two_valued = problem.extent
        max_step = _MAX_FIRTH_STEP / ranges[is_two_valued].max(initial=2.0)
        found = maximise(
            loss_function, theta, np.eye(len(theta)), initial_scaling=curvature, max_step=max_step
        )
        found = refine_concave(loss_function, found, max_step)
        return found._replace(converged=found.converged and not found.flat_directions.shape[1])

    def _find_certain_outliers(self, problem: Problem) -> np.ndarray:
        """The outlying rows whose outcome Firth's fit to the other rows predicts with certainty.

        They add nothing to that maximum. But near a slope of 0 their information would dominate the
        penalty, and raise a second maximum that grows with their distance.
        """
        is_certain = problem.find_outlying_rows()
        if not is_certain.any():
            return is_certain
        x, offsets, outcome, _ = problem.read_rows()
        while is_certain.any() and len(np.unique(outcome[~is_certain])) == 2:
            other_rows = problem.drop_rows(is_certain)
            has_full_rank = np.linalg.matrix_rank(x[:, ~is_certain]) == len(x)
            found = (
                self._maximise_firth(problem, _add_firth_penalty(other_rows).loss_function)
                if has_full_rank
                else None
            )
            if found is None or not found.converged:
                break
            is_confirmed = is_certain & (
                (2 * outcome - 1) * (found.theta @ x + offsets[0]) > _SATURATED_LOG_ODDS
            )
            if np.array_equal(is_confirmed, is_certain):
                return is_certain
            is_certain = is_confirmed
        return np.zeros_like(is_certain)

    def _compute_null_loss(self, problem: Problem, start: np.ndarray) -> float:
        """The loss with every slope at 0."""
        intercept, rate = problem.spec.get_intercept_column(), problem.compute_mean(problem.outcome)
        loss_function = problem.loss_function
        if intercept is None:
            return loss_function.compute_curvature(start).value
        if self.firth or self.parsed.parts[0].offsets:
            found = maximise(loss_function, start, np.eye(len(start))[:, [intercept]])
            require_converged(found.converged)
            return found.value
        return -problem.patient_count * float(xlogy(rate, rate) + xlogy(1 - rate, 1 - rate))

    def build_prior(self, problem: Problem) -> Prior:
        spec, origin = problem.spec, np.zeros(problem.spec.size)
        if (intercept := spec.get_intercept_column()) is not None:
            origin[intercept] = -problem.mean_offset
        factor = compute_coefficient_factor(problem, 2.5, 1.5, 2.5)
        return build_normal_prior(np.eye(spec.size), origin, factor)


def _add_firth_penalty(problem: Problem) -> Problem:
    return replace(problem, objective=Firth(problem.spec.family))
