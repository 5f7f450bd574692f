import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import stats

from cardioprob.display.figures import counts, estimates, interactions, risk
from cardioprob.display.figures.style import create_figure, escape_label
from cardioprob.display.page import render_report
from cardioprob.display.tables import Printout
from cardioprob.metrics.roc import roc

FREQUENCIES = pd.DataFrame({"observed": [16, 4], "expected": [9.0, 1.0]}).rename_axis("vessels")


def get_points(panel, line_index):
    return panel.lines[line_index].get_xydata()


def test_figure_size_follows_panel_grid():
    figure, panels = create_figure(5, panel_size=(2, 3), max_columns=3)
    assert figure.get_size_inches().tolist() == [6, 6]
    assert figure.axes == panels
    assert len(panels) == 5


def test_labels_are_escaped():
    assert escape_label("_cost in $") == r" _cost in \$"


def test_frequency_bars_equal_table():
    (panel,) = counts.plot_frequencies(FREQUENCIES).axes
    assert [bar.get_height() for bar in panel.patches] == [16, 4, 9, 1]


def test_rootogram_bars_end_at_root_of_expected_frequency():
    (panel,) = counts.plot_rootogram(FREQUENCIES).axes
    assert [(bar.get_y(), bar.get_height()) for bar in panel.patches] == [(-1, 4), (-1, 2)]


def test_quantile_plot_pairs_sorted_residuals_with_normal_quantiles():
    panel, _ = counts.plot_residuals(np.array([3.0, -1, 0, 2]), np.arange(4.0)).axes
    expected = [stats.norm.ppf([0.125, 0.375, 0.625, 0.875]), [-1, 0, 2, 3]]
    np.testing.assert_allclose(get_points(panel, 1).T, expected)


def test_forest_plot_shows_estimate_and_interval():
    table = pd.DataFrame({"estimate": [1.0], "lower": [-0.5], "upper": [2.0]}, index=["age"])
    (panel,) = estimates.plot_forest({"MLE": table}, "Effect").axes
    assert get_points(panel, 1)[:, 0].tolist() == [-0.5, 2]
    assert get_points(panel, 2)[:, 0].tolist() == [1]


def test_predictive_check_shows_central_95_percent_of_proportions():
    # Draw d has d of 40 events, so the proportions are evenly spaced on [0, 1].
    replicated = 1 * (np.arange(40)[:, None] < np.arange(41))
    observed = np.repeat([0, 1], [30, 10])
    (panel,) = estimates.plot_predictive_check(
        observed, replicated, "y", discrete=True, prior=False
    ).axes
    bar = panel.patches[1]
    assert (bar.get_y(), bar.get_height()) == pytest.approx((0.025, 0.95))
    assert get_points(panel, 0)[:, 1].tolist() == [0.75, 0.25]


def test_prediction_grid_brackets_values_outside_observed_range():
    index = pd.MultiIndex.from_product([[0], [1, 2], [3, 4]], names=["a", "b", "c"])
    panel = interactions.plot_prediction_grid(
        pd.Series([0.5, 1, 3, 3.5], index, name="y"), (1, 3)
    ).axes[0]
    labels = {text.get_position(): text.get_text() for text in panel.texts}
    assert labels == {(0, 0): "(0.5)", (1, 0): "1", (0, 1): "3", (1, 1): "(3.5)"}


def test_roc_plot_shows_false_and_true_positive_rates():
    (panel,) = risk.plot_roc({"age": roc([0, 1, 0, 1], [1, 2, 3, 4])}).axes
    assert get_points(panel, 1).tolist() == [[1, 1], [0.5, 1], [0.5, 0.5], [0, 0.5], [0, 0]]
    assert panel.lines[1].get_label() == "age: 0.750"


def test_calibration_error_bars_span_group_intervals():
    columns = {"predicted": 0.2, "observed": 0.3, "lower": 0.1, "upper": 0.6, "events": 3, "n": 10}
    groups = pd.DataFrame([columns])
    (panel,) = risk.plot_calibration({"Logit": (groups, groups)}).axes
    np.testing.assert_allclose(panel.collections[1].get_segments(), [[[0.2, 0.1], [0.2, 0.6]]])
    assert panel.texts[0].get_text() == "3/10"


def test_report_numbers_tables_and_embeds_figures():
    printout = Printout("<b>", [], {"Ages": pd.DataFrame({"mean": [61.25]})})
    page = render_report(printout, {"Empty": create_figure(panel_size=(2, 1))[0]}, "", ())
    assert "<h1>&lt;b&gt;</h1>" in page
    assert "<caption>Table 1. Ages</caption>" in page
    assert "<td>61.25</td>" in page
    (image,) = re.findall(r'width="192" src="data:image/png;base64,([^"]+)"', page)
    assert imread(io.BytesIO(base64.b64decode(image))).shape[:2] == (160, 320)
