"""The command line. Results go to standard output; notes, progress and errors to standard error."""

import os
import sys
import warnings
from pathlib import Path

from cardioprob.cli.commands import app
from cardioprob.cli.messages import translate_options
from cardioprob.errors import CardioprobError, ExtrapolationWarning

__all__ = ["app", "main"]


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user error prints one message and exits with a non-zero status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8")
    printed_warnings: set[str] = set()

    def print_warning(message: object, *_: object, **__: object) -> None:
        if str(message) not in printed_warnings:
            printed_warnings.add(str(message))
            print(f"Note: {translate_options(str(message))}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ExtrapolationWarning)
            warnings.showwarning = print_warning
            app(arguments, result_action="return_value")
        sys.stdout.flush()
    except CardioprobError as error:
        print("Error:", translate_options(str(error)), file=sys.stderr)
        raise SystemExit(1) from None
    except BrokenPipeError:  # as under `| head`
        _discard_output()
    except OSError as error:  # as on a full disk
        if error.filename is None:
            _discard_output()
        target = error.filename or "the output"
        print(f"Error: Cannot write {target}: {error.strerror or error}.", file=sys.stderr)
        raise SystemExit(1) from None


def _discard_output() -> None:
    """Point standard output at the null device, so that the flush at exit cannot fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run() -> None:
    """The console script: `main`, with JAX's persistent compilation cache enabled.

    JAX reads these variables when it is imported. The cache holds shapes, and no data.
    """
    cache_directory = (
        Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "cardioprob"
    )
    try:
        cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_directory))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    except OSError:
        pass  # with a read-only home directory, run without the cache
    main()
