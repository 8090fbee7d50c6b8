"""Keeping Python's collector of cycles out of graph building."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Fewer new objects than this are left to the collector.
_FEWEST_PUT_OFF = 5_000
# So many of the others bring on a full collection when the next model is opened.
_MOST_PUT_OFF = 50_000
# A model is read, prepared and planned, perhaps in two stages. Later plans must not pile their garbage up.
_FIRST_BUILDS = 4

# An entry for each thread that has turned the collector off, and is to turn it on again.
_pauses: list[None] = []
# The objects that have become old without being examined, and so do not count towards the next full collection.
_put_off = 0
_builds_left = _FIRST_BUILDS


@contextmanager
def collector_paused(is_import: bool = False) -> Iterator[None]:
    """A pass makes many objects and frees few, and each full collection would walk all that were made so far."""
    # If another thread turned it off, turning it off here could come just after that thread has turned it on.
    if not gc.isenabled():
        yield
        return
    _pauses.append(None)
    try:
        gc.disable()
        yield
        _age_new_objects(is_import)
    finally:
        gc.enable()
        del _pauses[-1:]


def _age_new_objects(is_import: bool) -> None:
    """Most live as long as their model. Examining them on their way through the generations would add a fifth."""
    global _put_off, _builds_left
    count = gc.get_count()[0]
    # Thawing would also thaw what the program has frozen.
    if count >= _FEWEST_PUT_OFF and (is_import or _builds_left > 0) and not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
        if not is_import:
            _put_off, _builds_left = _put_off + count, _builds_left - 1


def before_opening() -> None:
    """An earlier model that is no longer used may still hold its weights."""
    global _put_off, _builds_left
    _builds_left = _FIRST_BUILDS
    if _put_off > _MOST_PUT_OFF:
        _put_off = 0
        gc.collect()


def _end_pauses() -> None:
    """The threads that would have ended them do not exist in a forked child."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_end_pauses)
