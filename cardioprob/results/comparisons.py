"""What each covariate's marginal effect compares: two of its values, or a derivative."""

import ast
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.design import grammar
from cardioprob.design.evaluation import evaluate_numeric
from cardioprob.design.expressions import Contrast
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import Level
from cardioprob.results.averages import Setting
from cardioprob.results.training import Variable

_TREATMENT_CODINGS = ("treatment", "SAS")


class Comparison(NamedTuple):
    """The average under `setting`, minus that under `reference` unless it is a derivative."""

    setting: Setting
    reference: Setting | None = None


def list_comparisons(
    design: Design, variables: dict[str, Variable]
) -> dict[str, Comparison | None]:
    """The comparison of each effect by its label; None for a covariate with no derivative."""
    comparisons: dict[str, Comparison | None] = {}
    for name in design.formula.covariates:
        if levels := _get_levels(design, name):
            reference = Setting(name, _get_reference_level(design, name, levels))
            comparisons |= {
                f"{name}[T.{level}]": Comparison(Setting(name, level), reference)
                for level in levels
                if level != reference.value
            }
        elif variables[name].binary:
            comparisons[name] = Comparison(Setting(name, 1.0), Setting(name, 0.0))
        elif _lacks_derivative(design, name, variables[name]):
            comparisons[name] = None
        else:
            is_non_negative = variables[name].lowest >= 0
            setting = Setting(name, is_derivative=True, is_non_negative=is_non_negative)
            comparisons[name] = Comparison(setting)
    return comparisons


def build_typical_patient(design: Design, variables: dict[str, Variable]) -> dict[str, Level]:
    """Each number at its mean, and each category or 0/1 variable at its reference level."""
    patient: dict[str, Level] = {name: levels[0] for name, levels in design.levels.items()}
    patient |= {name: variable.mean for name, variable in variables.items()}
    for comparison in list_comparisons(design, variables).values():
        if comparison and (reference := comparison.reference) and reference.variable:
            patient[reference.variable] = reference.value
    return patient


def describe_comparisons(design: Design, variables: dict[str, Variable]) -> list[str]:
    """Notes on covariates with no effect, and on effects that ignore the formula's contrast."""
    notes = [
        f"{name} enters through a threshold, or a root of 0, so it has no marginal effect; use "
        "contrast()."
        for name, comparison in list_comparisons(design, variables).items()
        if comparison is None
    ]
    for name in design.formula.covariates:
        contrast = _get_stated_contrast(design, name)
        if contrast and contrast.name not in _TREATMENT_CODINGS:
            notes.append(
                f"The marginal effects of {name} compare each level with "
                f"{_get_levels(design, name)[0]!r}; its coefficients follow contr.{contrast.name}."
            )
    return notes


def _get_levels(design: Design, name: str) -> tuple[Level, ...]:
    for factor, (is_categorical, levels) in zip(
        design.formula.factors, design.factor_codings, strict=True
    ):
        if is_categorical and (factor.node.operands or [factor.node])[0].value == name:
            return levels
    return design.levels.get(name, ())


def _get_stated_contrast(design: Design, name: str) -> Contrast | None:
    """The contrast that the formula gives a categorical variable, if any."""
    for node in (factor.node for factor in design.formula.factors):
        if node.calls("C") and node.operands[0].value == name and node.contrast:
            return node.contrast
    return None


def _get_reference_level(design: Design, name: str, levels: tuple[Level, ...]) -> Level:
    """The base of a treatment coding; the first level under any other coding."""
    contrast = _get_stated_contrast(design, name)
    if contrast is None or contrast.name not in _TREATMENT_CODINGS:
        return levels[0]
    matrix = grammar.build_contrast_matrix(contrast, levels, True)[1]
    return levels[int(matrix.sum(axis=0).argmin())]


def _lacks_derivative(design: Design, name: str, variable: Variable) -> bool:
    """Whether it passes through a threshold, or reaches 0 under a root, with an infinite slope."""
    minimum = Cohort({name: np.array([variable.lowest])}, pd.RangeIndex(1))
    for node in (node for node in design.formula.nodes if node.operands and name in node.variables):
        if node.calls("C") or (node.kind == "operator" and issubclass(node.operator, ast.cmpop)):
            return True
        is_power = node.value is ast.Pow and not node.operands[1].variables
        is_root = node.calls("sqrt") or (
            is_power and 0 < evaluate_numeric(node.operands[1], minimum, {}) < 1
        )
        if not is_root or (node.variables != [name] and variable.lowest != 0):
            continue
        if len(node.variables) > 1:
            return True
        if np.all(evaluate_numeric(node.operands[0], minimum, design.state) == 0):
            return True
    return False
