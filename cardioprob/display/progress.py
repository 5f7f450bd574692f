"""A progress bar that appears only after a delay, so that short runs print nothing."""

__lazy_modules__ = ["tqdm"]

import os
import sys

from tqdm import tqdm

_NOTEBOOK_PACKAGES = ("ipykernel", "marimo")
_DELAY_SECONDS = 2


def create_progress_bar(total: int, description: str) -> tqdm:
    """A tqdm bar on standard error if that is a terminal or a notebook, cleared at the end."""
    is_notebook = type(sys.stderr).__module__.partition(".")[0] in _NOTEBOOK_PACKAGES
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return tqdm(
        total=total,
        desc=description,
        # tqdm reads TQDM_DISABLE only if this argument is absent.
        disable=not (is_terminal or is_notebook) or bool(os.environ.get("TQDM_DISABLE")),
        delay=_DELAY_SECONDS,
        mininterval=2.0 if is_notebook else 0.1,  # a notebook's file keeps every refresh
        leave=False,
    )
