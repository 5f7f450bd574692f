"""The posterior as the sampler's target: a density over one unconstrained, scaled vector."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array

from cardioprob.bayes.joint_model import COORDINATE_SITE, PriorSites, compute_log_density
from cardioprob.bayes.joint_prior import JointPrior, draw_thetas, find_used_coordinates
from cardioprob.distributions import SharedScaleNormal
from cardioprob.estimation.problem import Problem
from cardioprob.inference.arrays import ModelArrays
from cardioprob.inference.devices import float64
from cardioprob.inference.dilation import Dilation, fit_dilation
from cardioprob.inference.objective import Objective

_QUARTILE_DRAW_COUNT = 200


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PosteriorTarget:
    """A position holds the standard coordinates, then a user coordinate for each user prior.

    A user coordinate is the unconstrained parameter, less its centre and over its scale. Unless
    `are_user_priors_enabled`, they are unused standard normals, and the target is the posterior
    under the default priors; both cases share a compiled program. `used_mask` marks the standard
    coordinates on which theta depends.
    """

    prior: JointPrior
    arrays: ModelArrays
    user_centres: np.ndarray
    user_scales: np.ndarray
    used_mask: np.ndarray
    are_user_priors_enabled: np.ndarray
    objective: Objective = field(metadata={"static": True})
    dilation: Dilation | None = None

    @property
    def size(self) -> int:
        """The length of a position."""
        return len(self.used_mask) + len(self.user_centres)

    def compute_potential(self, position: Array) -> Array:
        """Minus the joint model's log density, and the log Jacobians of the coordinates."""
        standard, user_coordinates, log_determinant = self._split_position(position)
        user_values, log_jacobian = self._constrain_user_coordinates(user_coordinates)
        sites = self._build_sites()
        values = {COORDINATE_SITE: standard} | dict(
            zip(sites.user_priors, user_values, strict=True)
        )
        log_density = compute_log_density(sites, self._observe, values)
        unused_log_density = -jnp.sum(user_coordinates**2) / 2
        log_density += jnp.where(self.are_user_priors_enabled, log_jacobian, unused_log_density)
        return -(log_density + log_determinant)

    def compute_record(self, position: Array) -> Array:
        """Theta, then the log density of the prior, marginal over the unused coordinates."""
        standard, user_coordinates, _ = self._split_position(position)
        user_values, _ = self._constrain_user_coordinates(user_coordinates)
        marginal = SharedScaleNormal(self.prior.default.shared * self.used_mask)
        log_prior = marginal.log_prob(standard * self.used_mask)
        log_prior += jnp.sum(~self.used_mask) * np.log(2 * np.pi) / 2
        for distribution, value in zip(self.prior.distributions, user_values, strict=True):
            log_prior += distribution.log_prob(value)
        theta = self.prior.compute_theta(standard, user_values, self.are_user_priors_enabled)
        return jnp.append(theta, log_prior)

    def _build_sites(self) -> PriorSites:
        """The sites are numbered, since the parameters' names would cause compilation."""
        is_enabled = jnp.asarray(self.are_user_priors_enabled)

        def compute_theta(standard: Array | None, user_values: dict[str, Array]) -> Array:
            assert standard is not None
            return self.prior.compute_theta(standard, list(user_values.values()), is_enabled)

        user_priors = {
            f"_user_{index}": distribution.mask(is_enabled)
            for index, distribution in enumerate(self.prior.distributions)
        }
        return PriorSites(self.prior.standard, user_priors, compute_theta)

    def _observe(self, theta: Array) -> None:
        numpyro.factor("_likelihood", -self.objective.compute_value(theta, self.arrays))

    def _split_position(self, position: Array) -> tuple[Array, Array, Array | float]:
        """The standard coordinates, the user coordinates, and the dilation's log determinant."""
        log_determinant: Array | float = 0.0
        if self.dilation is not None:
            position, log_determinant = self.dilation.apply(position)
        return position[: len(self.used_mask)], position[len(self.used_mask) :], log_determinant

    def _constrain_user_coordinates(self, coordinates: Array) -> tuple[list[Array], Array]:
        """The values of the parameters that have user priors, and the log Jacobian."""
        values, log_jacobian = [], jnp.zeros(())
        points = self.user_centres + self.user_scales * coordinates
        for distribution, point in zip(self.prior.distributions, points, strict=True):
            transform = dist.biject_to(distribution.support)
            values.append(transform(point))
            log_jacobian += transform.log_abs_det_jacobian(point, values[-1])
        return values, log_jacobian


