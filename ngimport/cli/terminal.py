"""Writing to the terminal."""

from __future__ import annotations

import errno
import io
import os
import sys

# Windows reports a pipe that its reader has closed as an invalid argument.
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)


def show(*lines: object) -> None:
    try:
        print(*map(_harmless, lines), sep="\n", flush=True)
    except OSError as error:
        if error.errno not in _CLOSED_PIPE:
            raise
        # The reader has seen enough. Left to typer, this would exit with 1, which means a mismatch.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(message: str) -> None:
    """Say something apart from the results, which a script may read."""
    print(_harmless(message), file=sys.stderr)


def _harmless(text: object) -> str:
    """Whatever path a model's text took to get here, it controls no terminal."""
    from ngcore.support.errors import printable  # which brings NumPy, and `--help` has no use for

    return "\n".join(map(printable, str(text).split("\n")))


def escape_unencodable() -> None:
    """Output that is redirected on Windows is in a code page, which lacks most letters and some of our signs."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
