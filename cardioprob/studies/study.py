"""What a study returns."""

__lazy_modules__ = ["matplotlib.figure"]

import os
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from cardioprob.data.files.atomic import REPORT, open_atomically
from cardioprob.display.page import render_report
from cardioprob.display.tables import Printable, Printout


@dataclass(frozen=True, eq=False, repr=False)
class Study(Printable):
    """Tables, figures and notes, with the methods in words. `results` has the fits behind them."""

    title: str
    header_lines: list[str]
    notes: list[str]
    methods: str
    references: tuple[str, ...]
    results: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: "dict[str, Figure]" = field(default_factory=dict)
    captions: dict[tuple[str, str], str] = field(default_factory=dict)

    def add_table(self, name: str, table: pd.DataFrame, caption: str) -> None:
        """Store a table in `tables`, with its caption."""
        self.tables[name] = table
        self.captions["table", name] = caption

    def add_figure(self, name: str, figure: "Figure", caption: str) -> None:
        """Store a figure in `figures`, with its caption."""
        self.figures[name] = figure
        self.captions["figure", name] = caption

    def build_printout(self) -> Printout:
        tables = {
            self.captions.get(("table", name), name): table for name, table in self.tables.items()
        }
        return Printout(self.title, self.header_lines, tables, list(dict.fromkeys(self.notes)))

    def to_html(self, path: str | os.PathLike) -> None:
        """Write one self-contained page. It holds no patient's row."""
        figures = {
            self.captions.get(("figure", name), name): figure
            for name, figure in self.figures.items()
        }
        page = render_report(self.build_printout(), figures, self.methods, self.references)
        with open_atomically(path, REPORT) as stream:
            stream.write(page)
