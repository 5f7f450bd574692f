"""The multi-start search for a count model's best maximum, beginning with its nested models.

Each nested model that could have a similar likelihood is fitted too. It gives a start, and a lower
bound on the result's likelihood. Limits to which BFGS would converge slowly are explicit
candidates.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cardioprob.estimation.starts import maximise_from_start
from cardioprob.models.counts import starts
from cardioprob.models.counts.runs import Candidate, CoarseRun, Runner
from cardioprob.models.counts.screening import screen_starts
from cardioprob.models.counts.selection import (
    DUPLICATE_TOLERANCE,
    LIMIT_TOLERANCE,
    SECONDARY_MARGIN,
    CandidateSet,
    SearchResult,
    compute_penalised_loss,
)
from cardioprob.models.counts.spec import Restriction

_MIN_DISPERSION_Z = 3.5  # standard errors from the Poisson, beyond which that model is not fitted
_POISSON = Restriction("none", is_dispersion_free=False)


@dataclass(frozen=True)
class Search(Runner):
    """One model's search on one cohort. Each nested model is fitted once."""

    _constant_zero_runs: dict[bool, CoarseRun] = field(default_factory=dict)  # by free dispersion

    def find_maxima(self, *, is_inflated: bool, is_dispersion_free: bool) -> SearchResult:
        """The maxima of the model, or of the nested one without extra zeros or dispersion."""
        if not is_inflated:
            return SearchResult(self._get_uninflated(is_dispersion_free), [])
        if is_dispersion_free:
            return self._search_inflated(Restriction())
        return self._inflated_poisson

    def compute_constant_zero_loss(self) -> float:
        """The least loss with a constant zero part or none. Call `find_maxima` first."""
        run = self._constant_zero_runs[self.spec.has_dispersion]
        uninflated, loss = self._get_uninflated(self.spec.has_dispersion), run.loss
        if self.problem.pilot is not None:
            loss = self.refine_maximum(run.theta, run.restriction).loss
        return min(uninflated.loss, loss)

    def _get_uninflated(self, is_dispersion_free: bool) -> Candidate:
        return self._uninflated_dispersed if is_dispersion_free else self._uninflated_poisson

    @cached_property
    def _uninflated_poisson(self) -> Candidate:
        start, basis = starts.build_poisson_start(self.problem), self.spec.build_basis(_POISSON)
        return Candidate(maximise_from_start(self.problem, start, basis), _POISSON)

    @cached_property
    def _uninflated_dispersed(self) -> Candidate:
        poisson_start, restriction = starts.build_poisson_start(self.problem), Restriction("none")
        (poisson_run,) = self.run_coarse([poisson_start.theta], _POISSON)
        start = starts.build_dispersed_start(self.problem, poisson_run.theta)
        candidate = self.refine_maximum(start, restriction, poisson_start.curvature)
        if not candidate.maximum.converged or (
            self.spec.kernel.can_saturate
            and candidate.loss > self._uninflated_poisson.loss + LIMIT_TOLERANCE
        ):
            return self.refine_maximum(self._uninflated_poisson.theta, restriction)
        return candidate

    @cached_property
    def _inflated_poisson(self) -> SearchResult:
        return self._search_inflated(Restriction(is_dispersion_free=False))

    def _search_inflated(self, full: Restriction) -> SearchResult:
        spec, uninflated = self.spec, self._get_uninflated(full.is_dispersion_free)
        base = self._build_base_start(uninflated, full)
        runs, constant_run = self._run_fixed_starts(base, full, uninflated)
        # A start whose own gain is a small fraction of the gain so far cannot end as the best.
        best_gain = self.compute_coarse_loss(uninflated) - min(run.loss for run in runs)
        screened = screen_starts(self.problem, base)
        selected = [
            theta for gain, theta in screened if 8 * gain + 3 * self.pilot_weight > best_gain
        ]
        runs += self.run_coarse(starts.adapt_to_truncation(self.problem, selected), full)
        if full.is_dispersion_free and spec.has_merged_limit:
            merged = Restriction("merged", spec.kernel.merged_limit.is_dispersion_free)
            runs += self.run_coarse([starts.build_merged_start(spec)], merged)

        nested = [] if spec.indices.zero_intercept is None else [uninflated]
        nested_losses = [candidate.loss for candidate in nested]
        if constant_run is not None and self.problem.pilot is None:
            nested_losses.append(constant_run.loss)
        candidates = CandidateSet(self, min(nested_losses, default=np.inf), nested)
        candidates.refine_runs(runs)
        if full.is_dispersion_free and not self._is_far_from_poisson(candidates):
            self._search_from_poisson(candidates, full)
        self._search_near_steps(candidates, full, base, [theta for _, theta in screened])
        best = candidates.select_best_candidate()
        if constant_run is not None and (best is None or best.step_covariates):
            constant = self.refine_maximum(constant_run.theta, constant_run.restriction)
            candidates.add_candidate(constant)
        return candidates.build_result()

    def _build_base_start(self, uninflated: Candidate, full: Restriction) -> np.ndarray:
        """The uninflated fit, moved to the interior if it is at a limit."""
        spec, theta, root = self.spec, uninflated.theta, self.spec.indices.dispersion_root
        is_near_zero = full.is_dispersion_free and abs(theta[root]) < starts.MIN_DISPERSION_ROOT
        if not (uninflated.maximum.flat_directions.shape[1] or is_near_zero):
            return theta
        if full.is_dispersion_free:
            theta = starts.perturb_zero_dispersion(spec, theta, 0.3)
        return starts.clip_count_part(spec, theta)

    def _run_fixed_starts(
        self, base: np.ndarray, full: Restriction, uninflated: Candidate
    ) -> tuple[list[CoarseRun], CoarseRun | None]:
        """Runs from the nested models and fixed starts, and the run with a constant zero part."""
        spec, indices = self.spec, self.spec.indices
        thetas = [indices.replace_zero_part(base, -2.0)]
        thetas += starts.build_inflated_starts(spec, base, full.is_dispersion_free)
        if spec.family.mixture:
            (count_truncation_run,) = self.run_coarse(thetas[:1], full)
            thetas.append(count_truncation_run.theta)
            thetas += starts.build_reversed_starts(spec, base, full.is_dispersion_free)
        thetas = starts.adapt_to_truncation(self.problem, thetas)
        if not indices.zero_slopes or indices.zero_intercept is None:
            return self.run_coarse(thetas, full), None
        # A mixture's start has slopes in its zero part, which this restriction would keep fixed.
        start = indices.replace_zero_part(thetas[0], thetas[0][indices.zero_intercept])
        (constant_run,) = self.run_coarse([start], full._replace(zero_part="intercept"))
        self._constant_zero_runs[full.is_dispersion_free] = constant_run
        if constant_run.theta[indices.zero_intercept] > -4 and not spec.family.mixture:
            thetas[0] = constant_run.theta
        elif constant_run.loss < self.compute_coarse_loss(uninflated) - DUPLICATE_TOLERANCE:
            thetas.append(constant_run.theta)
        return self.run_coarse(thetas, full), constant_run

    def _is_far_from_poisson(self, candidates: CandidateSet) -> bool:
        """Whether the dispersion is so far from the Poisson's that no Poisson fit can be better.

        False if there is a step, since the Poisson fit may keep one that this model rejects. Also
        false if the kernel can saturate, since the Poisson may then be in another basin.
        """
        kernel, root = self.spec.kernel, self.spec.indices.dispersion_root
        best = candidates.select_best_candidate()
        has_step = any(candidate.step_covariates for candidate in candidates.candidates)
        if kernel.can_saturate or has_step or best is None or best.restriction != Restriction():
            return False
        if best.maximum.flat_directions.shape[1]:
            return False
        distance = abs(best.theta[root] ** 2 - kernel.poisson_dispersion)
        root_error = np.linalg.norm(best.maximum.covariance_factor[root])
        standard_error = 2 * abs(best.theta[root]) * root_error
        return distance > _MIN_DISPERSION_Z * standard_error

    def _search_from_poisson(self, candidates: CandidateSet, full: Restriction) -> None:
        """Use the inflated Poisson's fit as a bound and as a start."""
        poisson = self._inflated_poisson.best
        candidates.nested_loss = min(candidates.nested_loss, poisson.loss)
        if poisson.restriction.zero_part != "none":
            start = starts.perturb_zero_dispersion(self.spec, poisson.theta, 0.05)
            candidates.refine_runs(self.run_coarse([start], full))

    def _search_near_steps(
        self,
        candidates: CandidateSet,
        full: Restriction,
        base: np.ndarray,
        screened: list[np.ndarray],
    ) -> None:
        """Add starts if a step is near the best loss: runs to it can miss a regular maximum."""
        problem, best = self.problem, candidates.select_best_candidate()
        step_losses = [one.loss for one in candidates.candidates if one.step_covariates]
        if best is None or not any(loss < best.loss + SECONDARY_MARGIN for loss in step_losses):
            return
        thetas = starts.build_moderate_slope_starts(
            problem, base, screened, full.is_dispersion_free
        )
        runs = self.run_coarse(starts.adapt_to_truncation(problem, thetas), full, is_penalised=True)
        if full.is_dispersion_free and self.spec.kernel.can_saturate:
            least_loss = min(candidates.candidates, key=lambda candidate: candidate.loss)
            thetas = starts.build_saturated_starts(problem, least_loss.theta)
            runs += self.run_coarse(starts.adapt_to_truncation(problem, thetas), full)
        max_loss = self.compute_coarse_loss(best) + compute_penalised_loss(best) - best.loss
        candidates.refine_runs([run for run in runs if run.loss < max_loss])
