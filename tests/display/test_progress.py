import io
import sys

import pytest

from cardioprob.display import progress


@pytest.mark.parametrize(
    ("attributes", "is_shown"),
    [
        ({"isatty": lambda _: True}, True),
        ({"__module__": "ipykernel.iostream"}, True),
        ({}, False),
    ],
)
def test_progress_is_shown_only_on_a_terminal_or_in_a_notebook(attributes, is_shown, monkeypatch):
    stream = type("Stream", (io.StringIO,), attributes)()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    with progress.create_progress_bar(2, "Sampling") as bar:
        bar.update(2)
    assert bool(stream.getvalue()) == is_shown
