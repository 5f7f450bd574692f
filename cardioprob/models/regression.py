"""Regression with a user's own family."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cardioprob.bayes.priors import Prior, build_default_prior
from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Level, plain
from cardioprob.design.outcome import (
    CodedOutcome,
    OutcomeCoding,
    OutcomeSource,
    read_outcome,
)
from cardioprob.errors import DataError, FormulaError
from cardioprob.estimation.boundaries import (
    MAX_STEP,
    BoundedProfile,
    build_boundary_penalty,
    check_precision,
    remove_penalty,
)
from cardioprob.estimation.limits import NO_FINITE_MAXIMUM, resolve_general_limit
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.small_samples import estimate_dispersion_dof
from cardioprob.estimation.solution import Solution
from cardioprob.estimation.starts import Start, maximise_from_start, search_null_theta
from cardioprob.inference.family_checks import freeze_family
from cardioprob.likelihoods import BINARY, Family
from cardioprob.models.model import Model
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior


@dataclass(frozen=True)
class Regression(Model[Fit, Posterior]):
    """Regression with any likelihood: the family's `eta` is ``x β``.

    Parameters
    ----------
    formula
        It has a part after a ``|`` for each of the family's `linear_params`.
    family
        An instance of a subclass of `Family`. The model keeps a copy, after checking that its
        density, mean, sampler and cdf agree.
    event
        As in `Logit`, for a binary outcome.

    Examples
    --------
    >>> import cardioprob as cp
    >>> model = cp.Regression("max_heart_rate ~ age", cp.likelihoods.Gaussian())
    >>> model.fit(cp.datasets.angiography()).params.round(2).to_dict()
    {'Intercept': 195.77, 'age': -1.06, 'sigma': 25.29}
    """

    family: Family
    event: Level | None = None
    profile_type: ClassVar = BoundedProfile

    def __post_init__(self) -> None:
        object.__setattr__(self, "family", freeze_family(self.family))
        super().__post_init__()

    @property
    def title(self) -> str:
        return f"{type(self.family).__name__} regression"

    @property
    def max_part_count(self) -> int:
        return self.family.predictor_count

    def check_options(self) -> None:
        if len(self.parsed.parts) < self.family.predictor_count:
            raise FormulaError(
                "The formula needs a part after a '|', such as '| 1' for a constant, for each of "
                f"{list(self.family.linear_params)}."
            )
        if self.event is not None:
            if self.family.support != BINARY:
                raise DataError(f"event={self.event!r} needs a family whose support is BINARY.")
            object.__setattr__(self, "event", plain(self.event))

    def build_family(self, coding: OutcomeCoding) -> Family:
        return self.family

    def read_outcome(self, cohort: Cohort, coding: OutcomeCoding | None = None) -> CodedOutcome:
        source = OutcomeSource(self.parsed.outcome, cohort, coding, self.event)
        return read_outcome(self.family.support, source)

    def prepare_problem(self, problem: Problem) -> Problem:
        """Measure the metric in units of `eta`, so that no tolerance depends on the outcome's."""
        return replace(problem, eta_unit=_measure_eta_unit(problem))

    def find_start(self, problem: Problem) -> Start:
        theta = search_null_theta(problem)
        metric = np.diag(problem.loss_function.metric)
        curvatures = np.abs(np.diag(_compute_hessian(problem, theta))) / metric
        return Start(theta, float(np.fmax(curvatures.max(), 1e-3)), MAX_STEP)

    def solve(self, problem: Problem) -> Solution:
        spec, start, loss_function = problem.spec, self.find_start(problem), problem.loss_function
        transform, penalty = (
            self.build_transform(spec),
            build_boundary_penalty(problem, start.theta),
        )
        penalised = maximise_from_start(problem, start, transform.basis, penalty)
        found, ends = remove_penalty(loss_function, penalised, transform.basis, penalty)
        if not found.converged:
            _check_possible_outcomes(problem, start.theta)
        supremum = resolve_general_limit(problem, transform, found)
        solution = supremum.build_solution(len(transform.names), NO_FINITE_MAXIMUM)
        check_precision(loss_function, found)
        for index, end in ends.items():
            name, interval = list(self.family.params.items())[index - spec.coefficient_count]
            solution = _add_limit(solution, name, interval.bounds[end])
        if not self.family.params and not self.family.linear_params:
            return solution
        dof = estimate_dispersion_dof(problem.patient_count, len(spec.parts[0]))
        return replace(solution, dof=dof)

    def build_prior(self, problem: Problem) -> Prior:
        theta = search_null_theta(problem)
        return build_default_prior(problem, theta, _measure_prior_unit(problem, theta))


def _add_limit(solution: Solution, name: str, bound: float) -> Solution:
    note = (
        f"{name} is at its limit of {'∞' if bound == np.inf else f'{bound:g}'}, so it gets no "
        "standard error. The other errors hold it fixed there."
    )
    return replace(solution, limits=solution.limits | {name: bound}, notes=(*solution.notes, note))


def _check_possible_outcomes(problem: Problem, theta: np.ndarray) -> None:
    """Name a row that the family rules out, if there is one."""
    x, offsets, outcome, _ = problem.read_rows()
    log_probs = problem.spec.evaluate("log_prob", theta[None], x, offsets, outcome[None])[0, 0]
    if not np.isfinite(log_probs).all():
        row, name = np.isfinite(log_probs).argmin(), problem.spec.design.formula.outcome.text
        raise DataError(
            f"The outcome {name!r} is {outcome[row]:g} in {problem.cohort.locate(row, name)}, "
            f"where {type(problem.spec.family).__name__}.log_prob is {log_probs[row]}."
        )


def _compute_hessian(problem: Problem, theta: np.ndarray) -> np.ndarray:
    return problem.screening_problem.loss_function.compute_curvature(theta).hessian


def _measure_eta_unit(problem: Problem) -> float:
    """The SD of `eta` given one outcome, which under an identity link is in the outcome's units."""
    if problem.spec.support.is_discrete:
        return 1.0
    column = problem.spec.parts[0][0]
    information = abs(_compute_hessian(problem, search_null_theta(problem))[column, column])
    return float(np.sqrt(problem.patient_count / information)) if 0 < information < np.inf else 1.0


def _measure_prior_unit(problem: Problem, theta: np.ndarray) -> float:
    """The change of `eta` that moves the mean by the outcome's SD.

    It is at least 1 unless the link is the identity, and it is 1 for a binary outcome.
    """
    spec, (x, offsets, outcome, _) = problem.spec, problem.read_rows()
    if spec.outcome.has_event:
        return 1.0
    sd = np.sqrt(problem.compute_mean((outcome - problem.compute_mean(outcome)) ** 2))
    slopes = spec.evaluate("mean", theta[None], x, offsets, derivatives=True)[1, 0]
    if np.allclose(slopes, 1):
        return float(sd) or 1.0
    slope = problem.compute_mean(np.abs(slopes))
    return float(max(sd / slope, 1)) if slope > 0 else 1.0
