"""Figures of estimates and of posterior simulations."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cardioprob.display.figures.style import COLOURS, GREY, create_figure, escape_label


def plot_forest(tables: dict[str, pd.DataFrame], label: str) -> Figure:
    """Estimates with intervals. Each row has its own axis, since each has its own units."""
    names = list(dict.fromkeys(name for table in tables.values() for name in table.index))
    if not names:
        names = ["no covariates"]
    figure, axes = create_figure(len(names), max_columns=1)
    figure.set_size_inches(7, 0.9 + (0.45 + 0.12 * len(tables)) * len(names))
    for name, panel in zip(names, axes, strict=True):
        panel.axvline(0, color=GREY, lw=0.8)
        max_magnitude = 0.0
        for table_index, (source, table) in enumerate(tables.items()):
            estimate, lower, upper = table.reindex([name])[["estimate", "lower", "upper"]].iloc[0]
            panel.plot(
                [lower, upper], [-table_index, -table_index], color=COLOURS[table_index], lw=2
            )
            panel.plot(
                estimate, -table_index, "o", color=COLOURS[table_index], label=escape_label(source)
            )
            max_magnitude = max(
                max_magnitude, *np.nan_to_num(np.abs([estimate, lower, upper]), posinf=0)
            )
            if not np.isfinite(estimate):
                panel.text(
                    0,
                    -table_index,
                    " not finite",
                    va="center",
                    color=COLOURS[table_index],
                    fontsize=8,
                )
        x_limit = 1.08 * (max_magnitude or 1)
        panel.set(xlim=(-x_limit, x_limit), ylim=(0.3 - len(tables), 0.7), yticks=[])
        panel.set_ylabel(escape_label(name), rotation=0, ha="right", va="center")
        panel.spines["left"].set_visible(False)
        panel.tick_params(labelsize=8)
    axes[-1].set_xlabel(f"{escape_label(label)} (95% interval)")
    if len(tables) > 1:
        handles, labels = axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper right", ncols=len(tables), frameon=False)
    return figure


def plot_predictive_check(
    observed: np.ndarray, replicated: np.ndarray, name: str, *, discrete: bool, prior: bool
) -> Figure:
    """The observed distribution over a band of `replicated` ones, shaped (patients, draws)."""
    figure, (panel,) = create_figure()
    source = f"{'Prior' if prior else 'Posterior'} predictive, 95% range"
    if discrete and observed.max() <= 30:
        values: np.ndarray = np.arange(int(observed.max()) + 1)
        proportions = [np.mean(replicated == value, axis=0) for value in values]
        lower, upper = np.quantile(proportions, [0.025, 0.975], axis=1)
        panel.bar(values, upper - lower, 0.5, lower, alpha=0.4, label=source)
        panel.plot(values, [np.mean(observed == value) for value in values], "ko", label="Observed")
        panel.set(xticks=values, ylabel="Share of patients", ylim=(0, None))
    else:
        start, stop = np.quantile(replicated, [0.01, 0.99])
        values = np.linspace(min(start, observed.min()), max(stop, observed.max()), 150)
        proportions = [np.mean(replicated <= value, axis=0) for value in values]
        lower, upper = np.quantile(proportions, [0.025, 0.975], axis=1)
        panel.fill_between(values, lower, upper, alpha=0.4, lw=0, label=source)
        panel.ecdf(observed, color="k", label="Observed")
        panel.set_ylabel("Share of patients at or below")
    panel.set_xlabel(escape_label(name))
    panel.legend(frameon=False)
    return figure
