"""Writing a file so that it is whole or untouched, and replaces only a file of its own kind."""

import os
import re
import secrets
import shutil
import stat
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from cardioprob.data.files.paths import local_path
from cardioprob.errors import DataError

_INSPECTED_BYTES = 4096


class FileKind(NamedTuple):
    """A kind of output, and a test of an existing file's first and last bytes."""

    name: str
    matches: Callable[[bytes, bytes], bool]


SAVED_RESULT = FileKind(
    "a saved cardioprob result",
    lambda head, _: re.match(rb'\s*\{\s*"format": ?"cardioprob result"', head) is not None,
)
REPORT = FileKind(
    "a cardioprob report",
    lambda head, tail: head.startswith(b"<!DOCTYPE html>") and b"<footer>cardioprob " in tail,
)


def _is_csv(head: bytes, _: bytes) -> bool:
    """Whether most lines of this text have one number of separators; with none, one word."""
    if re.search(rb"[\0-\x08]|\A\s*(\{|<[!?h]|%PDF)", head):
        return False
    lines = re.sub(rb'"[^"]*"', b"", head).splitlines()
    lines = lines[:-1] if len(head) == _INSPECTED_BYTES and lines[1:] else lines
    for separator in (b",", b";", b"\t"):
        counts = [line.count(separator) for line in lines]
        if counts and (usual := statistics.mode(counts)) and 2 * counts.count(usual) > len(counts):
            return True
    return 2 * sum(b" " in line or not line for line in lines) < len(lines)


CSV = FileKind("a CSV file", _is_csv)


def check_target(path: str | os.PathLike[str], kind: FileKind) -> Path:
    """The file that `path` resolves to. It must be new, empty, or writable and of this `kind`."""
    target = local_path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: it must name a file in a folder that exists.")
    if not target.is_file():
        return target
    # The mode is tested too, since the superuser has access to every file.
    if not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
        raise DataError(f"Cannot write {path}: it is read-only. Choose another name.")
    with target.open("rb") as stream:
        head = stream.read(_INSPECTED_BYTES)
        stream.seek(max(0, target.stat().st_size - _INSPECTED_BYTES))
        tail = stream.read()
    if head and not kind.matches(head, tail):
        raise DataError(
            f"{path} is not {kind.name}, and will not be replaced in case it is a data file. "
            "Choose another name, or delete it first."
        )
    return target


@contextmanager
def open_atomically(path: str | os.PathLike[str], kind: FileKind) -> Iterator[TextIO]:
    """A UTF-8 stream to a temporary file, which replaces `path` if the block succeeds."""
    try:
        source = local_path(path)
        if source.is_char_device() or source.is_fifo():  # such as /dev/stdout
            with source.open("w", encoding="utf-8", newline="") as stream:
                yield stream
            return
        target = check_target(path, kind)
        temporary = target.parent / f".cardioprob-{secrets.token_hex(8)}"
        try:
            with temporary.open("x", encoding="utf-8", newline="") as stream:
                if target.is_file():
                    shutil.copymode(target, temporary)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()
    except (OSError, UnicodeError) as error:
        raise DataError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from error
