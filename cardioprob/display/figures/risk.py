"""Figures of risk scores."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cardioprob.display.figures.style import COLOURS, GREY, create_figure, escape_label
from cardioprob.metrics.roc import Roc


def plot_roc(curves: dict[str, Roc], *, faint: tuple[str, ...] = ()) -> Figure:
    """Draw results of `cp.roc`, given as a dict by name. Those in `faint` are dashed."""
    figure, (panel,) = create_figure(panel_size=(5.6, 5.4))
    panel.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    for name, roc_result in curves.items():
        panel.plot(
            1 - roc_result.curve["specificity"],
            roc_result.curve["sensitivity"],
            label=f"{escape_label(name)}: {roc_result.auc:.3f}",
            linewidth=1 if name in faint else 1.8,
            linestyle="--" if name in faint else "-",
        )
    panel.set(
        xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1.01), aspect="equal"
    )
    panel.legend(title="AUC", loc="lower right", frameon=False, fontsize=9)
    return figure


def plot_memberships(
    curves: dict[str, pd.Series], knots: pd.DataFrame, weights: pd.Series
) -> Figure:
    """One panel for each membership."""
    figure, axes = create_figure(len(curves), panel_size=(2.9, 2.7), max_columns=3, sharey=True)
    for panel, (name, curve) in zip(axes, curves.items(), strict=True):
        lower, upper = knots.loc[name, ["lower", "upper"]]
        panel.axvspan(lower, upper, color=COLOURS[0], alpha=0.08, lw=0)
        panel.plot(curve.index, curve, lw=2)
        panel.set_xlabel(escape_label(name))
        panel.set_title(
            f"knots {lower:.4g} and {upper:.4g}, weight {weights[name]:.2f}", fontsize=9
        )
    axes[0].set_ylabel("Membership")
    return figure


def plot_calibration(models: dict[str, tuple[pd.DataFrame, ...]]) -> Figure:
    """For each model, the smooth curve and the groups, which are labelled events/patients."""
    figure, axes = create_figure(len(models), panel_size=(4.4, 4.4), max_columns=2)
    for panel, (name, (curve, groups)) in zip(axes, models.items(), strict=True):
        max_risk = max(curve[["predicted", "observed"]].max(axis=None), groups["upper"].max())
        axis_limit = min(1.0, 1.08 * max_risk)
        panel.plot([0, 1], [0, 1], color=GREY, lw=0.8)
        panel.fill_between(curve["predicted"], curve["lower"], curve["upper"], alpha=0.15, lw=0)
        panel.plot(
            curve["predicted"], curve["observed"], color=COLOURS[0], label="Smooth, with 95% band"
        )
        errors = np.abs(groups[["lower", "upper"]].to_numpy().T - groups["observed"].to_numpy())
        panel.errorbar(
            groups["predicted"],
            groups["observed"],
            errors,
            fmt="o",
            ms=4,
            lw=1,
            color="k",
            label="Groups: events/patients",
        )
        for group in groups.itertuples():
            panel.annotate(
                f"{group.events}/{group.n}",
                (group.predicted, group.upper),
                xytext=(0, 3),
                textcoords="offset points",
                rotation=90,
                ha="center",
                va="bottom",
                fontsize=7,
            )
        panel.set(
            xlabel="Predicted risk",
            ylabel="Observed risk",
            xlim=(0, axis_limit),
            ylim=(0, axis_limit),
            aspect="equal",
        )
        panel.set_title(escape_label(name), fontsize=10)
        panel.legend(loc="lower right", frameon=False, fontsize=8)
    return figure


def plot_decision_curves(models: dict[str, pd.DataFrame]) -> Figure:
    """Net benefit by threshold, up to the last threshold at which a model has any."""
    figure, (panel,) = create_figure()
    for name, curve in models.items():
        panel.plot(curve["threshold"], curve["model"], label=escape_label(name))
    panel.plot(curve["threshold"], curve["treat_all"], color=GREY, ls="--", lw=1, label="Treat all")
    panel.axhline(0, color="k", lw=0.8, label="Treat none")
    max_benefit = max(
        0.01, curve["treat_all"].max(), *(table["model"].max() for table in models.values())
    )
    max_useful_threshold = max(
        table["threshold"].where(table["model"] > 0.02 * max_benefit, 0).max()
        for table in models.values()
    )
    panel.set(
        xlabel="Risk threshold",
        ylabel="Net benefit",
        xlim=(0, min(1, max_useful_threshold + 0.1)),
        ylim=(-0.15 * max_benefit, 1.08 * max_benefit),
    )
    panel.legend(frameon=False)
    return figure
