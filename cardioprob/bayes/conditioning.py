"""A prior conditioned on values of some of its named parameters.

The standard coordinates stay latent, and `compute_theta` moves the given parameters to their
values. `compute_log_weight` then turns the coordinates' own density into the conditional one.
"""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from jaxtyping import Array
from scipy.linalg import qr

from cardioprob.bayes.joint_prior import JointPrior
from cardioprob.inference.devices import float64


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ConditionalPrior:
    """`given` marks the conditioned parameters, and `replaced` those with a prior of the user's.

    `redundant` marks the standard coordinates that the other parameters do not need, one for each
    given parameter. `values` holds a value for each parameter that is given or replaced.
    """

    prior: JointPrior
    left_inverse: np.ndarray
    given: tuple[bool, ...] = field(metadata={"static": True})
    replaced: tuple[bool, ...] = field(metadata={"static": True})
    redundant: tuple[bool, ...] = field(metadata={"static": True})

    @jax.jit
    def compute_theta(self, standard: Array, values: Array) -> Array:
        """Theta at these standard coordinates."""
        if not any(self.given + self.replaced):
            return self.prior.compute_default_theta(standard)
        return self._transform_coordinates(standard, values)[0]

    @jax.jit
    def compute_log_weight(self, standard: Array, values: Array) -> Array:
        """The joint log density of `standard` and the given values, less that of `standard`."""
        prior, redundant = self.prior, np.array(self.redundant)

        def compute_coordinates(defaults: Array) -> Array:
            theta = prior.invert_transform(defaults, values, np.array(self.replaced))
            return self.left_inverse @ (theta - prior.default.origin)

        defaults = self._transform_coordinates(standard, values)[1]
        log_density = prior.standard.log_prob(compute_coordinates(defaults))
        log_density += jnp.linalg.slogdet(jax.jacfwd(compute_coordinates)(defaults))[1]
        if all(self.given):
            return log_density  # no coordinate is latent
        log_density += jnp.linalg.slogdet(self.compute_jacobian(standard, values)[:, ~redundant])[1]
        return (
            log_density + norm.logpdf(standard[redundant]).sum() - prior.standard.log_prob(standard)
        )

    @jax.jit
    def compute_jacobian(self, standard: Array, values: Array) -> Array:
        """The derivatives of the parameters that are not given, by standard coordinate."""
        jacobian = jax.jacfwd(lambda point: self._transform_coordinates(point, values)[1])(standard)
        return jacobian[~np.array(self.given)]

    def _transform_coordinates(self, standard: Array, values: Array) -> tuple[Array, Array]:
        """Theta, and the named parameters before the user's priors replace any."""
        prior, replaced, is_fixed = self.prior, np.array(self.replaced), np.array(self.given)
        ordered = [
            index
            for warp in prior.default.warps
            for index in warp.find_ordered_params(prior.family)
        ]
        # Cut points and knots keep their distance from a given neighbour, and so their order.
        pairs = [(index - 1, index) for index in ordered]
        targets, unconditioned = values, prior.transform_coordinates(standard, values, replaced)[1]
        for source, index in pairs + [pair[::-1] for pair in reversed(pairs)]:
            if is_fixed[source] and not is_fixed[index]:
                gap = unconditioned[index] - unconditioned[source]
                targets, is_fixed[index] = targets.at[index].set(targets[source] + gap), True
        theta, defaults = prior.transform_coordinates(
            standard, jnp.where(replaced, values, targets), replaced | is_fixed
        )
        return theta, jnp.where(is_fixed, targets, defaults)


@float64
def condition_prior(
    prior: JointPrior, given: tuple[bool, ...], replaced: tuple[bool, ...]
) -> ConditionalPrior:
    """Condition a prior. The result is concrete even if the caller is being traced."""
    basis = prior.default.basis
    norms = np.linalg.norm(basis, axis=0)
    left_inverse = np.linalg.pinv(basis / norms) / norms[:, None]
    conditional = ConditionalPrior(prior, left_inverse, given, replaced, given)
    if all(given) or not any(given):
        return conditional
    origin = np.zeros(len(given))
    with jax.ensure_compile_time_eval():
        values = prior.param_transform.constrain(prior.compute_default_theta(jnp.asarray(origin)))
        jacobian = np.asarray(conditional.compute_jacobian(origin, values))
    pivots = qr(jacobian / np.linalg.norm(jacobian, axis=1, keepdims=True), pivoting=True)[-1]
    redundant = np.isin(np.arange(len(given)), pivots[len(jacobian) :])
    return replace(conditional, redundant=tuple(redundant.tolist()))
