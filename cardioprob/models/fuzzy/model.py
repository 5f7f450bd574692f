"""Fuzzy risk scores: a weighted sum of memberships, and a logistic map from it to a risk."""

from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np

from cardioprob.bayes.priors import Prior, build_normal_prior
from cardioprob.bayes.warps import PositiveWeights
from cardioprob.design.expressions import MEMBERSHIPS
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import SCALAR, SLOPE, ParameterTransform
from cardioprob.errors import DataError, FormulaError
from cardioprob.estimation.estimator import DesignOptions
from cardioprob.estimation.limits import describe_limits, resolve_nonlinear_limit
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.separation import resolve_class_separation
from cardioprob.estimation.solution import Solution
from cardioprob.estimation.starts import maximise_from_start
from cardioprob.inference.penalties import Penalty
from cardioprob.likelihoods import Bernoulli, Family, LearnedScore
from cardioprob.likelihoods.support import NON_NEGATIVE
from cardioprob.metrics.ranks import compute_auc
from cardioprob.models.binary import BinaryModel, describe_few_events
from cardioprob.models.fuzzy.knot_search import search_knots
from cardioprob.models.fuzzy.results import FuzzyFit, FuzzyPosterior
from cardioprob.models.fuzzy.spec import FuzzySpec, LearnedScoreSpec, Weighting
from cardioprob.options import check_choice

_KNOT_SD = 0.5  # of a learned ramp's centre, in stated widths, and of its log width
_SEPARATION = "Separation: the score predicts some outcomes perfectly"
_TITLES = {
    "equal": "equal weights",
    "auc": "AUC weights",
    "dxy": "Dxy weights",
    "learned": "learned",
}


