"""Writing to the terminal."""

from __future__ import annotations

import os
import sys


def show(*lines: object) -> None:
    try:
        print(*lines, sep="\n", flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Left to typer, this would exit with 1, which means a mismatch.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
