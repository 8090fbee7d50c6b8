"""The `ngimport` command. Its exit status is 0 for success or a match, 1 for a mismatch and 2 for an error."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence

from ngimport.cli.commands import application
from ngimport.cli.terminal import escape_unencodable, tell

_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> None:
    escape_unencodable()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **named: tell(f"warning: {message}")
            # Left to find them itself, typer would on Windows expand wildcards and variables, even in quoted text.
            words = sys.argv[1:] if arguments is None else arguments
            application(words)(words, prog_name="ngimport")
    except MemoryError:
        _fail("there is not enough memory for this model and these inputs")
    except Exception as error:
        # Not an `except` clause of its own, which would import the whole of ngcore at the exit of `--help`.
        from ngcore.support.errors import Error, Unforeseen

        if isinstance(error, Error):
            _fail(str(error))
        # Python's own status for this would be 1, which scripts would read as a mismatch.
        fault = f"a bug in ngimport itself: {type(error).__name__}: {error}"
        _fail(str(Unforeseen(fault, "Make the same call from Python to see the traceback.")))


def _fail(message: str) -> None:
    tell(f"error: {message}")
    sys.exit(_ERROR)
