"""Maximisation where a parameter on the log or logit scale may run to an end of its range.

A negative binomial's size or Student's degrees of freedom often do. A user's log-density then loses
all its precision, as in ``gammaln(y + size) - gammaln(size)``, long before the rank test would find
it flat, and BFGS would maximise the rounding error. A weak penalty stops the parameter earlier, and
it is then held there as a named limit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from cardioprob.errors import ConvergenceError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.profile import Profile
from cardioprob.estimation.starts import search_null_theta
from cardioprob.inference import cones
from cardioprob.inference.loss import LossFunction
from cardioprob.inference.optimisation import Maximum, maximise
from cardioprob.inference.penalties import Penalty
from cardioprob.likelihoods import REAL

MAX_STEP = 2.0
_PRECISION_PER_PATIENT = 3e-8  # stops a parameter about 15 from its start on the log scale
_MIN_NEWTON_STEP = 0.25  # on an exponential tail it is about 1, and at a maximum about 0
_MAX_ROUNDING_ERROR = 1e-3


def build_boundary_penalty(problem: Problem, null_theta: np.ndarray) -> Penalty:
    """The weak penalty on each of the family's bounded parameters."""
    spec = problem.spec
    is_bounded = [interval != REAL for interval in spec.family.params.values()]
    precision = np.pad(np.array(is_bounded, float), (spec.coefficient_count, 0))
    return Penalty(precision * _PRECISION_PER_PATIENT * problem.patient_count, null_theta)


def remove_penalty(
    loss_function: LossFunction, penalised: Maximum, basis: np.ndarray, penalty: Penalty
) -> tuple[Maximum, dict[int, int]]:
    """The unpenalised maximum, with the parameters that only the penalty stopped held fixed.

    Also returns their indices in theta, each with 0 for the lower end or 1 for the upper.
    """
    _, gradient, hessian, _ = penalised.curvature
    is_held = penalty.precision > 0
    is_held &= np.abs(gradient) > _MIN_NEWTON_STEP * np.diag(hessian)
    ends = {int(index): int(gradient[index] < 0) for index in np.flatnonzero(is_held)}
    if ends:
        basis = basis @ cones.restrict_subspace(np.eye(basis.shape[1]), basis[is_held])
        basis[is_held] = 0
    return maximise(loss_function, penalised.theta, basis, max_step=MAX_STEP), ends


def check_precision(loss_function: LossFunction, found: Maximum) -> None:
    """Refuse a maximum at which rounding error, and not the data, sets the likelihood."""
    step = 1e-6 * found.free_directions.sum(axis=1)
    values = [
        loss_function.compute_slopes(found.theta + multiple * step, found.free_directions)[0]
        for multiple in (-2, -1, 1, 2)
    ]
    if not np.ptp(values) <= _MAX_ROUNDING_ERROR + 1e-12 * abs(found.value):
        raise ConvergenceError(
            "log_prob loses its precision where the search ended, probably because a parameter "
            "runs to infinity. Fit the family's limiting form, or use sample()."
        )


@dataclass
class BoundedProfile(Profile):
    """A profile along which any bounded parameter may reach or leave an end of its range."""

    def compute_interval(self, level: float) -> tuple[float, float, float]:
        if self.interval == REAL:
            return super().compute_interval(level)
        lower, upper = (self._find_bounded_limit(end, level) for end in (0, 1))
        return self.estimate if self.limit is None else self.limit, lower, upper

    def get_free_directions(self) -> np.ndarray:
        return self.transform.basis

    def maximise_restricted(
        self, loss_function: LossFunction, start: np.ndarray, basis: np.ndarray
    ) -> Maximum:
        penalty = self._penalty
        penalised = maximise(loss_function, start, basis, penalty=penalty, max_step=MAX_STEP)
        return remove_penalty(loss_function, penalised, basis, penalty)[0]

    @cached_property
    def _penalty(self) -> Penalty:
        penalty = build_boundary_penalty(self.problem, search_null_theta(self.problem))
        return penalty._replace(precision=np.where(self.direction != 0, 0, penalty.precision))

    def _find_bounded_limit(self, end: int, level: float) -> float:
        """The limit toward one end of the range, in steps on the log or logit scale."""
        bound, target = self.interval.bounds[end], chdtri(1, 1 - level)
        if self.limit == bound:
            return bound
        index = int(np.flatnonzero(self.direction)[0])
        se = np.linalg.norm(self.solution.covariance_factor[index])
        step = min(1.5 * se, MAX_STEP) if self.limit is None else MAX_STEP
        position, inner, deviances = self.solution.theta[index], self.estimate, [0.0]
        for _ in range(40):
            position += step if end else -step
            outer = float(self.interval.constrain(np.array(position)))
            deviances.append(self.compute_deviance(outer))
            if np.isnan(deviances[-1]):
                return np.nan
            if deviances[-1] >= target:
                return self.find_root(inner, outer, target, 1e-7 * abs(outer - inner))
            increases = np.diff(deviances[-3:])
            is_levelling = len(increases) == 2 and increases[1] < min(increases[0], 1e-3)
            if is_levelling and step == MAX_STEP and self.limit is None:
                return bound
            inner, step = outer, min(2 * step, MAX_STEP)
        return np.nan
