"""The map between theta and the named parameters, which are in the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import jax
import numpy as np

from cardioprob.design.spec import DesignSpec
from cardioprob.errors import FormulaError
from cardioprob.likelihoods import REAL, Family
from cardioprob.likelihoods.support import AnyArray, Interval, get_namespace

SCALAR, SLOPE, INTERCEPT = range(3)
"""Roles. A named parameter depends only on elements of theta of its role or an earlier one."""

_COMPLEX_STEP = 1e-100


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ParameterTransform:
    """``params = forward @ family.constrain_params(theta) + shift``.

    Column i of `basis` is the direction in theta that parameter i stands for, and `origin` holds
    the elements that no parameter changes. `intervals` are the parameters' ranges.
    """

    forward: np.ndarray
    shift: np.ndarray
    basis: np.ndarray
    origin: np.ndarray
    family: Family = field(metadata={"static": True})
    names: tuple[str, ...] = field(default=(), metadata={"static": True})
    roles: tuple[int, ...] = field(default=(), metadata={"static": True})
    intervals: tuple[Interval, ...] = field(default=(), metadata={"static": True})

    @classmethod
    def create_empty(cls, spec: DesignSpec) -> Self:
        """A transform with no parameters yet."""
        size = spec.size
        return cls(
            np.zeros((0, size)), np.zeros(0), np.zeros((size, 0)), np.zeros(size), spec.family
        )

    @property
    def is_positive(self) -> np.ndarray:
        """Whether each parameter has a lower bound of 0."""
        return np.array([interval.lower == 0 for interval in self.intervals], bool)

    def add_params(
        self,
        names: Sequence[str],
        forward: np.ndarray,
        basis: np.ndarray,
        roles: Sequence[int],
        *,
        shift: float = 0.0,
        interval: Interval = REAL,
    ) -> Self:
        """This transform with more parameters."""
        if duplicates := set(names).intersection(self.names):
            raise FormulaError(f"The model has its own {duplicates.pop()!r}. Rename that column.")
        return type(self)(
            np.concatenate([self.forward, forward]),
            np.concatenate([self.shift, np.full(len(names), shift)]),
            np.concatenate([self.basis, basis], axis=1),
            self.origin,
            self.family,
            (*self.names, *names),
            (*self.roles, *roles),
            (*self.intervals, *(interval for _ in names)),
        )

    def add_coefficients(
        self,
        spec: DesignSpec,
        part: int = 0,
        prefix: str = "",
        columns: Sequence[int] | None = None,
    ) -> Self:
        """This transform with a part's coefficients, as they are before standardisation."""
        selected = np.array(spec.parts[part] if columns is None else columns, dtype=int)
        start, intercept = part * len(spec.names), spec.get_intercept_column(part)
        axes = np.zeros((len(selected), spec.size))
        axes[np.arange(len(selected)), start + selected] = 1
        forward = axes / spec.scale[selected, None]
        forward[selected == intercept, start : start + len(spec.names)] -= spec.centre / spec.scale
        names = [prefix + spec.names[column] for column in selected]
        roles = [INTERCEPT if column == intercept else SLOPE for column in selected]
        return self.add_params(names, forward, axes.T, roles)

    def add_scalars(self, spec: DesignSpec) -> Self:
        """This transform with each of the family's `params`, none of which is a vector."""
        transform = self
        for index, (name, interval) in enumerate(spec.family.params.items()):
            axis = np.eye(1, spec.size, spec.coefficient_count + index)
            transform = transform.add_params([name], axis, axis.T, [SCALAR], interval=interval)
        return transform

    def rescale_outcome(self, centre: float, scale: float) -> Self:
        """The transform for an outcome that was standardised with this centre and scale."""
        intercept_shift = centre * (np.array(self.roles) == INTERCEPT)
        return replace(
            self, forward=self.forward * scale, shift=self.shift * scale + intercept_shift
        )

    def constrain[A: AnyArray](self, theta: A) -> A:
        """The named parameters. Leading axes are kept."""
        constrained = self.family.constrain_params(theta)
        return get_namespace(theta).matmul(constrained, self.forward.T) + self.shift

    def unconstrain[A: AnyArray](self, params: A, backward: AnyArray) -> A:
        """The inverse of `constrain`, where `backward` is `invert_linear_part()`."""
        linear = get_namespace(params).matmul(backward, params - self.shift)
        return self.family.unconstrain_params(linear + self.origin)

    def invert_linear_part(self) -> np.ndarray:
        """The right inverse of `forward` within the span of `basis`."""
        square = self.forward @ self.basis
        row_norms = np.abs(square).max(axis=1)
        return self.basis @ np.linalg.inv(square / row_norms[:, None]) / row_norms

    def differentiate(self, theta: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """The derivative of `constrain` along each direction, exact by the complex step."""
        stepped: np.ndarray = theta + 1j * _COMPLEX_STEP * directions.T
        return self.forward @ (self.family.constrain_params(stepped).imag.T / _COMPLEX_STEP)