@dataclass(frozen=True)
class Fuzzy(BinaryModel[FuzzyFit, FuzzyPosterior]):
    """A fuzzy risk score: ``logit P(event) = Intercept + slope × Σ weight × membership``.

    Parameters
    ----------
    formula
        Terms are ``low(x, …)`` or ``high(x, …)``, with two knots, one critical value, or neither.
    event
        As in `Logit`.
    weighting
        ``"equal"``; ``"auc"``, each predictor's own AUC; ``"dxy"``, 2 AUC - 1; or ``"learned"``,
        which trains the knots and non-negative weights, with the slope fixed at 1.

    Examples
    --------
    >>> import cardioprob as cp
    >>> model = cp.Fuzzy("death ~ low(ejection_fraction, 25, 45) + high(age, 60, 80)")
    >>> model.fit(cp.datasets.heart_failure()).term_weights.round(2).to_dict()
    {'ejection_fraction': 0.35, 'age': 0.27}
    """

    weighting: Weighting = "dxy"
    fit_type: ClassVar = FuzzyFit
    posterior_type: ClassVar = FuzzyPosterior

    @property
    def title(self) -> str:
        return f"Fuzzy risk score, {_TITLES[self.weighting]}"

    @property
    def design_options(self) -> DesignOptions:
        return DesignOptions(full_rank=False)

    @property
    def is_maximum_likelihood(self) -> bool:
        return False

    @property
    def is_invariant_to_event(self) -> bool:
        return False

    def check_options(self) -> None:
        super().check_options()
        check_choice("weighting", self.weighting, tuple(_TITLES))
        part = self.parsed.parts[0]
        is_additive = (
            all(len(term) < 2 for term in part.terms) and part.intercept and not part.offsets
        )
        factors = self.parsed.factors
        if not (
            is_additive and factors and all(factor.node.calls(*MEMBERSHIPS) for factor in factors)
        ):
            raise FormulaError(
                "A fuzzy formula is a sum of low(…) and high(…) terms, which state the direction "
                "of risk, as in 'death ~ low(ef, 30, 50) + high(vpc, 10)'."
            )

    def estimate_robust_errors(self, problem: Problem, solution: Solution) -> Solution:
        if self.weighting == "learned":
            raise DataError(
                "weighting='learned' is penalised, so it is incompatible with robust= and cluster=."
            )
        return super().estimate_robust_errors(problem, solution)

    def build_family(self, coding: OutcomeCoding) -> Family:
        return (
            LearnedScore(len(self.parsed.factors)) if self.weighting == "learned" else Bernoulli()
        )

    def build_spec(
        self, design: Design, coding: OutcomeCoding, centre: np.ndarray, scale: np.ndarray
    ) -> FuzzySpec:
        spec_type = LearnedScoreSpec if self.weighting == "learned" else FuzzySpec
        family = self.build_family(coding)
        return spec_type(design, family, coding, centre, scale, weighting=self.weighting)

    def prepare_problem(self, problem: Problem) -> Problem:
        spec, cohort = cast(FuzzySpec, problem.spec), problem.cohort
        aucs = compute_auc(
            problem.outcome, spec.compute_directed_predictors(cohort), cohort.weights
        )
        weights = spec.compute_weights(aucs)
        coefficients = weights * spec.scale[1:]
        if not coefficients @ problem.gram[1:, 1:] @ coefficients > 1e-12:
            raise DataError(
                "The weighted score is the same for every patient, so it predicts nothing."
            )
        spec = replace(spec, aucs=tuple(aucs.tolist()), weights=tuple(weights.tolist()))
        return replace(problem, spec=spec)

    def build_transform(self, spec: DesignSpec, variant: str = "") -> ParameterTransform:
        spec = cast(FuzzySpec, spec)
        transform = ParameterTransform.create_empty(spec).add_coefficients(spec, columns=[0])
        if self.weighting == "learned":
            return _add_learned_params(transform, spec)
        # The score's slope is a logit on the memberships, with their coefficients tied together.
        weights = np.array([0, *spec.weights])
        forward = weights / spec.scale / (weights @ weights)
        return transform.add_params(
            ["score"], forward[None], (weights * spec.scale)[:, None], [SLOPE]
        )

    def solve(self, problem: Problem) -> Solution:
        spec, start = cast(FuzzySpec, problem.spec), self.find_start(problem)
        transform = self.build_transform(spec)
        if self.weighting == "learned":
            solution = self._solve_learned(problem, transform, start.theta, start.curvature)
        else:
            found = maximise_from_start(problem, start, transform.basis)
            df = 2 + len(spec.weights) if spec.has_weights_from_outcome else 2
            supremum = resolve_class_separation(problem, transform, found)
            solution = supremum.build_solution(df, _SEPARATION)
        return replace(
            solution, notes=solution.notes + describe_few_events(problem, solution.df - 1)
        )

    def _solve_learned(
        self,
        problem: Problem,
        transform: ParameterTransform,
        start: np.ndarray,
        typical_curvature: float,
    ) -> Solution:
        term_count, size = len(self.parsed.factors), len(start)
        root_indices = np.arange(size - 3 * term_count, size - 2 * term_count)
        penalty = Penalty(
            np.where(np.arange(size) > root_indices[-1], _KNOT_SD**-2, 0.0), np.zeros(size)
        )
        start[root_indices], start[0] = 0.7, start[0] - 0.25 * term_count
        basis = np.eye(size)[:, [0, *range(root_indices[0], size)]]
        found = search_knots(problem, start, basis, penalty, typical_curvature)
        found, divergence, limits = resolve_nonlinear_limit(problem, transform, found)
        notes = describe_limits(limits, _SEPARATION)
        for name, root_index in zip(
            cast(FuzzySpec, problem.spec).get_term_names(), root_indices, strict=True
        ):
            if abs(found.theta[root_index]) < 1e-3:
                found.theta[root_index], limits[f"weight.{name}"] = 0, 0.0
                notes += (
                    f"The weight of {name} is at its limit of 0, so its knots stay as stated.",
                )
        notes += (
            "Knots are drawn toward the stated ones, so intervals are approximate and untested.",
        )
        return Solution.from_maximum(
            found, 1 + 3 * term_count, limits=limits, notes=notes, divergence=divergence
        )

    def build_prior(self, problem: Problem) -> Prior:
        spec, term_count = problem.spec, len(self.parsed.factors)
        origin = np.zeros(spec.size)
        if self.weighting == "learned":
            sd = np.repeat([2.5, 2.0, _KNOT_SD], [1, term_count, 2 * term_count])
            basis = np.eye(spec.size)[:, [0, *range(1 + term_count, spec.size)]]
            origin[0] = -1.0
            return build_normal_prior(
                basis, origin, sd, warps=(PositiveWeights(),), is_non_gaussian=True
            )
        basis = self.build_transform(spec).basis
        score_sd = np.sqrt(basis[:, 1] @ problem.gram @ basis[:, 1] / problem.patient_count)
        return build_normal_prior(basis, origin, np.array([2.5, 1.5 / score_sd]))


def _add_learned_params(transform: ParameterTransform, spec: FuzzySpec) -> ParameterTransform:
    """Add the weights, then the knots in the predictors' units, reversed for a falling ramp."""
    names = spec.get_term_names()
    weight_axes, lower_axes, upper_axes = np.eye(spec.size)[-3 * len(names) :].reshape(
        3, len(names), -1
    )
    transform = replace(transform, forward=transform.basis.T)  # these memberships are not centred
    transform = transform.add_params(
        [f"weight.{name}" for name in names],
        weight_axes,
        weight_axes.T,
        [SCALAR] * len(names),
        interval=NON_NEGATIVE,
    )
    for name, (midpoint, width), lower_axis, upper_axis in zip(
        names, spec.get_ramps(), lower_axes, upper_axes, strict=True
    ):
        axes = np.array([lower_axis, upper_axis] if width > 0 else [upper_axis, lower_axis])
        transform = transform.add_params(
            [f"lower.{name}", f"upper.{name}"], axes * width, axes.T, [SCALAR] * 2, shift=midpoint
        )
    return transform
