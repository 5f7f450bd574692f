"""Figures that check a model of a discrete outcome."""

import math
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from cardioprob.display.figures.style import COLOURS, GREY, create_figure, escape_label

_MAX_POINTS, _MAX_TICKS = 5000, 15


def _set_class_ticks(panel: Axes, table: pd.DataFrame) -> np.ndarray:
    """Label the x axis with the outcome's classes, and return their x coordinates."""
    positions = np.arange(len(table))
    tick_step = math.ceil(len(table) / _MAX_TICKS)
    panel.set_xticks(
        positions[::tick_step], [escape_label(level) for level in table.index[::tick_step]]
    )
    panel.set_xlabel(escape_label(table.index.name))
    return positions


def plot_frequencies(table: pd.DataFrame) -> Figure:
    """A grouped bar chart of observed and expected frequencies."""
    figure, (panel,) = create_figure()
    positions = _set_class_ticks(panel, table)
    for offset, column, colour in ((-0.2, "observed", GREY), (0.2, "expected", COLOURS[0])):
        bars = panel.bar(
            positions + offset, table[column], 0.38, color=colour, label=column.title()
        )
        if len(table) <= 8:
            panel.bar_label(bars, fmt="%.0f", fontsize=8)
    panel.set_ylabel("Patients")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def plot_rootogram(table: pd.DataFrame) -> Figure:
    """Observed bars hung from the expected curve, on the square-root scale."""
    figure, (panel,) = create_figure()
    positions = _set_class_ticks(panel, table)
    observed, expected = np.sqrt(table["observed"]), np.sqrt(table["expected"])
    bottom = expected - observed
    panel.bar(positions, observed, 0.8, bottom, color="#cccccc", edgecolor=GREY, label="Observed")
    panel.plot(positions, expected, "o-", color=COLOURS[1], label="Expected")
    panel.axhline(0, color="k", lw=0.8)
    panel.use_sticky_edges = False
    panel.set_ylabel("√ patients")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def plot_residuals(values: np.ndarray, predicted: np.ndarray) -> Figure:
    """A normal quantile plot, and the residuals against the predictions."""
    figure, (left, right) = create_figure(2, panel_size=(4.0, 3.8))
    sample_indices = np.unique(np.linspace(0, len(values) - 1, _MAX_POINTS).astype(int))
    normal_quantiles = ndtri((sample_indices + 0.5) / len(values))
    left.axline((0, 0), slope=1, color=GREY, lw=0.8)
    left.plot(normal_quantiles, np.sort(values)[sample_indices], ".", ms=3)
    left.set(xlabel="Normal quantile", ylabel="Quantile residual")
    right.axhline(0, color=GREY, lw=0.8)
    right.plot(predicted[sample_indices], values[sample_indices], ".", ms=3, alpha=0.6)
    right.set(xlabel="Expected outcome", ylabel="Quantile residual")
    return figure


def plot_probabilities[Level: Hashable](
    bands: Mapping[Level, pd.DataFrame], outcome: str, fixed_values: Mapping[str, object]
) -> Figure:
    """Probabilities along the covariate that indexes each band."""
    figure, (panel,) = create_figure(panel_size=(6.5, 4.0))
    for colour, (level, band) in zip(COLOURS, bands.items(), strict=False):
        panel.fill_between(band.index, band["lower"], band["upper"], color=colour, alpha=0.15, lw=0)
        panel.plot(band.index, band["estimate"], color=colour, label=escape_label(level))
        panel.set_xlabel(escape_label(band.index.name))
    panel.set(ylabel="Probability (95% band)", ylim=(0, None))
    figure.legend(title=escape_label(outcome), loc="outside right center", frameon=False)
    if fixed_values:
        settings = (
            f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
            for name, value in fixed_values.items()
        )
        panel.set_title(escape_label("At " + ", ".join(settings)), fontsize=9, wrap=True)
    return figure
