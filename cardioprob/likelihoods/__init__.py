"""Per-patient log-probabilities in pure JAX: arrays in, arrays out, in the inputs' dtype."""

from cardioprob.likelihoods.bernoulli import Bernoulli
from cardioprob.likelihoods.double_poisson import DoublePoisson
from cardioprob.likelihoods.family import Family
from cardioprob.likelihoods.gaussian import Gaussian
from cardioprob.likelihoods.learned_score import LearnedScore
from cardioprob.likelihoods.memberships import high, low
from cardioprob.likelihoods.negative_binomial import NegativeBinomial
from cardioprob.likelihoods.ordinal import ProportionalOdds
from cardioprob.likelihoods.poisson import Poisson
from cardioprob.likelihoods.support import BINARY, COUNTS, POSITIVE, REAL, UNIT_INTERVAL

__all__ = [
    "BINARY",
    "COUNTS",
    "POSITIVE",
    "REAL",
    "UNIT_INTERVAL",
    "Bernoulli",
    "DoublePoisson",
    "Family",
    "Gaussian",
    "LearnedScore",
    "NegativeBinomial",
    "Poisson",
    "ProportionalOdds",
    "high",
    "low",
]
