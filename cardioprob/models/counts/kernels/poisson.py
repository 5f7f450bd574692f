"""The strategy of the Poisson."""

from cardioprob.models.counts.kernels.base import Kernel


class PoissonKernel(Kernel):
    """It has no dispersion parameter, so the defaults apply."""

    title = "Poisson"
