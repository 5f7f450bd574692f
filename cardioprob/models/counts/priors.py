"""Default priors of the count models."""

import numpy as np
from scipy.linalg import block_diag

from cardioprob.bayes.priors import Prior, build_normal_prior, compute_coefficient_factor
from cardioprob.estimation.problem import Problem
from cardioprob.models.counts.spec import Restriction, cast_spec
from cardioprob.models.counts.starts import build_poisson_start
from cardioprob.models.counts.warps import ObservedZeroLogit, ShrunkenCountSlopes


def build_count_prior(problem: Problem) -> Prior:
    """Normal priors on the standardised coefficients, and a lognormal on the dispersion."""
    spec = cast_spec(problem.spec)
    family, indices, origin = spec.family, spec.indices, np.zeros(spec.size)
    kernel_prior = spec.kernel.build_prior(has_offsets=spec.has_count_offsets)
    factors = [
        compute_coefficient_factor(problem, 1.5, 1.0, 2.0, part) for part in range(len(spec.parts))
    ]
    if kernel_prior.is_centred_on_outcome:
        origin[indices.count_part] = build_poisson_start(problem).theta[indices.count_part]
    if family.inflated:
        origin = indices.replace_zero_part(origin, -1.5)
    if spec.has_dispersion:
        origin[indices.dispersion_root] = kernel_prior.log_dispersion_mean
        factors.append(np.array([[kernel_prior.log_dispersion_sd]]))
    warps = kernel_prior.warps
    if family.mixture and spec.has_all_intercepts and not spec.has_count_offsets:
        is_eta_scaled = spec.kernel.is_eta_scaled
        warps += (ShrunkenCountSlopes(is_eta_scaled), ObservedZeroLogit(is_eta_scaled))
    return build_normal_prior(
        spec.build_basis(Restriction()),
        indices.switch_mixture(origin, is_enabled=True),
        block_diag(*factors),
        warps=warps,
        is_non_gaussian=family.inflated or (spec.has_dispersion and family.upper is not None),
    )
