"""`Ordinal`: its parameters, start values and prior."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logit

from cardioprob.bayes.priors import Prior, build_normal_prior, compute_coefficient_factor
from cardioprob.bayes.warps import OrderedCuts
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import INTERCEPT, ParameterTransform
from cardioprob.errors import DataError, FormulaError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.profile import Profile
from cardioprob.estimation.separation import resolve_class_separation
from cardioprob.estimation.solution import Solution
from cardioprob.estimation.starts import Start, maximise_from_start
from cardioprob.likelihoods import Family, ProportionalOdds
from cardioprob.models.model import Model
from cardioprob.models.ordinal.results import OrdinalFit, OrdinalPosterior


class _OrdinalProfile(Profile):
    def choose_direction(self) -> np.ndarray:
        """A cut point moves the others with it, so that they stay in order."""
        direction, first_cut = super().choose_direction(), self.problem.spec.coefficient_count
        if direction[first_cut:].any():
            return (np.arange(len(direction)) >= first_cut).astype(float)
        return direction


@dataclass(frozen=True)
class Ordinal(Model[OrdinalFit, OrdinalPosterior]):
    """Proportional odds: ``logit P(outcome ≤ k) = cut_k - x β``, as in R's `polr`.

    The outcome is numbers, an ordered Categorical, or text whose order the formula gives, as in
    ``C(grade, levels=["none", "mild", "severe"]) ~ age``. Named classes count as 0, 1, … in the
    expected outcome, those that no patient has included.

    Examples
    --------
    >>> import cardioprob as cp
    >>> fit = cp.Ordinal("vessels ~ age + sex + asymptomatic").fit(cp.datasets.angiography())
    >>> round(-2 * fit.loglik, 2), list(fit.params.index[-3:])
    (1487.84, ['cut.0|1', 'cut.1|2', 'cut.2|3'])
    """

    has_ordered_outcome: ClassVar[bool] = True
    fit_type: ClassVar = OrdinalFit
    posterior_type: ClassVar = OrdinalPosterior
    profile_type: ClassVar = _OrdinalProfile

    @property
    def title(self) -> str:
        return "Proportional odds"

    def check_options(self) -> None:
        if not self.parsed.parts[0].intercept:
            raise FormulaError(
                "The cut points are an ordinal model's intercepts; they cannot be removed."
            )

    def build_family(self, coding: OutcomeCoding) -> Family:
        is_numeric = not any(isinstance(level, str) for level in coding.levels)
        values = coding.values or (coding.levels if is_numeric else range(len(coding.levels)))
        return ProportionalOdds(tuple(map(float, values)))

    def build_transform(self, spec: DesignSpec, variant: str = "") -> ParameterTransform:
        names = [f"cut.{below}|{above}" for below, above in pairwise(spec.outcome.levels)]
        axes = np.eye(spec.size)[len(spec.names) :]
        forward = axes + np.pad(spec.centre / spec.scale, (0, len(names)))
        transform = ParameterTransform.create_empty(spec).add_coefficients(
            spec, columns=spec.get_slope_columns()
        )
        return transform.add_params(names, forward, axes.T, [INTERCEPT] * len(names))

    def find_start(self, problem: Problem) -> Start:
        spec = problem.spec
        classes = problem.outcome.astype(int)
        counts = np.bincount(classes, problem.cohort.weights, len(spec.outcome.levels))
        if not counts.all():
            raise DataError("A class of the outcome is absent from these rows.")
        cuts = logit(np.cumsum(counts)[:-1] / problem.patient_count) + problem.mean_offset
        return Start(np.pad(cuts, (len(spec.names), 0)), curvature=0.3)

    def solve(self, problem: Problem) -> Solution:
        transform = self.build_transform(problem.spec)
        found = maximise_from_start(problem, self.find_start(problem), transform.basis)
        return resolve_class_separation(problem, transform, found).build_solution(
            len(transform.names), "Separation: some patients' classes are predicted perfectly"
        )

    def build_prior(self, problem: Problem) -> Prior:
        spec, cuts = problem.spec, problem.spec.family.scalar_count
        slopes = compute_coefficient_factor(problem, 1, 1.5, 2.5)[1:, 1:]
        origin = np.zeros(spec.size)
        origin[-cuts:] = [
            problem.mean_offset - np.log(cuts),
            *[np.log(4 / (cuts + 1))] * (cuts - 1),
        ]
        sd = block_diag(slopes, 2.5, np.eye(cuts - 1))
        return build_normal_prior(
            self.build_transform(spec).basis, origin, sd, warps=(OrderedCuts(),)
        )
