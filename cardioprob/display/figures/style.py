"""The colours, layout and text escaping that all figures share."""

import io
import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which remain distinct under the common kinds of colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
GREY = "#777777"


class NotebookFigure(Figure):
    """A figure that a notebook displays whether or not pyplot was imported."""

    def _repr_png_(self) -> bytes:
        return render_png(self, 100)


def render_png(figure: Figure, dpi: int) -> bytes:
    """Render a figure as a PNG image."""
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=dpi, metadata={"Software": None})
    return stream.getvalue()


def escape_label(label: object) -> str:
    """Escape user text: matplotlib parses $…$ as mathtext, and omits labels that start with _."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def create_figure(
    panel_count: int = 1,
    *,
    panel_size: tuple[float, float] = (6.0, 4.0),
    max_columns: int = 4,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Create a figure with a grid of panels. `panel_size` is in inches."""
    columns, rows = min(panel_count, max_columns), math.ceil(panel_count / max_columns)
    width, height = panel_size
    figure = NotebookFigure(figsize=(width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey).ravel())
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_prop_cycle(color=COLOURS)
    for unused_panel in axes[panel_count:]:
        unused_panel.remove()
    return figure, axes[:panel_count]
