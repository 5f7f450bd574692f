"""One strategy class for each count family, with all that the model layer needs of it."""

from cardioprob.likelihoods import DoublePoisson, NegativeBinomial, Poisson
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.models.counts.kernels.base import Kernel
from cardioprob.models.counts.kernels.double_poisson import DoublePoissonKernel
from cardioprob.models.counts.kernels.negative_binomial import NegativeBinomialKernel
from cardioprob.models.counts.kernels.poisson import PoissonKernel

__all__ = ["Kernel", "get_kernel_type"]

_KERNEL_TYPES: dict[type[CountFamily], type[Kernel]] = {
    Poisson: PoissonKernel,
    NegativeBinomial: NegativeBinomialKernel,
    DoublePoisson: DoublePoissonKernel,
}


def get_kernel_type(family_type: type[CountFamily]) -> type[Kernel]:
    """The strategy class of a count family."""
    return _KERNEL_TYPES[family_type]
