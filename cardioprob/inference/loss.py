"""An objective on one cohort, for host code: NumPy in and out, with the padding hidden."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.inference import devices
from cardioprob.inference.arrays import ModelArrays
from cardioprob.inference.bfgs import BfgsSettings, run_bfgs
from cardioprob.inference.objective import Objective
from cardioprob.inference.penalties import Penalty
from cardioprob.inference.row_layout import round_up_to_power_of_two


class Curvature(NamedTuple):
    """The loss and its derivatives at a point. The log-likelihood is ``constant - value``."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray
    constant: float


class BfgsResult(NamedTuple):
    """The end point of BFGS: the loss, its slope by direction, and the curvature if requested."""

    theta: np.ndarray
    value: float
    slopes: np.ndarray
    curvature: Curvature | None = None


def pack_settings(
    slots: np.ndarray,
    shape: tuple[int, int],
    start: np.ndarray,
    directions: np.ndarray,
    penalty: Penalty | None,
    limits: tuple[float, ...],
) -> np.ndarray:
    """`BfgsSettings` as one padded array, since each argument of a compiled call has a cost."""
    size, direction_capacity = shape
    packed = np.zeros((direction_capacity + 4, max(size, 3)))
    packed[: directions.shape[1], slots] = directions.T
    packed[-4, slots] = start
    if penalty is not None:
        packed[-3, slots], packed[-2, slots] = penalty.mean, penalty.precision
    packed[-1, :3] = limits
    return packed


def unpack_settings(packed: Array) -> BfgsSettings:
    """The inverse of `pack_settings`, inside a compiled program."""
    return BfgsSettings(packed[-4], packed[:-4].T, packed[-3], packed[-2], *packed[-1, :3])


@partial(jax.jit, static_argnums=0)
def _run_bfgs(objective: Objective, packed: Array, arrays: ModelArrays) -> tuple[Array, Array]:
    differentiate = partial(objective.compute_value_and_grad, arrays=arrays)
    theta, value, slopes = run_bfgs(differentiate, unpack_settings(packed))
    return jnp.concat([theta, slopes, value[None]]), theta


@partial(jax.jit, static_argnums=0)
def _compute_curvature(objective: Objective, theta: Array, arrays: ModelArrays) -> Array:
    value, gradient, hessian, constant = objective.compute_curvature(theta, arrays)
    return jnp.concat([hessian.ravel(), gradient, jnp.stack([value, constant])])


@partial(jax.jit, static_argnums=(0, 1))
def _refit(
    objective: Objective, is_batched: bool, packed: Array, arrays: ModelArrays, weights: Array
) -> tuple[Array, Array, Array]:
    settings = unpack_settings(packed)

    def refit_one(resample_weights: np.ndarray) -> tuple[Array, Array, Array]:
        resample = replace(arrays, weights=resample_weights)
        theta, _, _ = run_bfgs(partial(objective.compute_value_and_grad, arrays=resample), settings)
        return theta, *objective.compute_curvature(theta, resample)[1:3]

    return devices.map_batch(refit_one, weights, together=is_batched)


@dataclass(frozen=True)
class LossFunction:
    """The loss as a function of theta.

    `gram` is Xᵀ W X, or an estimate of it. It measures a change of theta by the change in the
    linear predictors, which makes every tolerance independent of units and of collinearity. A
    change of the first linear predictor is measured in `eta_unit`.
    """

    objective: Objective
    arrays: ModelArrays
    gram: np.ndarray
    patient_count: float
    eta_unit: float = 1.0

    @cached_property
    def slots(self) -> np.ndarray:
        """The index of each element of theta in the padded theta."""
        count, width = self.objective.family.predictor_count, self.arrays.x.shape[1]
        coefficients = [k * width + j for k in range(count) for j in range(len(self.gram))]
        return np.array([*coefficients, *range(count * width, self.size)], dtype=int)

    @cached_property
    def size(self) -> int:
        """The length of the padded theta."""
        family, width = self.objective.family, self.arrays.x.shape[1]
        return family.predictor_count * width + family.scalar_count + family.switch_count

    @cached_property
    def metric(self) -> np.ndarray:
        """The matrix of the squared norm of a change of theta."""
        metric, column_count = self.patient_count * np.eye(len(self.slots)), len(self.gram)
        for part in range(self.objective.family.predictor_count):
            block = slice(part * column_count, (part + 1) * column_count)
            metric[block, block] = self.gram if part else self.gram / self.eta_unit**2
        return metric

    @property
    def tolerance(self) -> float:
        """The Newton decrement below which a point counts as stationary."""
        return min(1e-11 + 1e-14 * self.patient_count, 1e-7)

    @devices.float64
    def run_bfgs(
        self,
        start: np.ndarray,
        directions: np.ndarray,
        penalty: Penalty | None = None,
        *,
        tolerance: float = 0.0,
        steps: int = 200,
        max_step: float = np.inf,
        with_curvature: bool = False,
    ) -> BfgsResult:
        """Minimise. `with_curvature` dispatches that computation too, before waiting for either."""
        packed = self._pack_settings(start, directions, penalty, (tolerance, steps, max_step))
        result, theta = _run_bfgs(self.objective, packed, self.arrays)
        pending = _compute_curvature(self.objective, theta, self.arrays) if with_curvature else None
        result = np.asarray(result)
        slopes = result[self.size : self.size + directions.shape[1]]
        curvature = None if pending is None else self._unpack_curvature(pending)
        return BfgsResult(result[self.slots], float(result[-1]), slopes, curvature)

    def compute_slopes(
        self, theta: np.ndarray, directions: np.ndarray, penalty: Penalty | None = None
    ) -> tuple[float, np.ndarray]:
        """The loss and its derivative along each direction, from a search of no steps."""
        return self.run_bfgs(theta, directions, penalty, steps=0)[1:3]

    @devices.float64
    def compute_curvature(self, theta: np.ndarray) -> Curvature:
        """The loss, its gradient and its exact Hessian."""
        padded = np.zeros(self.size)
        padded[self.slots] = theta
        return self._unpack_curvature(_compute_curvature(self.objective, padded, self.arrays))

    @devices.float64
    def refit(
        self, start: np.ndarray, directions: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Minimise under each row of `weights`: the end points, their gradients and Hessians."""
        block_size, (resample_count, row_count) = self.arrays.x.shape[-1], weights.shape
        block_count = round_up_to_power_of_two(math.ceil(row_count / block_size), 1)
        padded = np.zeros((resample_count, block_count * block_size))
        padded[:, :row_count] = weights
        blocked = padded.reshape(resample_count, block_count, block_size)
        packed = self._pack_settings(start, directions, None, (1e-9, 60, np.inf))
        found = _refit(self.objective, devices.is_accelerated(), packed, self.arrays, blocked)
        (thetas, gradients, hessians), slots = map(np.asarray, found), self.slots
        return thetas[:, slots], gradients[:, slots], hessians[:, slots[:, None], slots]

    def _pack_settings(
        self,
        start: np.ndarray,
        directions: np.ndarray,
        penalty: Penalty | None,
        limits: tuple[float, float, float],
    ) -> np.ndarray:
        capacity = self.size
        if self.objective.family.predictor_count > 1:
            capacity = 16 * math.ceil(max(directions.shape[1], 1) / 16)
        return pack_settings(self.slots, (self.size, capacity), start, directions, penalty, limits)

    def _unpack_curvature(self, packed: Array) -> Curvature:
        result, size, slots = np.asarray(packed), self.size, self.slots
        hessian = result[slots[:, None] * size + slots]
        return Curvature(float(result[-2]), result[size * size + slots], hessian, float(result[-1]))
