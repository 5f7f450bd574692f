"""Naming the parameters that have no finite estimate."""

from typing import NamedTuple

import numpy as np

from cardioprob.design.transform import INTERCEPT, ParameterTransform
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import Solution
from cardioprob.inference.divergence import Divergence, NonlinearDivergence
from cardioprob.inference.optimisation import Maximum

NO_FINITE_MAXIMUM = "The likelihood has no finite maximum"
# The change of a linear predictor along a flat direction that marks a limit: where the likelihood's
# tails are exponential, and where they may be as light as a probit's or a complementary log-log's.
_MIN_DIVERGENT_CHANGE, _MIN_LIGHT_TAILED_CHANGE = 8.0, 2.0


class Supremum(NamedTuple):
    """A maximum or a limit, its divergence if any, and the parameters with no finite value."""

    found: Maximum
    divergence: Divergence | None
    limits: dict[str, float]

    def build_solution(self, df: float, cause: str, remedy: str = "") -> Solution:
        """The solution, with a note that gives the `cause` of its limits."""
        notes = describe_limits(self.limits, cause, remedy)
        return Solution.from_maximum(
            self.found, df, limits=self.limits, notes=notes, divergence=self.divergence
        )


def resolve_nonlinear_limit(
    problem: Problem, transform: ParameterTransform, found: Maximum
) -> Supremum:
    """Describe flat directions with no assumption that the predictors are linear along them."""
    flat = found.flat_directions
    if not flat.shape[1]:
        return Supremum(found, None, {})
    direction = flat @ (flat.T @ problem.loss_function.metric @ found.theta)
    divergence = NonlinearDivergence(direction, np.linalg.qr(flat)[0])
    return Supremum(found, divergence, name_limits(problem, transform, found))


def resolve_general_limit(
    problem: Problem, transform: ParameterTransform, found: Maximum
) -> Supremum:
    """As `resolve_nonlinear_limit`, for a likelihood whose tails are unknown."""
    supremum = resolve_nonlinear_limit(problem, transform, found)
    if supremum.divergence is None:
        return supremum
    # If removing the flat component changes nothing, it is unidentified and has not diverged.
    loss = problem.loss_function.compute_curvature(
        found.theta - supremum.divergence.direction
    ).value
    min_change = np.inf if loss < found.value + 1e-3 else _MIN_LIGHT_TAILED_CHANGE
    return supremum._replace(limits=name_limits(problem, transform, found, min_change))


def name_limits(
    problem: Problem,
    transform: ParameterTransform,
    found: Maximum,
    min_change: float = _MIN_DIVERGENT_CHANGE,
) -> dict[str, float]:
    """The parameters that change along flat directions: ±infinity if they diverged, else NaN."""
    flat = found.flat_directions
    if not flat.shape[1]:
        return {}
    along_flat = transform.differentiate(found.theta, flat)
    along_all = transform.differentiate(found.theta, found.free_directions)
    is_flat = np.linalg.norm(along_flat, axis=1) > 1e-4 * np.linalg.norm(along_all, axis=1)
    coordinates = flat.T @ problem.loss_function.metric @ found.theta
    # A coefficient has the sign of its element of theta, however a dispersion changes meanwhile.
    changes = np.where(
        transform.is_positive, along_flat @ coordinates, transform.forward @ flat @ coordinates
    )
    diverges = np.abs(changes) * _measure_unit_effects(problem, transform) > min_change
    ends = np.where(diverges, np.copysign(np.inf, changes), np.nan)
    ends[transform.is_positive & (ends < 0)] = np.nan
    return {transform.names[index]: float(ends[index]) for index in np.flatnonzero(is_flat)}


def _measure_unit_effects(problem: Problem, transform: ParameterTransform) -> np.ndarray:
    """The range, across the cohort, of the change that a unit of each parameter makes."""
    spec, column_ranges = problem.spec, problem.extent[0]
    if problem.fences is not None:
        column_ranges = np.minimum(column_ranges, 2 * problem.fences.radius)
    ranges = np.ones(spec.size)
    ranges[: spec.coefficient_count] = np.tile(
        np.maximum(column_ranges, 1), spec.family.predictor_count
    )
    slopes = np.abs(np.sum(transform.forward * transform.basis.T, axis=1))
    effects = np.abs(transform.basis).T @ ranges / slopes
    effects[np.array(transform.roles) == INTERCEPT] = 1
    return effects


def describe_limits(limits: dict[str, float], cause: str, remedy: str = "") -> tuple[str, ...]:
    """A note on the parameters of `name_limits`, if there are any."""
    infinite = [
        f"{name} → {'+∞' if end > 0 else '-∞'}" for name, end in limits.items() if np.isinf(end)
    ]
    undetermined = [name for name, end in limits.items() if np.isnan(end)]
    sentences = []
    if infinite:
        sentences.append(f"{cause}: {', '.join(infinite)}.")
    if undetermined:
        sentences.append(f"The data do not determine {', '.join(undetermined)}.")
    if not sentences:
        return ()
    return (" ".join([*sentences, "Such terms get no standard error or p-value.", remedy]).strip(),)
