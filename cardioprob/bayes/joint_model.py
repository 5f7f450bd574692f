"""The joint distribution of parameters and outcomes, as one NumPyro model.

The sampler evaluates its log density, with the objective as a factor. The exported model runs it
with a site for each named parameter and for the outcomes.
"""

from collections.abc import Callable, Mapping
from threading import RLock
from typing import NamedTuple

import numpyro
from jaxtyping import Array
from numpyro import handlers
from numpyro.distributions import Distribution
from numpyro.infer.util import log_density

COORDINATE_SITE = "_standardised"
# NumPyro has one stack of handlers for all threads, and chains are traced in several at once.
_HANDLER_LOCK = RLock()


class PriorSites(NamedTuple):
    """The prior's sample sites, and the map from their values to theta.

    `coordinates` is the distribution of the standard coordinates, or None if theta depends on none.
    `user_priors` are by site name.
    """

    coordinates: Distribution | None
    user_priors: Mapping[str, Distribution]
    compute_theta: Callable[[Array | None, dict[str, Array]], Array]


def run_joint_model(prior: PriorSites, observe: Callable[[Array], None]) -> None:
    """The NumPyro model. `observe` adds the likelihood's site at a theta."""
    standard = None
    if prior.coordinates is not None:
        standard = numpyro.sample(COORDINATE_SITE, prior.coordinates)
    user_values = {name: numpyro.sample(name, one) for name, one in prior.user_priors.items()}
    observe(prior.compute_theta(standard, user_values))


def compute_log_density(
    prior: PriorSites, observe: Callable[[Array], None], values: dict[str, Array]
) -> Array:
    """The model's log density at the sites' `values`, isolated from the caller's handlers."""
    with _HANDLER_LOCK, handlers.block():
        return log_density(run_joint_model, (prior, observe), {}, values)[0]
