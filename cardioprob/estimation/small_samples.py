"""Degrees of freedom that allow for a dispersion estimated by maximum likelihood."""

import numpy as np

_MAX_SMALL_SAMPLE_DOF = 30  # above it, a z test rejects under 6% of true hypotheses


def estimate_dispersion_dof(
    patient_count: int, column_count: int, *, allows_for_variance: bool = True
) -> float:
    """Student's degrees of freedom for the coefficients; infinity where a z test is accurate.

    The dispersion's estimate is too small by (n - p) / n, like a variance's. The 97.5% quantile of
    t on these degrees of freedom is close to √(n / (n - p)) times that of t on n - p, or without
    `allows_for_variance`, times the normal's.
    """
    dof = max((patient_count - column_count) / (allows_for_variance + column_count / 2.4), 1.0)
    return dof if dof < _MAX_SMALL_SAMPLE_DOF else np.inf
