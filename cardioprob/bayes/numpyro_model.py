"""The joint model as users get it, with a site for each named parameter and for the outcomes.

Samplers and guides work on standardised coordinates, with each named parameter a deterministic
site. A parameter becomes a sample site when an enclosing handler supplies its value. It cannot
always be one: NUTS would need a support that depends on the other sites, to undo the correlation of
an intercept with its slopes, and NumPyro's automatic guides give wrong values for such a support.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Protocol

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array
from numpyro import handlers
from numpyro.distributions.transforms import AffineTransform
from numpyro.primitives import _PYRO_STACK

from cardioprob.bayes.conditioning import ConditionalPrior, condition_prior
from cardioprob.bayes.joint_model import PriorSites, run_joint_model
from cardioprob.bayes.joint_prior import UserPriors, build_joint_prior
from cardioprob.bayes.priors import BayesianModel
from cardioprob.design.spec import DesignSpec
from cardioprob.distributions import FamilyDistribution, SharedScaleNormal
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.inference.arrays import RowData
from cardioprob.inference.devices import pin_settings
from cardioprob.inference.predictors import compute_arguments

_LOOKUP_HANDLERS = (handlers.condition, handlers.substitute, handlers.replay, handlers.scope)

type _ConditionPrior = Callable[[tuple[bool, ...], tuple[bool, ...]], ConditionalPrior]


class ExportedModel(Protocol):
    """A NumPyro model. With ``observed=False`` it draws the outcomes."""

    def __call__(self, observed: bool = True) -> None: ...


class _StandardCoordinates(SharedScaleNormal):
    """The latent site. `log_likelihood` runs a model unseeded, so it must need no key there."""

    pytree_aux_fields = ("latent_names",)

    def __init__(self, shared: Array, latent_names: tuple[str, ...]):
        self.latent_names = latent_names
        super().__init__(shared)

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        if key is not None:
            return super().sample(key, sample_shape)
        if self.latent_names:
            raise DataError(
                f"No value was given for {list(self.latent_names)}. Give them, or draw them under "
                "numpyro.handlers.seed."
            )
        return jnp.zeros(self.shape(sample_shape))


class _GivenValue(dist.Distribution):
    """The site of a parameter whose value is supplied. Its density is computed only on demand."""

    pytree_aux_fields = ("compute_log_density",)
    support = dist.constraints.real

    def __init__(self, compute_log_density: Callable[[], Array | float] = lambda: 0.0):
        self.compute_log_density = compute_log_density
        super().__init__(validate_args=False)

    @pin_settings
    def log_prob(self, value: Array) -> Array:
        return jnp.broadcast_to(self.compute_log_density(), jnp.shape(value))


class _WeightedOutcomes(dist.Distribution):
    """Each row's outcome. The weights are inside `log_prob`: `log_likelihood` ignores `scale`."""

    pytree_data_fields = ("base", "weights")

    def __init__(self, base: dist.Distribution, weights: Array):
        self.base, self.weights = base, weights
        super().__init__(base.batch_shape, validate_args=False)

    @property
    def support(self) -> dist.constraints.Constraint | None:  # type: ignore[override]
        return self.base.support

    @property
    def mean(self) -> Array:
        return self.base.mean

    @pin_settings
    def log_prob(self, value: Array) -> Array:
        return self.weights * self.base.log_prob(value)

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.base.sample(key, sample_shape)


def export_model(
    model: BayesianModel, problem: Problem, priors: UserPriors | None
) -> ExportedModel:
    """The model that `sample_posterior` samples, with named parameters and outcomes by row."""
    names = model.build_transform(problem.spec).names
    prior = build_joint_prior(model, problem, priors)
    user_names = [names[index] for index in prior.indices]
    user_priors = dict(zip(user_names, prior.distributions, strict=True))
    condition = cache(partial(condition_prior, prior))
    observe = partial(_observe_outcomes, problem.spec, problem.read_rows())

    @pin_settings
    def cardioprob_model(observed: bool = True) -> None:
        with jax.default_matmul_precision("highest"):
            sites = _build_named_sites(condition, names, user_priors)
        run_joint_model(sites, partial(observe, observed))

    return cardioprob_model


