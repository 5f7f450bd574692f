"""A report as one self-contained HTML page."""

__lazy_modules__ = ["cardioprob.display.figures.style", "jinja2", "matplotlib.figure"]

import base64
import platform
from collections.abc import Mapping
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment
from matplotlib.figure import Figure

from cardioprob.display.figures.style import render_png
from cardioprob.display.tables import Printout, format_table_html
from cardioprob.version import __version__

_LIBRARIES = ("jax", "jaxopt", "numpyro", "numpy", "pandas", "scipy", "formulaic")
_CSS_PIXELS_PER_INCH, _IMAGE_DPI = 96, 160


def render_report(
    printout: Printout, figures: Mapping[str, Figure], methods: str, references: tuple[str, ...]
) -> str:
    """Render tables and figures by caption, with the methods and the software's versions."""
    path = files("cardioprob.display") / "templates" / "report.html"
    template = Environment(autoescape=True).from_string(path.read_text(encoding="utf-8"))
    tables = [
        format_table_html(table, f"Table {table_number}. {caption}")
        for table_number, (caption, table) in enumerate(printout.tables.items(), 1)
    ]
    images = [(caption, *_encode_figure(figure)) for caption, figure in figures.items()]
    versions = [f"cardioprob {__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in _LIBRARIES]
    return template.render(
        printout=printout,
        tables=tables,
        figures=images,
        methods=methods,
        references=references,
        versions=", ".join(versions),
    )


def _encode_figure(figure: Figure) -> tuple[int, str]:
    """The width in CSS pixels, and the PNG image in base64."""
    width = round(_CSS_PIXELS_PER_INCH * figure.get_figwidth())
    return width, base64.b64encode(render_png(figure, _IMAGE_DPI)).decode()
