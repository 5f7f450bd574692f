"""The results of the interaction formula.

A fit, a posterior and the published formula bind the functions here as their methods.
"""

__lazy_modules__ = ["cardioprob.display.figures.interactions", "matplotlib.figure"]

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cardioprob.data.cohort import Data
from cardioprob.design.spec import DesignSpec
from cardioprob.display.figures.interactions import plot_prediction_grid
from cardioprob.errors import DataError
from cardioprob.models.ipa.quadratic import compute_contributions, list_unscaled_terms
from cardioprob.models.linear.results import LinearFit, LinearPosterior
from cardioprob.results.comparisons import build_typical_patient
from cardioprob.results.equation import Equation, format_sum, format_value
from cardioprob.results.result import Result

type LadderFactors = Sequence[str] | Mapping[str, Sequence[float]]

_MAX_TICK_COUNTS = (4, 6, 7)


def get_ranges(spec: DesignSpec) -> dict[str, tuple[float, float]]:
    """The values that are mapped to -1 and 1, for each factor and for the outcome."""
    centre, scale = spec.outcome.centre, spec.outcome.scale
    return spec.design.ranges | {spec.design.formula.outcome.text: (centre - scale, centre + scale)}


def tabulate_contributions(self: Result, data: Data) -> pd.DataFrame:
    """What each factor adds to a patient's prediction, against the average patient.

    A product is shared equally by its two factors (these are Shapley values), so a row adds up
    to the patient's prediction minus that of a patient with every factor at its mean.
    """
    cohort = self.read(data)
    values, index = cohort.restore(compute_contributions(self.spec, self.params, cohort))
    return pd.DataFrame(values, index, list(self.spec.design.ranges))


def predict_ladder(self: Result, factors: LadderFactors | None = None) -> pd.Series:
    """Predictions on a grid of three factors, with the others at their means.

    Parameters
    ----------
    factors
        Three names, or their values by name. The default is the three numeric factors with
        the largest coefficients. A category is held at its reference level.
    """
    if factors is None:
        magnitudes = self.params.reindex(self.list_continuous_covariates()).abs()
        factors = list(magnitudes.sort_values(ascending=False).index[:3])
    if isinstance(factors, str) or len(factors) != 3 or len(set(factors)) != 3:
        raise DataError(f"A ladder needs three numeric factors; got {factors!r}.")
    ticks: dict[str, Sequence[float]] = {
        name: _choose_ticks(*self.training.get_range(name), max_count)
        for name, max_count in zip(factors, _MAX_TICK_COUNTS, strict=True)
    }
    if isinstance(factors, Mapping):
        ticks.update(factors)
    design, variables = self.spec.design, self.training.variables
    patient = build_typical_patient(design, variables)
    for name, variable in variables.items():
        if variable.binary and name in design.ranges:
            patient[name] = variable.mean
    grid = pd.MultiIndex.from_product(list(ticks.values()), names=list(ticks)).to_frame()
    fixed_values = {name: value for name, value in patient.items() if name not in ticks}
    return self.predict(grid.assign(**fixed_values)).rename(self._outcome_name)


def plot_ladder_diagram(self: Result, factors: LadderFactors | None = None) -> Figure:
    """The ladder diagram: `ladder` as one panel for each value of its first factor."""
    outcome_range = get_ranges(self.spec)[self._outcome_name]
    return plot_prediction_grid(predict_ladder(self, factors), outcome_range)


def build_scaled_tables(self: Result) -> dict[str, pd.DataFrame]:
    """The printed tables, whose caption states the scale."""
    return {"Coefficients, with factors and outcome scaled to [-1, 1]": self.summary()}


def build_unscaled_equation(self: Result) -> Equation:
    """The equation, with the scaling of factors and outcome undone."""
    mean = format_sum(list_unscaled_terms(self.spec, self.params))
    sigma = format_value(self.params["sigma"] * self.spec.outcome.scale)
    return Equation([f"{self._outcome_name} = {mean}", f"sigma = {sigma}"])


def _choose_ticks(lowest: float, highest: float, max_count: int) -> list[float]:
    """At most `max_count` round values within the range."""
    magnitude = 10.0 ** np.floor(np.log10((highest - lowest) / max_count))
    for multiple in (1, 2, 2.5, 5, 10, 20):
        step = magnitude * multiple
        ticks = np.arange(np.ceil(lowest / step), np.floor(highest / step) + 1) * step
        if len(ticks) <= max_count:
            break
    return [min(max(float(f"{tick:.12g}"), lowest), highest) for tick in ticks]


class IPAFit(LinearFit):
    """A least-squares fit of the interaction formula."""

    contributions = tabulate_contributions
    ladder = predict_ladder
    plot_ladder = plot_ladder_diagram
    _build_printed_tables = build_scaled_tables
    _build_equation = build_unscaled_equation

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The values that are mapped to -1 and 1, for each factor and for the outcome."""
        return get_ranges(self.spec)


class IPAPosterior(LinearPosterior):
    """The posterior of the interaction formula."""

    contributions = tabulate_contributions
    ladder = predict_ladder
    plot_ladder = plot_ladder_diagram
    _build_printed_tables = build_scaled_tables
    _build_equation = build_unscaled_equation

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The values that are mapped to -1 and 1, for each factor and for the outcome."""
        return get_ranges(self.spec)
