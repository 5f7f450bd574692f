"""A model's default prior, with the user's own in place of some of its parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array

from cardioprob.bayes.priors import BayesianModel, Prior
from cardioprob.design.transform import INTERCEPT, SCALAR, SLOPE, ParameterTransform
from cardioprob.distributions import SharedScaleNormal
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.inference.devices import float64
from cardioprob.likelihoods import Family
from cardioprob.likelihoods.support import AnyArray

type UserPriors = Mapping[str, dist.Distribution]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class JointPrior:
    """A map from standard coordinates to theta, in which any named parameter can be replaced.

    Parameter ``indices[i]`` has the user's prior ``distributions[i]``. `blocks` has each
    parameter's block, as in `Warp`. It holds no names, so they cause no compilation.
    """

    default: Prior
    param_transform: ParameterTransform
    backward: np.ndarray
    blocks: np.ndarray
    indices: np.ndarray
    distributions: tuple[dist.Distribution, ...]
    family: Family = field(metadata={"static": True})

    @property
    def standard(self) -> SharedScaleNormal:
        """The distribution of the standard coordinates."""
        return SharedScaleNormal(self.default.shared)

    @property
    def is_proper(self) -> bool:
        """Whether it can be sampled."""
        return not any(isinstance(one, dist.ImproperUniform) for one in self.distributions)

    def compute_theta(
        self,
        standard: Array,
        user_values: Sequence[Array] | Array,
        is_enabled: AnyArray | bool = True,
    ) -> Array:
        """Theta from the standard coordinates and, if `is_enabled`, the user priors' values."""
        if not self.distributions:
            return self.compute_default_theta(standard)
        zeros = jnp.zeros_like(self.param_transform.shift)
        values = zeros.at[self.indices].set(jnp.asarray(user_values))
        replaced = (zeros.at[self.indices].set(1) > 0) & is_enabled
        return self.transform_coordinates(standard, values, replaced)[0]

    def compute_default_theta(self, standard: Array) -> Array:
        """Theta under the default prior alone."""
        theta = self._apply_linear_part(standard)
        for block in self._list_blocks():
            theta = self._apply_warps(theta, block)
        return theta

    def transform_coordinates(
        self, standard: Array, values: Array, replaced: AnyArray
    ) -> tuple[Array, Array]:
        """Theta with the `replaced` parameters at `values`, and each one's value before that."""
        theta, defaults = self._apply_linear_part(standard), values
        for block in self._list_blocks():
            theta = self._apply_warps(theta, block)
            params = self.param_transform.constrain(theta)
            defaults = jnp.where(self.blocks == block, params, defaults)
            theta = self._replace_block(theta, block, values, replaced)
        return theta, defaults

    def invert_transform(self, defaults: Array, values: Array, replaced: AnyArray) -> Array:
        """The inverse of `transform_coordinates`, as far as ``origin + basis @ standard``."""
        params = jnp.where(replaced, values, defaults)
        theta = self.param_transform.unconstrain(params, self.backward)
        for block in reversed(self._list_blocks()):
            theta = self._replace_block(theta, block, defaults, replaced)
            for warp in reversed(self.default.warps):
                if warp.block == block:
                    theta = warp.invert(self.family, theta, self._free_mask)
        return theta

    def pad(self, slots: np.ndarray, size: int) -> "JointPrior":
        """This prior on the padded theta, with unused coordinates so that models share programs."""
        default, transform = self.default, self.param_transform
        padding = -len(self.blocks) % 4

        def pad_vector(vector: np.ndarray) -> np.ndarray:
            return np.bincount(slots, vector, size)

        def pad_matrix(matrix: np.ndarray) -> np.ndarray:
            padded = np.zeros((size, matrix.shape[1] + padding))
            padded[slots, : matrix.shape[1]] = matrix
            return padded

        return replace(
            self,
            default=replace(
                default,
                origin=pad_vector(default.origin),
                basis=pad_matrix(default.basis),
                shared=np.pad(default.shared, (0, padding)),
            ),
            param_transform=replace(
                transform,
                forward=pad_matrix(transform.forward.T).T,
                shift=np.pad(transform.shift, (0, padding)),
                basis=pad_matrix(transform.basis),
                origin=pad_vector(transform.origin),
            ),
            backward=pad_matrix(self.backward),
            blocks=np.pad(self.blocks, (0, padding)),
        )

    def _apply_linear_part(self, standard: Array) -> Array:
        return self.default.origin + jnp.matmul(self.default.basis, standard)

    def _apply_warps(self, theta: Array, block: int) -> Array:
        for warp in self.default.warps:
            if warp.block == block:
                theta = warp.apply(self.family, theta, self._free_mask)
        return theta

    @property
    def _free_mask(self) -> Array:
        return jnp.any(self.default.basis != 0, axis=1)

    def _list_blocks(self) -> range:
        first_block = SCALAR if self.family.scalar_count else SLOPE
        return range(first_block, 1 + INTERCEPT * self.family.predictor_count)

    def _replace_block(self, theta: Array, block: int, values: Array, replaced: AnyArray) -> Array:
        """Set a block's named parameters, and leave the other elements of theta as they are."""
        is_replaced = replaced & (self.blocks == block)
        params = jnp.where(is_replaced, values, self.param_transform.constrain(theta))
        # Scalars are replaced jointly: one knot of a ramp changes both its centre and its width.
        is_changed = (self.blocks == block) & is_replaced.any() if block == SCALAR else is_replaced
        is_affected = jnp.any((self.param_transform.basis != 0) & is_changed, axis=1)
        return jnp.where(
            is_affected, self.param_transform.unconstrain(params, self.backward), theta
        )


