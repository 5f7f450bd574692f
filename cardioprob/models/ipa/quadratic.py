"""The interaction formula as a quadratic form in its scaled factors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.design.matrix import iterate_chunks
from cardioprob.design.spec import DesignSpec
from cardioprob.results.equation import Term, format_product

_CHUNK_ROWS = 16384


class _QuadraticForm(NamedTuple):
    """``linear @ z + z @ products @ z / 2``, where z holds the scaled factors in `names`."""

    names: list[str]
    linear: np.ndarray
    products: np.ndarray


def compute_contributions(spec: DesignSpec, params: pd.Series, cohort: Cohort) -> np.ndarray:
    """Shapley values by row and factor, against the factors' means, in the outcome's units."""
    names, linear, products = _build_quadratic_form(spec, params)
    columns = [spec.names.index(name) for name in names]
    means, chunks = spec.centre[columns], [np.empty((0, len(names)))]
    for _, chunk in iterate_chunks(cohort, _CHUNK_ROWS):
        scaled = spec.design.build_matrix(chunk)[columns].T
        chunks.append((scaled - means) * (linear + (scaled + means) / 2 @ products))
    return np.concatenate(chunks) * spec.outcome.scale


def list_unscaled_terms(spec: DesignSpec, params: pd.Series) -> list[Term]:
    """The formula's terms, with factors and outcome in their own units."""
    design, coding = spec.design, spec.outcome
    names, linear, products = _build_quadratic_form(spec, params)
    # Each scaled factor is scale × raw + shift. Expanding the products leaves the same terms.
    lowest, highest = np.array([design.ranges[name] for name in names]).T
    scale, shift = 2 / (highest - lowest), -(highest + lowest) / (highest - lowest)
    constant = params["Intercept"] + (linear + shift @ products / 2) @ shift
    raw_linear = (linear + products @ shift) * scale
    raw_products = products * scale[:, None] * scale
    terms = [(coding.centre + coding.scale * constant, "")]
    for components in design.encoding.components[1:]:
        indices = tuple(names.index(component.name) for component in components)
        coefficient = raw_linear[indices] if len(indices) == 1 else raw_products[indices]
        terms.append((coding.scale * coefficient, format_product(design, components)))
    return terms


def _build_quadratic_form(spec: DesignSpec, params: pd.Series) -> _QuadraticForm:
    names = list(spec.design.ranges)
    products = np.zeros((len(names), len(names)))
    for column, components in zip(spec.names, spec.design.encoding.components, strict=True):
        if len(components) == 2:
            first, second = (names.index(component.name) for component in components)
            products[first, second] = params[column]
    return _QuadraticForm(names, params[names].to_numpy(), products + products.T)
