"""Figures of the interaction formula."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cardioprob.display.figures.style import COLOURS, GREY, create_figure, escape_label


def plot_prediction_grid(grid: pd.Series, observed_range: tuple[float, float]) -> Figure:
    """Heat maps of predictions by three factors; outside `observed_range`, grey and bracketed."""
    first, second, third = map(escape_label, grid.index.names)
    minimum, maximum = observed_range
    panel_values = grid.index.unique(0)
    figure, axes = create_figure(len(panel_values), panel_size=(4.3, 3.1), max_columns=2)
    for panel, panel_value in zip(axes, panel_values, strict=True):
        table = grid.loc[panel_value].unstack()
        in_range = (table >= minimum) & (table <= maximum)
        panel.set_facecolor("#eeeeee")
        image = panel.imshow(
            table.where(in_range),
            "YlOrRd",
            origin="lower",
            aspect="auto",
            vmin=minimum,
            vmax=maximum,
        )
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            text = f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
            is_dark_cell = value > minimum + 0.7 * (maximum - minimum)
            colour = "w" if is_dark_cell else "k"
            if not in_range.iat[row, column]:
                text, colour = f"({text})", GREY
            panel.text(column, row, text, color=colour, ha="center", va="center", fontsize=8)
        panel.set_xticks(range(table.shape[1]), [f"{value:g}" for value in table.columns])
        panel.set_yticks(range(len(table)), [f"{value:g}" for value in table.index])
        panel.set_title(f"{first} = {panel_value:g}", fontsize=10)
        panel.set(xlabel=third, ylabel=second)
    figure.colorbar(image, ax=axes, label=f"Predicted {escape_label(grid.name)}", shrink=0.8)
    figure.suptitle(
        "Other factors at their means. In brackets: outside the outcomes seen.", fontsize=9
    )
    return figure


def plot_agreement(groups: dict[str, tuple[np.ndarray, np.ndarray]], outcome: str) -> Figure:
    """Predicted against actual values, with a panel for each group.

    Points are binned, so that the figure discloses no patient's values.
    """
    figure, axes = create_figure(len(groups), panel_size=(4.3, 4.1), sharex=True, sharey=True)
    values = np.concatenate([np.concatenate(pair) for pair in groups.values()])
    limits = np.array([values.min(), values.max()]) + np.ptp(values) * np.array([-0.04, 0.04])
    for panel, (name, (actual, predicted)) in zip(axes, groups.items(), strict=True):
        hexagons = panel.hexbin(
            actual,
            predicted,
            gridsize=28,
            extent=(*limits, *limits),
            mincnt=1,
            cmap="viridis_r",
            vmin=0,
            linewidths=0.2,
        )
        ticks = MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=True)
        figure.colorbar(hexagons, ax=panel, label="Patients", shrink=0.6, ticks=ticks)
        panel.plot(limits, limits, color=GREY, lw=0.8)
        panel.set(
            xlabel=f"Actual {escape_label(outcome)}",
            ylabel="Predicted",
            xlim=limits,
            ylim=limits,
            aspect="equal",
        )
        panel.set_title(f"{name} ({len(actual):,} patients)", fontsize=10)
    return figure


def plot_histogram(values: np.ndarray, label: str) -> Figure:
    """A histogram with a line at 0."""
    figure, (panel,) = create_figure()
    bin_count = min(30, max(8, int(np.sqrt(len(values)) * 1.5)))
    panel.hist(values, bins=bin_count, color=COLOURS[0], edgecolor="w")
    panel.axvline(0, color="k", lw=0.8)
    panel.set(xlabel=label, ylabel="Patients")
    return figure


def plot_elimination(table: pd.DataFrame) -> Figure:
    """Apparent and cross-validated R² by the number of factors."""
    figure, (panel,) = create_figure()
    panel.axhline(0, color=GREY, lw=0.8)
    panel.plot(table.index, table["r2"], "o-", label="Apparent")
    panel.plot(table.index, table["cv_r2"], "s-", label="Cross-validated")
    panel.set_xticks(
        table.index, [f"{factors}\n({terms})" for factors, terms in table["terms"].items()]
    )
    panel.set(xlabel="Factors (terms)", ylabel="R²")
    panel.legend(frameon=False)
    return figure
