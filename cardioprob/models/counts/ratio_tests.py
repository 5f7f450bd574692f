"""Tests of the double Poisson's coefficients, each of which is a ratio b / phi."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cardioprob.design.transform import ParameterTransform
from cardioprob.estimation.solution import Solution
from cardioprob.results.wald_intervals import compute_critical_value

_ANGLE_COUNT = 2001


def widen_ratio_intervals(
    table: pd.DataFrame, transform: ParameterTransform, solution: Solution, dof: np.ndarray
) -> pd.DataFrame:
    """Rows of a summary, with limits and p-values that allow for the test of b = 0.

    Wald's test of a ratio rejects too often if phi is imprecise. So the limit on the side of 0
    extends to the ratio's extreme over the confidence ellipse of b and √phi, as in Fieller's
    method, and the p-value is the larger of the two.
    """
    theta, factor = solution.theta, solution.covariance_factor
    forward = transform.forward[[transform.names.index(name) for name in table.index]]
    root_index = len(theta) - transform.family.switch_count - 1
    sign = np.where(table["estimate"] < 0, -1, 1)
    numerator, numerator_factor = sign * (forward @ theta), sign[:, None] * (forward @ factor)
    se, root_factor = np.linalg.norm(numerator_factor, axis=1), factor[root_index]
    # The error of √phi, resolved along the numerator's error and orthogonally to it.
    parallel = numerator_factor @ root_factor / se
    orthogonal = np.sqrt(np.maximum(root_factor @ root_factor - parallel**2, 0))
    angles = np.linspace(0, 2 * np.pi, _ANGLE_COUNT)[:, None]
    radius = compute_critical_value(dof, 0.95)
    numerators = numerator + radius * se * np.cos(angles)
    roots = theta[root_index] + radius * (parallel * np.cos(angles) + orthogonal * np.sin(angles))
    extreme = np.min(numerators / roots**2, axis=0)
    has_pole = (roots[1:] * roots[:-1] <= 0) & (numerators[1:] < 0)
    extreme = sign * np.where(has_pole.any(axis=0), -np.inf, extreme)
    return table.assign(
        lower=np.where(sign > 0, np.minimum(table["lower"], extreme), table["lower"]),
        upper=np.where(sign < 0, np.maximum(table["upper"], extreme), table["upper"]),
        p=np.maximum(table["p"], 2 * stdtr(dof, -numerator / se)),
    )
