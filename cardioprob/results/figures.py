"""The figures that need more than one of a result's tables."""

__lazy_modules__ = [
    "cardioprob.display.figures.counts",
    "cardioprob.display.figures.risk",
    "matplotlib.figure",
]

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cardioprob.design.outcome import Level
from cardioprob.design.spec import DesignSpec
from cardioprob.display.figures.counts import plot_probabilities
from cardioprob.display.figures.risk import plot_calibration
from cardioprob.results.comparisons import build_typical_patient
from cardioprob.results.estimate import Estimate
from cardioprob.results.evaluation import ObservedRisks
from cardioprob.results.prediction import tabulate_intervals
from cardioprob.results.quantity import list_outcome_values, parse_target
from cardioprob.results.reading import PatientReader

_CALIBRATION_BINS = 5
_GRID_POINTS = 60
_MAX_CURVES = 8


def plot_calibration_with_bins(title: str, risks: ObservedRisks) -> Figure:
    """The smooth calibration curve, and the observed risk in a few groups."""
    tables = risks.tabulate_calibration(None), risks.tabulate_calibration(_CALIBRATION_BINS)
    return plot_calibration({title: tables})


def plot_probability_curves(
    spec: DesignSpec,
    estimate: Estimate,
    reader: PatientReader,
    variable: str,
    at: Mapping[str, Level],
) -> Figure:
    """Each outcome value's probability along `variable`, for a typical patient changed by `at`."""
    fixed_values = build_typical_patient(spec.design, reader.training.variables) | dict(at)
    grid = pd.Index(np.linspace(*reader.training.get_range(variable), _GRID_POINTS), name=variable)
    del fixed_values[variable]
    levels = list_outcome_values(spec)
    if spec.outcome.has_event:
        levels = levels[1:]
    cohort = reader.read_patients(pd.DataFrame({**fixed_values, variable: grid.to_numpy()}))
    bands = {}
    for level in levels[:_MAX_CURVES]:
        quantity = parse_target(spec, [level])[1]
        bands[level] = tabulate_intervals(spec, estimate, cohort, quantity, 0.95).set_index(grid)
    return plot_probabilities(bands, spec.design.formula.outcome.text, fixed_values)