@float64
def build_joint_prior(
    model: BayesianModel, problem: Problem, priors: UserPriors | None
) -> JointPrior:
    """The model's default prior, with the family's and then the user's own checked and added."""
    spec, priors = problem.spec, {} if priors is None else priors
    param_transform = model.build_transform(spec)
    _check_priors(spec.family.priors, param_transform)
    _check_priors(priors, param_transform)
    priors = {**spec.family.priors, **priors}
    # Ordered by type, so that priors of the same types share a program, whatever their parameters.
    names = sorted(
        priors, key=lambda name: (type(priors[name]).__name__, param_transform.names.index(name))
    )
    distributions = tuple(priors[name] for name in names)
    is_in_later_part = param_transform.basis[len(spec.names) : spec.coefficient_count].any(axis=0)
    return JointPrior(
        model.build_prior(problem),
        replace(param_transform, names=(), roles=(), intervals=()),
        param_transform.invert_linear_part(),
        np.array(param_transform.roles) + np.where(is_in_later_part, INTERCEPT, 0),
        np.array([param_transform.names.index(name) for name in names], int),
        jax.tree.map(lambda leaf: np.asarray(leaf, float), distributions),
        spec.family,
    )


def _check_priors(priors: UserPriors, param_transform: ParameterTransform) -> None:
    if not isinstance(priors, Mapping):
        raise DataError(
            "priors must map parameter names to NumPyro distributions, as in "
            f"{{{param_transform.names[-1]!r}: distribution}}; got {type(priors).__name__}."
        )
    for name, distribution in priors.items():
        if name not in param_transform.names:
            raise DataError(
                f"priors has the key {name!r}, but the parameters are "
                f"{list(param_transform.names)}."
            )
        if (
            not isinstance(distribution, dist.Distribution)
            or distribution.shape()
            or distribution.is_discrete
        ):
            raise DataError(
                f"priors[{name!r}] must be a scalar, continuous NumPyro distribution; "
                f"got {type(distribution).__name__}."
            )
        interval = param_transform.intervals[param_transform.names.index(name)]
        if interval.lower == 0 and np.any(distribution.support(np.float32(-1e-6))):
            raise DataError(f"{name!r} is positive, but its prior allows negative values.")
        if interval.upper == 1 and np.any(distribution.support(np.float32(1 + 1e-6))):
            raise DataError(f"{name!r} is below 1, but its prior allows larger values.")


@jax.jit
def _draw_thetas(prior: JointPrior, keys: Array) -> Array:
    def draw_theta(key: Array) -> Array:
        standard_key, *user_keys = jax.random.split(key, 1 + len(prior.distributions))
        values = [one.sample(k) for one, k in zip(prior.distributions, user_keys, strict=True)]
        return prior.compute_theta(prior.standard.sample(standard_key), values)

    return jax.lax.map(draw_theta, keys)


@float64
def draw_thetas(prior: JointPrior, count: int, seed: int) -> np.ndarray:
    """Draws of theta from the prior."""
    if not prior.is_proper:
        raise DataError("An ImproperUniform prior cannot be sampled. Use a proper one in priors.")
    thetas = np.array(_draw_thetas(prior, jax.random.split(jax.random.key(seed), count)))
    # A user's prior may put a ramp's knots in the wrong order, where the posterior has no mass.
    is_valid = np.isfinite(thetas).all(axis=1)
    if not is_valid.any():
        raise DataError("No draw from priors gave valid parameters. Check the order of the knots.")
    thetas[~is_valid] = np.random.default_rng(seed).choice(thetas[is_valid], np.sum(~is_valid))
    return thetas


@float64
def find_used_coordinates(prior: JointPrior, user_values: np.ndarray) -> np.ndarray:
    """Whether theta depends on each standard coordinate, once the user's priors replace some."""
    if not prior.distributions:
        return prior.default.basis.any(axis=0)
    size = len(prior.blocks)
    points = 0.01 * (1 + np.eye(size + 1, size, -1))
    thetas = np.asarray(_compute_thetas(prior, points, user_values))
    return (np.abs(thetas[1:] - thetas[0]) > 1e-11 * (1 + np.abs(thetas[0]))).any(axis=1)


@jax.jit
def _compute_thetas(prior: JointPrior, points: Array, user_values: Array) -> Array:
    return jax.lax.map(lambda standard: prior.compute_theta(standard, user_values), points)
