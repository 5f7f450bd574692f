"""Paths name local files, and nothing else."""

import os
import re
from pathlib import Path

from cardioprob.errors import DataError


def local_path(path: str | os.PathLike[str]) -> Path:
    """Check that a path is no URL, and expand `~`."""
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(name, str) or "\0" in name:
        raise DataError(f"Expected the path of a file, but got this {type(path).__name__}.")
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", name):
        raise DataError(f"{name} is a URL. Give the path of a file on this computer.")
    return Path(os.path.expanduser(name))
