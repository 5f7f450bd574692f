"""Naming the combination of levels that makes an interaction inestimable."""

from collections.abc import Iterable
from itertools import product

import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Categories, as_categories
from cardioprob.data.labels import Level
from cardioprob.design.evaluation import evaluate_node
from cardioprob.design.expressions import Factor
from cardioprob.design.matrix import Design
from cardioprob.errors import DataError

_MAX_LISTED_CELLS = 5


def check_cells(design: Design, cohort: Cohort, columns: Iterable[int]) -> None:
    """Raise `DataError` if a cell of an interaction explains why `columns` are rank deficient.

    `columns` are indices of design columns that were found to be constant or collinear.
    """
    components = design.encoding.components
    for indices in dict.fromkeys(tuple(c.factor for c in components[column]) for column in columns):
        if len(indices) > 1:
            _check_interaction([design.formula.factors[index] for index in indices], design, cohort)


def _check_interaction(factors: list[Factor], design: Design, cohort: Cohort) -> None:
    discrete, continuous = {}, {}
    for factor in factors:
        values = evaluate_node(factor.node, cohort, design.state)
        if isinstance(values, dict):
            continuous[factor.text] = next(iter(values.values()))
        elif isinstance(values, Categories) or len(pd.unique(values)) == 2:
            discrete[factor.text] = as_categories(values)
        else:
            continuous[factor.text] = values
    if not discrete:
        return

    def describe_cells(cells: list[tuple[Level, ...]]) -> str:
        descriptions = [
            " and ".join(f"{name} = {level!r}" for name, level in zip(discrete, cell, strict=True))
            for cell in cells[:_MAX_LISTED_CELLS]
        ]
        return "; or ".join(descriptions) + ("; …" if len(cells) > _MAX_LISTED_CELLS else "")

    keys = pd.MultiIndex.from_arrays([column.values() for column in discrete.values()])
    prefix = f"The interaction {':'.join(factor.text for factor in factors)} cannot be estimated:"
    remedy = "Merge levels, or leave the interaction out."
    observed, cells = set(keys.unique()), product(*(c.present() for c in discrete.values()))
    if empty := [cell for cell in cells if cell not in observed]:
        raise DataError(f"{prefix} no row has {describe_cells(empty)}. {remedy}")
    codes, distinct = keys.factorize()
    for name, values in continuous.items():
        is_constant = pd.Series(values).groupby(codes).nunique().to_numpy() == 1
        if is_constant.any():
            where = describe_cells(list(distinct[is_constant]))
            raise DataError(f"{prefix} {name} has only one value where {where}. {remedy}")
