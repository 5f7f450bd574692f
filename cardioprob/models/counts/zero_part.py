"""A likelihood-ratio test of the covariates of a fitted zero part."""

import numpy as np
from scipy.special import chdtri

from cardioprob.models.counts.runs import Candidate
from cardioprob.models.counts.search import Search

_SIGNIFICANCE_LEVEL = 0.05
_MAX_TESTED_Z = 4.0  # a slope further than this many standard errors from 0 needs no second fit


def check_zero_part(search: Search, best: Candidate) -> tuple[str, ...]:
    """A note if the zero part's slopes fail a likelihood-ratio test against a constant one.

    With few extra zeros such slopes can be huge. They then determine the predictions at extreme
    covariate values, although they barely raise the likelihood.
    """
    indices, maximum = search.spec.indices, best.maximum
    slopes = indices.zero_slopes
    if best.restriction.zero_part != "all" or indices.zero_intercept is None or not slopes:
        return ()
    errors = np.linalg.norm(maximum.covariance_factor[slopes], axis=1)
    has_large_z = np.any(np.abs(maximum.theta[slopes]) > _MAX_TESTED_Z * errors)
    if has_large_z and not maximum.flat_directions.shape[1]:
        return ()
    statistic = 2 * (search.compute_constant_zero_loss() - best.loss)
    if statistic > chdtri(len(slopes), _SIGNIFICANCE_LEVEL):
        return ()
    return (
        "The data do not support the zero part's covariates: they lower -2LL by "
        f"{max(statistic, 0):.1f} on {len(slopes)} df. They can still distort the "
        "probability of 0 for some patients, so prefer a constant zero part, '| 1'.",
    )
