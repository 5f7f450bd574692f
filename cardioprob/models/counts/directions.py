"""Directions of a linear predictor's start slopes, invariant to the coding of its factors."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cardioprob.estimation.problem import Problem


class Directions(NamedTuple):
    """Slopes of one part's standardised columns, one direction a row.

    A `continuous` direction adds 1 to the predictor per standard deviation. A `levels` direction
    adds 1 in one level of a factor, the reference level included.
    """

    continuous: np.ndarray
    levels: np.ndarray


def find_discrete_columns(problem: Problem) -> np.ndarray:
    """Whether each column has only two values, or is made of factors alone."""
    components = problem.spec.design.encoding.components
    categorical = [
        all(component.table is not None for component in column) for column in components
    ]
    return problem.extent[1] | np.array(categorical)


def find_directions(problem: Problem, part: int) -> Directions:
    """One direction for each continuous column, level of a factor and other discrete column."""
    spec = problem.spec
    columns = np.array(spec.get_slope_columns(part), int)
    components = spec.design.encoding.components
    discrete, axes = find_discrete_columns(problem)[columns], np.eye(len(columns))
    by_factor, levels = defaultdict(list), []
    for index in np.flatnonzero(discrete):
        first, *others = components[columns[index]]
        if others or first.table is None or len(first.table) <= 2:
            levels.append(axes[index] / problem.extent[0][columns[index]])
        else:
            by_factor[first.factor].append(index)
    for indices in by_factor.values():
        coding = np.array([components[column][0].table for column in columns[indices]], float)
        centred = (coding - coding.mean(axis=1, keepdims=True)) / spec.scale[columns[indices], None]
        levels.extend(np.linalg.pinv(centred) @ axes[indices])
    return Directions(axes[~discrete], np.reshape(levels, (len(levels), len(columns))))


def find_unit_directions(problem: Problem, part: int) -> np.ndarray:
    """All directions, each scaled to move the patients' predictors by 1 in root mean square."""
    directions = np.vstack(find_directions(problem, part))
    columns = problem.spec.get_slope_columns(part)
    gram = problem.gram[np.ix_(columns, columns)] / problem.patient_count
    return directions / np.sqrt(np.sum(directions @ gram * directions, axis=1, keepdims=True))
