"""Selection of the maximum to report among the candidates of the search."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cardioprob.estimation.solution import require_converged
from cardioprob.inference.optimisation import Maximum
from cardioprob.models.counts.indices import INTERCEPT_COLUMN
from cardioprob.models.counts.ridges import is_same_ridge
from cardioprob.models.counts.runs import Candidate, CoarseRun, Runner
from cardioprob.models.counts.spec import Restriction
from cardioprob.models.counts.steps import find_step_covariates

DUPLICATE_TOLERANCE = 2e-3  # losses closer than this belong to one maximum
LIMIT_TOLERANCE = 1e-6  # a limit whose loss is this close to the best is preferred
SECONDARY_MARGIN = 2.0  # another maximum within this loss of the best gets a note
_PILOT_SECONDARY_MARGIN = 5.0  # the same on a pilot, before its loss is scaled
_STEP_PENALTY = 20.0  # a step that lowers the loss this much is not due to a few patients
_RESTRICTION_PENALTIES = {
    "all": 0.0,
    "intercept": DUPLICATE_TOLERANCE,
    "ridge": _STEP_PENALTY,
    "none": -LIMIT_TOLERANCE,
    "merged": -LIMIT_TOLERANCE,
}


class SearchResult(NamedTuple):
    """The maximum to report, and the other candidates."""

    best: Candidate
    others: list[Candidate]


def compute_penalised_loss(candidate: Candidate) -> float:
    """The selection criterion. It penalises steps and ridges, and breaks ties for a named limit."""
    loss = candidate.loss + _RESTRICTION_PENALTIES[candidate.restriction.zero_part]
    return loss + _STEP_PENALTY if candidate.step_covariates else loss


@dataclass
class CandidateSet:
    """The candidates so far.

    `nested_loss` is the least loss of a nested model, and so an upper bound on the result's.
    `nested` are the nested models' maxima that are also limits of this model.
    """

    runner: Runner
    nested_loss: float
    nested: list[Candidate]
    candidates: list[Candidate] = field(default_factory=list)
    ridge_points: list[Candidate] = field(default_factory=list)

    def refine_runs(self, runs: list[CoarseRun]) -> None:
        """Refine and add runs in order of loss, until the rest cannot affect the result."""
        runner, runs = self.runner, sorted(runs, key=lambda run: run.loss)
        known_losses = list(map(runner.compute_coarse_loss, (*self.nested, *self.candidates)))
        for run in runs:
            if not np.isfinite(run.loss) or self._is_dominated(run, runs[0]):
                break
            if self._is_redundant(run, known_losses):
                continue
            candidate = runner.refine_maximum(run.theta, run.restriction)
            is_merged = run.restriction == Restriction("merged", is_dispersion_free=False)
            if is_merged and candidate.theta[INTERCEPT_COLUMN] <= 0:
                continue  # the mixture reaches this limit only where mu → ∞
            known_losses.append(run.loss)
            self.add_candidate(candidate)
            if not candidate.maximum.converged:
                self._follow_ridge(candidate.maximum)

    def add_candidate(self, candidate: Candidate) -> None:
        """Add a refined run, unless it has converged to one of `nested`."""
        if not any(abs(candidate.loss - other.loss) < LIMIT_TOLERANCE for other in self.nested):
            self.candidates.append(self._mark_steps(candidate))

    def select_best_candidate(self) -> Candidate | None:
        """The best converged candidate whose loss does not exceed `nested_loss`."""
        candidates = (*self.nested, *self.candidates)
        return self._select_within_bound(one for one in candidates if one.maximum.converged)

    def build_result(self) -> SearchResult:
        """Select among the converged candidates and the points on ridges."""
        best = self.select_best_candidate()
        ridge_point = self._select_within_bound(self.ridge_points)
        if ridge_point is not None and (
            best is None or compute_penalised_loss(ridge_point) < compute_penalised_loss(best)
        ):
            best = ridge_point
        if best is None:
            best = self._maximise_at_fixed_dispersion()
        return SearchResult(best, [other for other in self.candidates if other is not best])

    def _select_within_bound(self, candidates: Iterable[Candidate]) -> Candidate | None:
        max_loss = self.nested_loss + DUPLICATE_TOLERANCE / 2
        admissible = (candidate for candidate in candidates if candidate.loss < max_loss)
        return min(admissible, key=compute_penalised_loss, default=None)

    def _mark_steps(self, candidate: Candidate) -> Candidate:
        covariates = find_step_covariates(self.runner.problem, candidate.maximum)
        return candidate._replace(step_covariates=covariates)

    def _is_dominated(self, run: CoarseRun, best_run: CoarseRun) -> bool:
        """Whether a run's loss is too high for it to be selected or to get a note."""
        regular = [
            one for one in self.candidates if one.maximum.converged and not one.step_covariates
        ]
        if self.runner.problem.pilot is None:
            best_loss = min((one.loss for one in (*self.nested, *regular)), default=np.inf)
            return run.loss > best_loss + SECONDARY_MARGIN
        max_loss = best_run.loss + _PILOT_SECONDARY_MARGIN * self.runner.pilot_weight
        return bool(regular) and (run.loss > max_loss or len(self.candidates) > 2)

    def _is_redundant(self, run: CoarseRun, known_losses: list[float]) -> bool:
        """Whether a run ended at a known maximum or on a known ridge."""
        runner = self.runner
        has_ridge = any(
            not candidate.maximum.converged or candidate.restriction.zero_part == "merged"
            for candidate in self.candidates
        )
        if has_ridge and runner.is_on_ridge(run.theta):
            return True
        if run.restriction.zero_part == "merged":
            return False
        tolerance = DUPLICATE_TOLERANCE * runner.pilot_weight
        is_duplicate = any(-1e-7 < run.loss - loss < tolerance for loss in known_losses)
        return is_duplicate or runner.is_on_visited_ridge(run.theta)

    def _follow_ridge(self, maximum: Maximum) -> None:
        """Add the best point of the ridge on which a run stopped, or a maximum further along it."""
        runner = self.runner
        if any(is_same_ridge(runner.spec, maximum.theta, one.theta) for one in self.ridge_points):
            return
        if find_step_covariates(runner.problem, maximum):
            return
        if (candidate := runner.follow_ridge(maximum.theta)) is None:
            return
        if candidate.restriction.zero_part == "ridge":
            self.ridge_points.append(self._mark_steps(candidate))
        else:
            self.add_candidate(candidate)

    def _maximise_at_fixed_dispersion(self) -> Candidate:
        """The fallback of a mixture: its ridge's maximum at the dispersion that a run reached."""
        unconverged = self._select_within_bound(self.candidates)
        require_converged(unconverged is not None and self.runner.spec.family.mixture)
        assert unconverged is not None
        fixed = Restriction("ridge", is_dispersion_free=False)
        return self.runner.refine_maximum(unconverged.theta, fixed)
