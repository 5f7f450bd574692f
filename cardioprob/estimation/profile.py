"""Profile-likelihood intervals."""

__lazy_modules__ = ["scipy.optimize"]

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri

from cardioprob.design.transform import ParameterTransform
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import Solution
from cardioprob.inference.divergence import Divergence, NonlinearDivergence
from cardioprob.inference.loss import LossFunction
from cardioprob.inference.optimisation import Maximum, maximise
from cardioprob.likelihoods import REAL


@dataclass
class Profile:
    """The minimum loss with parameter `index` fixed. Each search starts from the nearest one.

    A model whose parameters are not linear restrictions of theta overrides the public methods
    from `choose_direction` on.
    """

    problem: Problem
    transform: ParameterTransform
    solution: Solution
    index: int

    def __post_init__(self) -> None:
        self.estimate = float(self.transform.constrain(self.solution.theta)[self.index])
        self.limit = self.solution.limits.get(self.transform.names[self.index])
        self.interval = self.transform.intervals[self.index]
        self.form = self.transform.forward[self.index]
        direction = self.choose_direction()
        self.direction = direction / (self.form @ direction)
        self.visited = {self.estimate: self.solution.theta}

    def compute_interval(self, level: float) -> tuple[float, float, float]:
        """The estimate and its two limits."""
        limit, target = self.limit, chdtri(1, 1 - level)
        if limit is not None and not self.is_searchable():
            return limit, 0.0 if limit == 0 else np.nan, np.nan
        if limit is not None and self._separation and self.interval == REAL:
            if np.isnan(limit):
                return limit, -np.inf, np.inf
            finite = self._find_finite_limit(self._separation, limit, target)
            return (limit, finite, np.inf) if limit > 0 else (limit, -np.inf, finite)
        if limit is None:
            gradient = self.transform.differentiate(
                self.solution.theta, self.solution.covariance_factor
            )
            step = 1.5 * float(np.linalg.norm(gradient[self.index]))
        else:
            step = max(abs(self.estimate) / 4, 0.05 * self._unit)
        lower, upper = (
            bound if limit == bound else self._find_limit(bound, side * step, target)
            for side, bound in zip((-1, 1), self.interval.bounds, strict=True)
        )
        return self.estimate if limit is None else limit, lower, upper

    def compute_p(self) -> float:
        """The likelihood-ratio p-value for a value of 0."""
        return chdtrc(1, max(self.compute_deviance(0.0), 0))

    def choose_direction(self) -> np.ndarray:
        """The direction in theta along which a start is moved to the parameter's value."""
        return self.transform.basis[:, self.index]

    def is_searchable(self) -> bool:
        """Whether a search can leave the parameter's limit."""
        return bool(np.any(self.form @ self.solution.free_directions)) or self.limit == 0

    def get_free_directions(self) -> np.ndarray:
        """The directions that a search may take, this parameter's included."""
        return self.solution.free_directions

    def list_starts(self, nearest: np.ndarray) -> list[np.ndarray]:
        """The starts of one search, given the nearest point visited."""
        return [nearest, nearest / 20] if self.solution.flat_directions.shape[1] else [nearest]

    def restrict_loss(self, start: np.ndarray, value: float) -> tuple[LossFunction, np.ndarray]:
        """The loss, and a start at which the parameter has this value."""
        if self.interval == REAL:
            start = start + self.direction * (value - self.form @ start)
        else:
            start = np.where(self.direction != 0, self.interval.unconstrain(np.array(value)), start)
        return self.problem.loss_function, start

    def maximise_restricted(
        self, loss_function: LossFunction, start: np.ndarray, basis: np.ndarray
    ) -> Maximum:
        """One search, in directions along which the parameter is constant."""
        return maximise(loss_function, start, basis, max_step=2.0)

    def restore_theta(self, restricted: np.ndarray, value: float) -> np.ndarray:
        """The theta that a maximum of `restrict_loss` stands for."""
        return restricted

    @property
    def _unit(self) -> float:
        """The change of the parameter that moves an element of theta by 1."""
        return 1 / np.abs(self.direction).max()

    @property
    def _separation(self) -> Divergence | None:
        """The divergence, if it only sends linear predictors to infinity."""
        divergence = self.solution.divergence
        return None if isinstance(divergence, NonlinearDivergence) else divergence

    @cached_property
    def _min_loss(self) -> float:
        return self.problem.loss_function.compute_curvature(self.solution.theta).value

    @cached_property
    def _basis(self) -> np.ndarray:
        """The free directions along which this parameter is constant."""
        free = self.get_free_directions()
        slopes = self.form @ free / np.linalg.norm(self.form)
        return free @ np.linalg.svd(slopes[None])[2][1:].T if np.any(slopes) else free

    def compute_deviance(self, value: float) -> float:
        """Twice the increase of the loss; NaN if the restricted search fails."""
        nearest_value = min(self.visited, key=lambda visited: abs(visited - value))
        nearest, spec = self.visited[nearest_value], self.problem.spec
        if self._separation and self.limit is None:
            # Separated patients stay separated, however far this parameter moves their predictors.
            ranges = np.ones(spec.size)
            column_ranges = np.maximum(self.problem.extent[0], 1)
            ranges[: spec.coefficient_count] = np.tile(column_ranges, spec.family.predictor_count)
            change = abs(value - nearest_value) * np.abs(self.direction) @ ranges
            nearest = nearest + change * self._separation.direction
        maxima = [
            self.maximise_restricted(*self.restrict_loss(start, value), self._basis)
            for start in self.list_starts(nearest)
        ]
        best = min(maxima, key=lambda maximum: (not maximum.converged, maximum.value))
        if not best.converged:
            return np.nan
        self.visited[value] = self.restore_theta(best.theta, value)
        return 2 * (best.value - self._min_loss)

    def _find_limit(self, bound: float, step: float, target: float) -> float:
        """Where the deviance reaches `target` on the side of `bound`, or else that bound."""
        inner = self.estimate
        # An outlier can make the standard error many orders of magnitude too small a first step.
        for _ in range(12 + int(np.log2(max(self._unit / abs(step), 1)))):
            max_distance = abs(bound - inner) * 7 / 8
            outer = inner + float(np.clip(step, -max_distance, max_distance))
            if np.isnan(deviance := self.compute_deviance(outer)):
                return np.nan
            if deviance >= target:
                return self.find_root(inner, outer, target, 1e-7 * abs(step))
            inner, step = outer, 2 * step
        return bound

    def _find_finite_limit(self, divergence: Divergence, end: float, target: float) -> float:
        """The one finite limit of a parameter that separation sends to `end`, searched from 0."""
        theta = self.solution.theta
        finite_part = theta - divergence.span @ (theta @ divergence.span)
        self.visited = {0.0: finite_part + divergence.direction}
        inner, step, is_inside = 0.0, self._unit, self.compute_deviance(0.0) < target
        side = -np.sign(end) if is_inside else np.sign(end)
        for _ in range(60):
            outer = inner + side * step
            if np.isnan(deviance := self.compute_deviance(outer)):
                return np.nan
            if (deviance < target) != is_inside:
                return self.find_root(inner, outer, target, 1e-7 * step)
            inner, step = outer, 2 * step
            if is_inside and step > 2**12 * self._unit:
                break
        return side * np.inf

    def find_root(self, first: float, second: float, target: float, tolerance: float) -> float:
        def compute_gap(value: float) -> float:
            return np.sqrt(max(self.compute_deviance(value), 0)) - np.sqrt(target)

        try:
            return brentq(compute_gap, first, second, xtol=tolerance)
        except ValueError:  # a restricted search failed
            return np.nan
