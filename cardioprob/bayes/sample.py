"""The sampler's output. Using this module does not load NumPyro."""

__lazy_modules__ = ["cardioprob.bayes.joint_prior"]

from dataclasses import dataclass

import numpy as np

from cardioprob.bayes.joint_prior import JointPrior

# An alias is evaluated lazily, whereas `dataclass` resolves even a quoted annotation.
type _OptionalPrior = JointPrior | None


@dataclass(frozen=True, eq=False)
class Sample:
    """Posterior draws and sampler statistics, by chain and iteration.

    `prior` is None in a sample that was loaded from a file. If the user gave priors,
    `default_moments` has each parameter's posterior mean and SD under the default priors.
    """

    thetas: np.ndarray
    statistics: dict[str, np.ndarray]
    log_prior: np.ndarray
    seed: int
    notes: tuple[str, ...]
    prior: _OptionalPrior = None
    default_moments: np.ndarray | None = None