def _build_named_sites(
    condition: _ConditionPrior, names: tuple[str, ...], user_priors: dict[str, dist.Distribution]
) -> PriorSites:
    """The prior's sites, conditioned on the values that the enclosing handlers supply."""
    # `do` replaces a parameter and leaves the others' prior unchanged, as a user prior does.
    priors = {name: dist.Normal() for name in names if _is_intervened(name)} | user_priors
    priors = jax.tree.map(partial(jnp.asarray, dtype=float), priors)
    given_names = [name for name in names if name not in priors and _is_supplied(name)]
    latent_names = tuple(name for name in names if name not in priors and name not in given_names)
    conditional = condition(
        tuple(name in given_names for name in names), tuple(name in priors for name in names)
    )
    # NumPy arrays would be cached in the precision of their first use.
    conditional = jax.tree.map(jnp.asarray, conditional)

    def compute_theta(standard: Array | None, user_values: dict[str, Array]) -> Array:
        coordinates = jnp.zeros(len(names)) if standard is None else standard
        sites = {name: _GivenValue() for name in given_names}
        if given_names:
            # The first site has the density of all, evaluated once `values` is complete.
            sites[given_names[0]] = _GivenValue(
                lambda: conditional.compute_log_weight(coordinates, values)
            )
        by_name = user_values | {name: numpyro.sample(name, site) for name, site in sites.items()}
        values = jnp.stack([jnp.asarray(by_name.get(name, 0.0), float) for name in names])
        with jax.default_matmul_precision("highest"):
            theta = conditional.compute_theta(coordinates, values)
            params = conditional.prior.param_transform.constrain(theta)
        for name, value in zip(names, params, strict=True):
            if name in latent_names:
                numpyro.deterministic(name, value)
        return theta

    if len(names) in (len(given_names), len(priors)):
        return PriorSites(None, priors, compute_theta)
    distribution = _StandardCoordinates(conditional.prior.default.shared, latent_names)
    return PriorSites(distribution, priors, compute_theta)


def _observe_outcomes(spec: DesignSpec, rows: RowData, is_observed: bool, theta: Array) -> None:
    """Add the site of the outcomes, in their own units."""
    family, coding = spec.family, spec.outcome
    arguments = compute_arguments(family, theta, rows.x, rows.offsets)
    distribution: dist.Distribution = FamilyDistribution(family, *arguments)
    if (coding.centre, coding.scale) != (0, 1):
        to_outcome_units = AffineTransform(coding.centre, coding.scale)
        distribution = dist.TransformedDistribution(distribution, to_outcome_units)
    with numpyro.plate("_patient", len(rows.outcome)):
        numpyro.sample(
            spec.design.formula.outcome.text,
            _WeightedOutcomes(distribution, jnp.asarray(rows.weights, theta.dtype)),
            obs=jnp.asarray(coding.to_outcome_units(rows.outcome)) if is_observed else None,
        )


def _is_supplied(name: str) -> bool:
    """Whether an enclosing handler would give a sample site of this name its value."""
    message: dict[str, object] = {"type": "sample", "name": name, "fn": _GivenValue()}
    message |= {"value": None, "infer": {}, "args": (), "kwargs": {}, "cond_indep_stack": []}
    for handler in reversed(_PYRO_STACK):
        if isinstance(handler, _LOOKUP_HANDLERS):
            # Initialisation strategies skip an observed site, but so does `replay`.
            message["is_observed"] = not isinstance(handler, handlers.replay)
            handler.process_message(message)
    return message["value"] is not None


def _is_intervened(name: str) -> bool:
    return any(isinstance(one, handlers.do) and name in one.data for one in _PYRO_STACK)
