"""The strategy of the negative binomial."""

import numpy as np

from cardioprob.models.counts.indices import INFINITE_PREDICTOR, INTERCEPT_COLUMN
from cardioprob.models.counts.kernels.base import (
    RIDGE_COEFFICIENT,
    Kernel,
    KernelPrior,
    MergedLimit,
)
from cardioprob.models.counts.warps import LogNormalDispersion


class NegativeBinomialKernel(Kernel):
    """The dispersion is alpha, and the variance is mu + alpha mu²."""

    title = "negative binomial"
    poisson_dispersion = 0.0
    # Where a truncated mu is infinite, so is the curvature in alpha, and no run converges.
    unconverged_zero_tolerance = 1e-12
    zero_dispersion_note = (
        "No overdispersion: alpha is at its limit of 0, where the negative binomial is the "
        "Poisson. It gets no Wald test."
    )
    merged_limit = MergedLimit(
        description="mu → ∞",
        free_count_columns=(),
        is_dispersion_free=True,
        start_intercept=INFINITE_PREDICTOR,
        start_dispersion_root=0.7,
    )

    @property
    def can_saturate(self) -> bool:
        return self.family.upper is not None

    def estimate_count_curvature(self, mean: float) -> float:
        return min(mean, 2.0) / 2

    def add_moment_dispersion(
        self, theta: np.ndarray, variance_ratio: float, mean: float
    ) -> np.ndarray:
        theta = theta.copy()
        alpha = np.clip((variance_ratio - 1) / mean, 0.1 / (1 + mean), 4)
        theta[self.indices.dispersion_root] = np.sqrt(alpha)
        return theta

    def scale_dispersion_root(self, theta: np.ndarray, root: float) -> float:
        mu = np.exp(min(theta[INTERCEPT_COLUMN], INFINITE_PREDICTOR))
        return root / np.sqrt(1 + mu / 10)

    def list_inflated_starts(self, start: np.ndarray, uninflated: np.ndarray) -> list[np.ndarray]:
        """If truncated, there is also a start at which mu is huge for most patients."""
        indices, start = self.indices, start.copy()
        start[indices.dispersion_root] = uninflated[indices.dispersion_root] / 2
        if not self.can_saturate:
            return [start]
        saturated = indices.replace_zero_part(uninflated, -1.0)
        saturated[indices.count_part] = np.clip(saturated[indices.count_part] * 4, -8, 8)
        return [start, saturated]

    def is_on_ridge(self, theta: np.ndarray) -> bool:
        zero_intercept = theta[self.indices.get_zero_index(INTERCEPT_COLUMN)]
        return bool(theta[INTERCEPT_COLUMN] > 8 and zero_intercept < -RIDGE_COEFFICIENT)

    def build_prior(self, *, has_offsets: bool) -> KernelPrior:
        return KernelPrior(log_dispersion_mean=-1.0, warps=(LogNormalDispersion(),))
