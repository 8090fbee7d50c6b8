"""Keeping Python's collector of cycles out of graph building."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# An entry for each thread that has turned the collector off, and is to turn it on again.
_pauses: list[None] = []


@contextmanager
def collector_paused() -> Iterator[None]:
    """A pass makes many objects and frees few, and each full collection would walk all that were made so far."""
    # If another thread turned it off, turning it off here could come just after that thread has turned it on.
    if not gc.isenabled():
        yield
        return
    _pauses.append(None)
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        del _pauses[-1:]


def _end_pauses() -> None:
    """The threads that would have ended them do not exist in a forked child."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_end_pauses)
