"""Degrees of freedom that keep Wald's test at its level for a rare exposure with few events.

One event where 0.1 were expected has a Wald p of 0.02, and happens by chance one time in ten. For e
events and a log ratio b, the Poisson likelihood-ratio statistic is 2 e (|b| - 1 + exp(-|b|)), and
e is about 1 / se². The degrees of freedom are those at which Student's t gives that test's p-value,
so that the interval agrees with it.
"""

import ast

import numpy as np
from scipy.special import ndtr, stdtridf

from cardioprob.design.encoding import Component
from cardioprob.design.spec import DesignSpec
from cardioprob.estimation.solution import Solution
from cardioprob.results.training import Training

_MAX_EVENTS, _MAX_EXPECTED_EVENTS = 4.5, 1.5  # above either, Wald's test rejects under 7.5%
_MAX_EXPOSED_FRACTION = 0.1
_LOGICAL_OPERATORS = (ast.cmpop, ast.BitAnd, ast.BitOr)


def mark_indicators(spec: DesignSpec, training: Training) -> np.ndarray:
    """Which elements of theta are slopes of 0/1 columns whose factor is in no interaction."""
    design, mask = spec.design, np.zeros(spec.size, bool)
    if not spec.support.is_discrete or spec.family.link == "identity":
        return mask  # the correction counts events, and takes a slope as a log ratio
    components = design.encoding.components
    interacting = {
        component.factor for product in components if len(product) > 1 for component in product
    }

    def is_indicator(component: Component) -> bool:
        if component.table is not None:
            return component.label.startswith("[T.")
        node = design.formula.factors[component.factor].node
        node = node.operands[0] if node.calls("I") else node
        if node.kind == "name":
            return training.variables[node.name].binary
        return node.kind == "operator" and issubclass(node.operator, _LOGICAL_OPERATORS)

    # A 0/1 column with the mean m has the variance m (1 - m). With no intercept, the spec has no
    # means, and only the formula shows such a column.
    variances = spec.centre * (1 - spec.centre)
    has_binary_variance = np.abs(variances / spec.scale**2 - 1) < 1e-9
    is_centred = all(part.intercept for part in design.formula.parts)
    for column, product in enumerate(components):
        if len(product) == 1 and product[0].factor not in interacting:
            mask[column] = has_binary_variance[column] if is_centred else is_indicator(product[0])
    return mask


def compute_exposure_dof(
    solution: Solution, differences: np.ndarray, is_indicator: np.ndarray, patient_count: int
) -> np.ndarray:
    """For each difference of linear predictors, a row in theta; infinity if it is not rare."""
    dof, magnitudes = np.full(len(differences), np.inf), np.abs(differences)
    is_rare = magnitudes @ ~is_indicator < 1e-9 * magnitudes.sum(axis=1)
    # Each free direction has a sum of squares of 1, so this is 1 / exposed + 1 / unexposed.
    is_rare &= (
        np.sum((differences @ solution.free_directions) ** 2, axis=1) * patient_count
        > 1 / _MAX_EXPOSED_FRACTION
    )
    log_ratios = np.abs(differences @ solution.theta)
    with np.errstate(all="ignore"):
        events = 1 / np.sum((differences @ solution.covariance_factor) ** 2, axis=1)
        is_rare &= (events < _MAX_EVENTS) & (events * np.exp(-log_ratios) < _MAX_EXPECTED_EVENTS)
    is_rare &= (log_ratios > 0.01) & np.isfinite(events)
    events, log_ratios = events[is_rare], log_ratios[is_rare]
    tails = ndtr(-np.sqrt(2 * events * (log_ratios + np.expm1(-log_ratios))))
    dof[is_rare] = np.maximum(stdtridf(tails, -log_ratios * np.sqrt(events)), 2)
    return dof
