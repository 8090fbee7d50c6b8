"""Making `fork` wait for the imports that ngimport has under way in other threads.

Much is imported only when it is first needed. A child that inherited half a module would wait for ever for the thread
that was importing it. This module imports nothing heavy, since it has to be in place before the first of those.
"""

from __future__ import annotations

import _imp
import logging  # noqa: F401 - hooks run last to first, and an import under way may need the lock that this one's takes
import os
import sys
import time
from threading import get_ident
from traceback import walk_stack
from types import FrameType

_PACKAGES = {"ngimport", "frontends", "ngcore"}
_POLL_SECONDS = 1e-3
# The import may be waiting for the very thread that forks.
_MOST_SECONDS = 30


def _is_importing_for_us(innermost: FrameType) -> bool:
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(innermost)]
    ours = [depth for depth, name in enumerate(modules) if name.partition(".")[0] in _PACKAGES]
    # One frame further out is the import of our own module, if that is how the thread got here.
    return bool(ours) and "importlib._bootstrap" in modules[: ours[-1] + 2]


def _wait_for_imports() -> None:
    """It ends holding Python's own lock on imports, so that none starts before the fork."""
    deadline = time.monotonic() + _MOST_SECONDS
    _imp.acquire_lock()
    while time.monotonic() < deadline and any(
        _is_importing_for_us(frame) for thread, frame in sys._current_frames().items() if thread != get_ident()
    ):
        _imp.release_lock()
        time.sleep(_POLL_SECONDS)
        _imp.acquire_lock()


if sys.platform != "win32":
    os.register_at_fork(before=_wait_for_imports, after_in_parent=_imp.release_lock, after_in_child=_imp.release_lock)
