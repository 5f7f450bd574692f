"""The modes of a posterior, and the Laplace approximation at each."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.inference.bfgs import run_bfgs
from cardioprob.inference.devices import float64
from cardioprob.inference.loss import BfgsResult, Curvature, pack_settings, unpack_settings
from cardioprob.inference.nuts import Target
from cardioprob.inference.optimisation import maximise
from cardioprob.inference.penalties import Penalty

_DIFFERENCE_STEP = 1e-7


class Mode(NamedTuple):
    """A mode, with the covariance's factor and, up to a constant, the log mass of its normal."""

    position: np.ndarray
    covariance_factor: np.ndarray
    log_mass: float

    def contains_position(self, position: np.ndarray) -> bool:
        """Whether each whitened coordinate of `position` is within 1 of the mode."""
        whitened = np.linalg.solve(self.covariance_factor, position - self.position)
        return bool(np.abs(whitened).max() < 1)


@jax.jit
def _run_bfgs(target: Target, packed: Array) -> Array:
    differentiate = jax.value_and_grad(target.compute_potential)
    position, value, slopes = run_bfgs(differentiate, unpack_settings(packed))
    return jnp.concat([position, slopes, value[None]])


@dataclass(frozen=True)
class _PotentialFunction:
    """A target's potential as a loss function for `maximise`.

    Its Hessian only sets the sampler's metric, so finite differences of the exact gradient are
    accurate enough, and need no further compiled program.
    """

    target: Target
    metric: np.ndarray
    patient_count: float = 1.0
    tolerance: float = 1e-5

    @float64
    def run_bfgs(
        self,
        start: np.ndarray,
        directions: np.ndarray,
        *,
        tolerance: float,
        max_step: float,
        steps: int = 200,
        with_curvature: bool = False,
        penalty: Penalty | None = None,
    ) -> BfgsResult:
        size, limits = len(start), (tolerance, steps, max_step)
        packed = pack_settings(np.arange(size), (size, size), start, directions, penalty, limits)
        result = np.asarray(_run_bfgs(self.target, packed))
        position, slopes, value = result[:size], result[size:-1], result[-1]
        curvature = self.compute_curvature(position) if with_curvature else None
        return BfgsResult(position, value, slopes, curvature)

    def compute_curvature(self, position: np.ndarray) -> Curvature:
        points = [position, *(position + _DIFFERENCE_STEP * self.metric)]
        centre, *neighbours = (
            self.run_bfgs(point, self.metric, tolerance=0, max_step=1, steps=0) for point in points
        )
        gradients = np.array([neighbour.slopes for neighbour in neighbours])
        hessian = (gradients - centre.slopes) / _DIFFERENCE_STEP
        return Curvature(centre.value, centre.slopes, (hessian + hessian.T) / 2, 0.0)


def find_modes(target: Target, starts: np.ndarray) -> list[Mode]:
    """The distinct modes reached from these starts, in decreasing order of mass."""
    identity = np.eye(starts.shape[1])
    potential = _PotentialFunction(target, identity)
    modes: list[Mode] = []

    def is_duplicate(position: np.ndarray) -> bool:
        return any(mode.contains_position(position) for mode in modes)

    for start in starts:
        directions = modes[0].covariance_factor if modes else identity / 4
        coarse = potential.run_bfgs(start, directions, tolerance=1e-6, max_step=1.0)
        if not np.isfinite(coarse.value) or is_duplicate(coarse.theta):
            continue
        maximum = maximise(potential, coarse.theta, identity, max_step=1.0, rounds=15)
        if maximum.converged and not is_duplicate(maximum.theta):
            factor = np.hstack([maximum.covariance_factor, maximum.flat_directions])
            log_mass = np.linalg.slogdet(factor).logabsdet - maximum.value
            modes.append(Mode(maximum.theta, factor, log_mass))
    return sorted(modes, key=lambda mode: -mode.log_mass)
