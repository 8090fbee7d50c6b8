"""Making `fork` wait for calls into NumPy's BLAS.

OpenBLAS ends its threads just before a fork. A product that another thread has under way then never finishes.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import RLock, get_ident
from typing import Any

from ngcore.support.dtypes import Array

_POLL_SECONDS = 1e-3

# A thread that forks holds the door, and waits for those that are inside to leave.
_door = RLock()
_inside: set[int] = set()


def call_blas(function: Callable[..., Any], *arrays: Array) -> Any:
    """Call a NumPy function that may use BLAS or LAPACK. Any number of threads can at once."""
    thread = get_ident()
    try:
        with _door:
            _inside.add(thread)
        return function(*arrays)
    finally:
        _inside.discard(thread)


def _close_door() -> None:
    _door.acquire()
    while _inside - {get_ident()}:
        time.sleep(_POLL_SECONDS)


def _open_door() -> None:
    # This module may have been imported while the fork was waiting, too late to close it.
    with suppress(RuntimeError):
        _door.release()


if sys.platform != "win32":
    os.register_at_fork(before=_close_door, after_in_parent=_open_door, after_in_child=_open_door)
