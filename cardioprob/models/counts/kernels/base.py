"""The interface of a kernel strategy."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from cardioprob.bayes.warps import Warps
from cardioprob.estimation.problem import Problem
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.models.counts.indices import ThetaIndices

RIDGE_COEFFICIENT = 10.0
"""A magnitude that a zero part's coefficient reaches only to cancel the shift of a huge mu."""


class MergedLimit(NamedTuple):
    """The mixture's limit at which every covariate acts through the zero part."""

    description: str
    free_count_columns: tuple[int, ...]
    is_dispersion_free: bool
    start_intercept: float
    start_dispersion_root: float


class KernelPrior(NamedTuple):
    """The kernel's part of the default prior.

    The log of the dispersion is normal with this mean and SD. The count intercept is centred on
    the log of the mean outcome if `is_centred_on_outcome`, and else on 0.
    """

    log_dispersion_mean: float = 0.0
    log_dispersion_sd: float = 2.0
    warps: Warps = ()
    is_centred_on_outcome: bool = True


@dataclass(frozen=True)
class Kernel:
    """What the search, the limits, the profiles and the prior need to know about a count family.

    A family with a dispersion parameter must define the members that have no default.

    Attributes
    ----------
    title
        The distribution's name.
    is_eta_scaled
        Whether the count predictor is the dispersion times log mu. Reported coefficients are then
        ratios of elements of theta, and a dispersion of 0 has the "natural" variant.
    has_cancellation_ridges
        Whether the mixture has the ridges that `cardioprob.models.counts.ridges` describes.
    poisson_dispersion
        The dispersion at which the family is the Poisson.
    unconverged_zero_tolerance
        The dispersion below which a run that did not converge is at the limit of 0.
    zero_dispersion_note
        The note of a fit whose dispersion is 0.
    """

    family: CountFamily
    indices: ThetaIndices

    title: ClassVar[str]
    is_eta_scaled: ClassVar[bool] = False
    has_cancellation_ridges: ClassVar[bool] = False
    poisson_dispersion: ClassVar[float]
    unconverged_zero_tolerance: ClassVar[float] = 0.0
    zero_dispersion_note: ClassVar[str]
    merged_limit: ClassVar[MergedLimit]

    @property
    def can_saturate(self) -> bool:
        """Whether the probabilities tend to a non-degenerate limit as mu → ∞.

        The likelihood then has further maxima at huge mu, which a region of lower likelihood can
        separate from the Poisson's.
        """
        return False

    def estimate_count_curvature(self, mean: float) -> float:
        """The typical curvature per patient in the count predictor, at this mean outcome."""
        return mean * 0.7

    def add_moment_dispersion(
        self, theta: np.ndarray, variance_ratio: float, mean: float
    ) -> np.ndarray:
        """A copy of a Poisson fit, with the dispersion that gives this variance-to-mean ratio."""
        raise NotImplementedError

    def scale_dispersion_root(self, theta: np.ndarray, root: float) -> float:
        """The root of the dispersion that has at theta the effect that `root` has at a small mu."""
        return root

    def list_inflated_starts(self, start: np.ndarray, uninflated: np.ndarray) -> list[np.ndarray]:
        """A `start` with many extra zeros, given a dispersion, and any variations of it."""
        raise NotImplementedError

    def list_reversed_starts(self, start: np.ndarray, uninflated: np.ndarray) -> list[np.ndarray]:
        """A mixture's `start` with reversed count slopes, and any variations of it."""
        return [start]

    def limit_start_means(self, problem: Problem, theta: np.ndarray, upper: int) -> np.ndarray:
        """A mixture's start, changed if the search could not handle its largest mu."""
        return theta

    def is_on_ridge(self, theta: np.ndarray) -> bool:
        """Whether a mixture's zero part is diverging to cancel the shift of a huge mu."""
        return False

    def build_natural_family(self) -> CountFamily:
        """The family that reports the coefficients of the count predictor as they are in theta."""
        return self.family

    def build_prior(self, *, has_offsets: bool) -> KernelPrior:
        """The kernel's part of the default prior."""
        return KernelPrior()
