"""A count model's spec, and the restrictions of its parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, cast

import numpy as np

from cardioprob.design.spec import DesignSpec
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.models.counts.indices import ThetaIndices
from cardioprob.models.counts.kernels import Kernel, get_kernel_type


class Restriction(NamedTuple):
    """A model nested in the full one, or a limit of it.

    `zero_part` is "all", "intercept" (no slopes), "none" (no inflation), "merged" (the mixture's
    limit at which every covariate acts through the zero part) or "ridge" (a point on the path to
    such a limit).
    """

    zero_part: Literal["all", "intercept", "none", "merged", "ridge"] = "all"
    is_dispersion_free: bool = True


@dataclass(frozen=True, eq=False)
class CountSpec(DesignSpec):
    """`merged_columns` are those of the zero part at the mixture's merged limit, if it has one."""

    family: CountFamily
    merged_columns: tuple[int, ...] = ()

    @cached_property
    def indices(self) -> ThetaIndices:
        """The indices of the parameters in theta."""
        return ThetaIndices(self, self.family)

    @cached_property
    def kernel(self) -> Kernel:
        """The family's strategy for the search, the limits and the prior."""
        return get_kernel_type(type(self.family))(self.family, self.indices)

    @property
    def has_dispersion(self) -> bool:
        """Whether the family has a dispersion parameter."""
        return bool(self.family.params)

    @property
    def has_count_offsets(self) -> bool:
        """Whether the count part has an offset."""
        return bool(self.design.formula.parts[0].offsets)

    @property
    def has_all_intercepts(self) -> bool:
        """Whether every part has an intercept."""
        return all(part.intercept for part in self.design.formula.parts)

    @property
    def has_merged_limit(self) -> bool:
        """Whether the mixture's merged limit exists. A count offset would diverge there."""
        return (
            self.family.mixture
            and self.has_dispersion
            and self.has_all_intercepts
            and not self.has_count_offsets
        )

    def list_free_indices(self, restriction: Restriction) -> list[int]:
        """The indices of theta that are free under a restriction."""
        indices, free = self.indices, list(self.parts[0])
        if restriction.zero_part == "merged":
            free = list(self.kernel.merged_limit.free_count_columns)
            free += map(indices.get_zero_index, self.merged_columns)
        elif restriction.zero_part in ("all", "ridge") and self.family.inflated:
            free += map(indices.get_zero_index, self.parts[1])
        elif restriction.zero_part == "intercept" and indices.zero_intercept is not None:
            free.append(indices.zero_intercept)
        if restriction.is_dispersion_free and self.has_dispersion:
            free.append(indices.dispersion_root)
        return free

    def build_basis(self, restriction: Restriction) -> np.ndarray:
        """A unit column for each of `list_free_indices`."""
        return np.eye(self.size)[:, self.list_free_indices(restriction)]


def cast_spec(spec: DesignSpec) -> CountSpec:
    """The spec of a count model, with its static type restored."""
    return cast(CountSpec, spec)


def find_merged_columns(spec: DesignSpec, gram: np.ndarray) -> tuple[int, ...]:
    """The zero part's columns, and the count part's that are linearly independent of them."""
    columns = list(spec.parts[1])
    for column in spec.parts[0]:
        if column in spec.parts[1]:
            continue
        cross_products: np.ndarray = gram[columns, column]
        submatrix: np.ndarray = gram[np.ix_(columns, columns)]
        coefficients: np.ndarray = np.linalg.solve(submatrix, cross_products)
        total, explained = float(gram[column, column]), float(cross_products @ coefficients)
        if total - explained > 1e-9 * total:
            columns.append(column)
    return tuple(sorted(columns))