@float64
def build_target(prior: JointPrior, problem: Problem) -> PosteriorTarget:
    """The target on the problem's padded theta, with no dilation."""
    loss_function = problem.loss_function
    prior = prior.pad(loss_function.slots, loss_function.size)
    centres, scales, default_medians = np.zeros((3, len(prior.indices)))
    if prior.distributions:
        default_prior = replace(prior, indices=prior.indices[:0], distributions=())
        default_thetas = draw_thetas(default_prior, _QUARTILE_DRAW_COUNT, 0)
        default_draws = prior.param_transform.constrain(default_thetas)[:, prior.indices].T
        default_medians = np.median(default_draws, axis=1)
    for index, distribution in enumerate(prior.distributions):
        centres[index], scales[index] = _estimate_centre_and_scale(
            distribution, default_draws[index]
        )
    used_mask = find_used_coordinates(prior, default_medians)
    return PosteriorTarget(
        prior, loss_function.arrays, centres, scales, used_mask, np.array(True), problem.objective
    )


def _estimate_centre_and_scale(
    distribution: dist.Distribution, default_draws: np.ndarray
) -> tuple[float, float]:
    """The unconstrained median and IQR of a user prior, or of the default prior if narrower."""
    samples, quartiles = [jnp.asarray(default_draws)], []
    if not isinstance(distribution, dist.ImproperUniform):
        samples.append(distribution.sample(jax.random.key(0), (_QUARTILE_DRAW_COUNT,)))
    for sample in samples:
        unconstrained = np.asarray(dist.biject_to(distribution.support).inv(sample))
        if np.isfinite(unconstrained).all():
            quartiles.append(np.quantile(unconstrained, [0.25, 0.5, 0.75]).tolist())
    lower, median, upper = min(quartiles, key=lambda q: q[2] - q[0], default=[-1, 0, 1])
    return median, upper - lower


@float64
def find_dilation(target: PosteriorTarget, problem: Problem) -> Dilation | None:
    """A dilation around the slopes at which an outlying row's prediction changes abruptly."""
    if problem.fences is None:
        return None
    family, (x, _, outcome, _) = target.prior.family, problem.read_rows()
    x = x * (problem.fences.measure_distances(x) > 1)
    is_selected = x.any(axis=0)
    if family.linear_params:
        # With extra zeros a count of 0 is possible on both sides, which a dilation would separate.
        is_selected &= outcome > 0
    x = x[:, is_selected]
    if not x.size:
        return None
    origin, jacobian = _linearise_theta(target)
    coefficient_jacobians, _ = family.split_theta(jacobian[problem.loss_function.slots].T)
    gradients = (coefficient_jacobians @ x).reshape(len(origin), -1)
    sds = np.linalg.norm(x, axis=0) / np.sqrt(problem.patient_count)
    return fit_dilation(origin, gradients, np.tile(sds, family.predictor_count))


def _linearise_theta(target: PosteriorTarget) -> tuple[np.ndarray, np.ndarray]:
    """The position at which the slopes are 0, and theta's Jacobian there, ignoring the warps."""
    prior, standard_count = target.prior, len(target.used_mask)
    jacobian = np.pad(prior.default.basis, ((0, 0), (0, len(prior.indices))))
    origin = np.zeros(target.size)
    if not target.are_user_priors_enabled:
        return origin, jacobian
    for index, distribution in enumerate(prior.distributions):
        parameter, column = prior.indices[index], standard_count + index
        jacobian[prior.param_transform.basis[:, parameter] != 0, :standard_count] = 0
        transform = dist.biject_to(distribution.support)
        if np.isfinite(zero := transform.inv(jnp.zeros(()))):
            scale = target.user_scales[index]
            origin[column] = (zero - target.user_centres[index]) / scale
            derivative = scale * np.exp(transform.log_abs_det_jacobian(zero, jnp.zeros(())))
            jacobian[:, column] = prior.backward[:, parameter] * derivative
    return origin, jacobian
