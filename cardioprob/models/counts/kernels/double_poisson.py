"""The strategy of the double Poisson."""

import numpy as np

from cardioprob.estimation.problem import Problem
from cardioprob.likelihoods import DoublePoisson
from cardioprob.models.counts.indices import INTERCEPT_COLUMN
from cardioprob.models.counts.kernels.base import (
    RIDGE_COEFFICIENT,
    Kernel,
    KernelPrior,
    MergedLimit,
)
from cardioprob.models.counts.warps import LogNormalDispersion, NaturalCoefficients

_MAX_UPPER_OF_NATURAL_PRIOR = 10
_MIN_PHI_OF_NATURAL_PRIOR = 0.05


class DoublePoissonKernel(Kernel):
    """The dispersion is phi, and the count predictor is phi log mu."""

    title = "double Poisson"
    is_eta_scaled = True
    has_cancellation_ridges = True
    poisson_dispersion = 1.0
    zero_dispersion_note = (
        "phi is at its limit of 0, where mu and its coefficients are infinite. The natural.* terms "
        "are phi times those coefficients: log odds ratios of a count one higher. Probabilities "
        "and marginal effects remain valid."
    )
    merged_limit = MergedLimit(
        description="phi → 0",
        free_count_columns=(INTERCEPT_COLUMN,),
        is_dispersion_free=False,
        start_intercept=0.5,
        start_dispersion_root=0.0,
    )

    def add_moment_dispersion(
        self, theta: np.ndarray, variance_ratio: float, mean: float
    ) -> np.ndarray:
        theta = theta.copy()
        theta[self.indices.count_part] /= variance_ratio
        theta[self.indices.dispersion_root] = variance_ratio**-0.5
        return theta

    def list_inflated_starts(self, start: np.ndarray, uninflated: np.ndarray) -> list[np.ndarray]:
        """Phi is 1. If untruncated, there is also a start with an underdispersed count."""
        indices, start = self.indices, start.copy()
        start[indices.dispersion_root] = 1.0
        if self.family.upper is not None:
            return [start]
        underdispersed = start.copy()
        underdispersed[indices.count_part] *= 2.5
        underdispersed[indices.dispersion_root] = 2.5**0.5
        return [start, underdispersed]

    def list_reversed_starts(self, start: np.ndarray, uninflated: np.ndarray) -> list[np.ndarray]:
        """There is also a start with few extra zeros, a shrunken count part and a small phi."""
        indices, root = self.indices, self.indices.dispersion_root
        if indices.count_intercept is None:
            return [start]
        start, shrunken = start.copy(), indices.replace_zero_part(uninflated, -3.0)
        start[indices.count_intercept] = 0.85
        shrunken[indices.count_part] *= 0.7
        shrunken[root] = min(abs(uninflated[root]), 0.7) * 0.6
        return [start, shrunken]

    def limit_start_means(self, problem: Problem, theta: np.ndarray, upper: int) -> np.ndarray:
        """Raise phi if any mu exceeds 50 times `upper`.

        No linear zero part cancels the mixture's shift at such a mu, and its series is long.
        """
        x, offsets, _, _ = problem.screening_problem.read_rows()
        if problem.fences is not None:
            x = problem.fences.clip(x)
        eta, root = theta[self.indices.count_part] @ x, self.indices.dispersion_root

        def compute_min_phi(max_ratio: float) -> float:
            return np.max(eta / np.maximum(np.log(max_ratio * upper) - offsets[0], 1))

        theta = theta.copy()
        if theta[root] ** 2 < compute_min_phi(50):
            theta[root] = np.sqrt(compute_min_phi(10))
        return theta

    def is_on_ridge(self, theta: np.ndarray) -> bool:
        phi = theta[self.indices.dispersion_root] ** 2
        return bool(phi < 0.2 and np.abs(theta[self.indices.zero_part]).max() > RIDGE_COEFFICIENT)

    def build_natural_family(self) -> DoublePoisson:
        family = self.family
        return DoublePoisson(family.inflated, family.upper, family.mixture, reports_natural=True)

    def build_prior(self, *, has_offsets: bool) -> KernelPrior:
        """With few classes log mu is unbounded as phi falls, so the prior is on phi log mu."""
        upper = self.family.upper
        if upper is None or upper > _MAX_UPPER_OF_NATURAL_PRIOR or has_offsets:
            return KernelPrior(warps=(LogNormalDispersion(), NaturalCoefficients()))
        return KernelPrior(
            log_dispersion_sd=1.0,
            warps=(LogNormalDispersion(_MIN_PHI_OF_NATURAL_PRIOR),),
            is_centred_on_outcome=False,
        )
