"""Single runs of the count search: coarse ones from each start, and refinement to convergence."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from cardioprob.estimation.problem import Problem
from cardioprob.estimation.starts import Start, maximise_from_start
from cardioprob.inference import devices
from cardioprob.inference.loss import BfgsResult
from cardioprob.inference.optimisation import Maximum, maximise, orthonormalise
from cardioprob.inference.penalties import Penalty
from cardioprob.models.counts import ridges
from cardioprob.models.counts.spec import CountSpec, Restriction, cast_spec

_MAX_STEP = 2.0
# The cancelled shifts at which a ridge begins, a run on it stops, and the grid of phi ends.
_MIN_RIDGE_SHIFT, _MAX_RUN_SHIFT, _MAX_GRID_SHIFT = 10.0, 30.0, 200.0
_PHI_GRID_RATIO, _MAX_GRID_STEPS = 2**0.25, 8


class CoarseRun(NamedTuple):
    """The end point of a run with a loose tolerance."""

    loss: float
    theta: np.ndarray
    restriction: Restriction


class Candidate(NamedTuple):
    """A maximum under a restriction, and the covariates in which it is a step function."""

    maximum: Maximum
    restriction: Restriction
    step_covariates: tuple[str, ...] = ()

    @property
    def loss(self) -> float:
        return self.maximum.value

    @property
    def theta(self) -> np.ndarray:
        return self.maximum.theta


@dataclass(frozen=True)
class Runner:
    """Runs on one cohort. Coarse ones use its pilot, if it has one.

    A run stops on a mixture's ridge. If `exhaustive`, the first run on each uses all its steps.
    """

    problem: Problem
    exhaustive: bool = False
    _ridge_ends: list[np.ndarray] = field(default_factory=list)
    _directions: dict[Restriction, np.ndarray] = field(default_factory=dict)

    @property
    def spec(self) -> CountSpec:
        return cast_spec(self.problem.spec)

    @property
    def pilot_weight(self) -> float:
        """The factor by which the pilot's loss is scaled to the whole cohort; 1 with no pilot."""
        return len(self.problem.cohort) / len(self.problem.screening_problem.cohort)

    def compute_coarse_loss(self, candidate: Candidate) -> float:
        """A candidate's loss on the rows that coarse runs use."""
        if (pilot := self.problem.pilot) is None:
            return candidate.loss
        free_directions = candidate.maximum.free_directions
        return pilot.loss_function.compute_slopes(candidate.theta, free_directions)[0]

    def run_coarse(
        self, starts: list[np.ndarray], restriction: Restriction, *, is_penalised: bool = False
    ) -> list[CoarseRun]:
        """Run BFGS with a loose tolerance from each start.

        If `is_penalised`, a first stage has a unit penalty toward the start, to stay in its basin.
        """
        loss_function = self.problem.screening_problem.loss_function
        is_mixture = self.spec.family.mixture
        if restriction not in self._directions:
            self._directions[restriction] = self._build_directions(restriction)

        def run_bfgs(
            theta: np.ndarray, tolerance: float, penalty: Penalty | None = None
        ) -> BfgsResult:
            return loss_function.run_bfgs(
                theta,
                self._directions[restriction],
                penalty,
                max_step=_MAX_STEP,
                tolerance=tolerance * self.pilot_weight,
                steps=35 if is_mixture else 100,
            )

        def run_from_start(theta: np.ndarray) -> CoarseRun:
            if is_penalised:
                penalty = Penalty(np.full(len(theta), self.pilot_weight), theta)
                theta = run_bfgs(theta, 1e-2, penalty).theta
            result = run_bfgs(theta, 1e-5)
            if is_mixture and not self.is_on_ridge(result.theta):
                result = run_bfgs(result.theta, 1e-5)
            return CoarseRun(result.value, result.theta, restriction)

        is_large = len(self.problem.cohort) > 1500
        return devices.map_threads(run_from_start, starts, worthwhile=is_large)

    def _build_directions(self, restriction: Restriction) -> np.ndarray:
        """Free directions, preconditioned by the typical curvature of each part."""
        problem, spec = self.problem, self.spec
        loss_function = problem.screening_problem.loss_function
        directions = orthonormalise(loss_function, spec.build_basis(restriction))
        mean, curvatures = problem.compute_mean(problem.outcome), np.full(spec.size, 0.3)
        curvatures[spec.indices.count_part] = spec.kernel.estimate_count_curvature(mean)
        curvatures[spec.indices.zero_part] = 0.05
        return directions / np.sqrt(curvatures)[:, None]

    def refine_maximum(
        self, theta: np.ndarray, restriction: Restriction, start_curvature: float | None = None
    ) -> Candidate:
        """Converge on the whole cohort, and fix the dispersion if it has reached 0.

        Give `start_curvature`, per patient, if theta is a start and not the end of a coarse run.
        """
        spec, problem, basis = self.spec, self.problem, self.spec.build_basis(restriction)
        if start_curvature is not None:
            maximum = maximise_from_start(problem, Start(theta, start_curvature, _MAX_STEP), basis)
        elif spec.indices.is_mixture_enabled(theta) and restriction.is_dispersion_free:
            maximum = self._maximise_mixture(theta, basis)
        elif problem.pilot is None or self.is_on_ridge(theta):
            maximum = maximise(
                problem.loss_function, theta, basis, max_step=_MAX_STEP, rounds=12, steps=100
            )
        else:
            maximum = maximise_from_start(problem, Start(theta, 0.3, _MAX_STEP), basis)
        is_dispersion_free = restriction.is_dispersion_free and spec.has_dispersion
        if is_dispersion_free and self._is_at_zero_dispersion(maximum):
            maximum.theta[spec.indices.dispersion_root] = 0
            fixed = restriction._replace(is_dispersion_free=False)
            return self.refine_maximum(maximum.theta, fixed)
        return Candidate(maximum, restriction)

    def _is_at_zero_dispersion(self, maximum: Maximum) -> bool:
        root = self.spec.indices.dispersion_root
        dispersion = maximum.theta[root] ** 2
        if not maximum.converged:
            return dispersion < self.spec.kernel.unconverged_zero_tolerance
        return dispersion < 1e-3 and dispersion * maximum.curvature.hessian[root, root] < 1e-4

    def _maximise_mixture(self, theta: np.ndarray, basis: np.ndarray) -> Maximum:
        """Maximise one round at a time, and stop far along a ridge or on one already visited."""
        problem = self.problem
        round_count, step_count = (4, 80) if self.is_on_ridge(theta) else (12, 100)
        run_round = partial(
            maximise, problem.loss_function, basis=basis, max_step=_MAX_STEP, rounds=1
        )
        shift, is_diverging, unconverged = ridges.measure_cancelled_shift(problem, theta), False, []
        for _ in range(round_count):
            maximum = run_round(theta, steps=step_count)
            if maximum.converged:
                return maximum
            unconverged.append(maximum)
            if np.array_equal(maximum.theta, theta):
                break
            theta, previous_shift = maximum.theta, shift
            shift = ridges.measure_cancelled_shift(problem, theta)
            is_diverging = ridges.is_near_divergence(problem, theta)
            if is_diverging or shift > previous_shift + 1:
                is_past_limit = (is_diverging or shift > _MAX_RUN_SHIFT) and not self.exhaustive
                if is_past_limit or self.is_on_visited_ridge(theta):
                    break
        # A round tests its start for convergence, and not its end.
        if (maximum := run_round(theta, steps=0)).converged:
            return maximum
        if is_diverging or shift > _MIN_RIDGE_SHIFT:
            self._ridge_ends.append(theta)
        return min(unconverged, key=lambda maximum: maximum.value)

    def follow_ridge(self, theta: np.ndarray) -> Candidate | None:
        """The maximum at the first phi of a fixed grid that is far along the ridge through theta.

        The grid makes that point independent of where a run stopped. If the likelihood decreases
        with phi before that point, the result is the regular maximum there instead.
        """
        problem, spec, root = self.problem, self.spec, self.spec.indices.dispersion_root
        shift = ridges.measure_cancelled_shift(problem, theta)
        if shift < _MIN_RIDGE_SHIFT or theta[root] ** 2 < 1e-3:
            return None
        fixed_phi, best = Restriction("ridge", is_dispersion_free=False), None
        solve = partial(maximise, problem.loss_function, max_step=_MAX_STEP, rounds=6, steps=40)
        first_exponent = np.ceil(np.log(theta[root] ** 2) / np.log(_PHI_GRID_RATIO))
        for phi in _PHI_GRID_RATIO ** (first_exponent - np.arange(_MAX_GRID_STEPS)):
            start = ridges.move_along_ridge(problem, theta, phi)
            maximum = solve(start, spec.build_basis(fixed_phi))
            if not maximum.converged:
                break
            if best is None or maximum.value < best.loss:
                theta, best = maximum.theta, Candidate(maximum, fixed_phi)
            if best.maximum is not maximum or maximum.curvature.gradient[root] < 0:
                regular = solve(theta, spec.build_basis(Restriction()), rounds=12)
                return Candidate(regular, Restriction()) if regular.converged else best
            if ridges.measure_cancelled_shift(problem, theta) > _MAX_GRID_SHIFT:
                break
        return best

    def is_on_visited_ridge(self, theta: np.ndarray) -> bool:
        """Whether theta lies on a ridge where an earlier run found no maximum."""
        is_diverging = partial(ridges.is_near_divergence, self.problem)
        if is_diverging(theta):
            return any(map(is_diverging, self._ridge_ends))
        return (
            any(ridges.is_same_ridge(self.spec, theta, end) for end in self._ridge_ends)
            and ridges.measure_cancelled_shift(self.problem, theta) > _MIN_RIDGE_SHIFT
        )

    def is_on_ridge(self, theta: np.ndarray) -> bool:
        """Whether a mixture's zero part is diverging to cancel the shift of a huge mu.

        The likelihood converges slowly to its supremum along such a ridge, so a run is expensive.
        """
        return self.spec.indices.is_mixture_enabled(theta) and self.spec.kernel.is_on_ridge(theta)
