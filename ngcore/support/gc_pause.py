"""Keeping Python's collector of cycles out of graph building."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Fewer new objects than the first are left to the collector. It sees the others by the time they pass the second.
_FEWEST_PUT_OFF, _MOST_PUT_OFF = 20_000, 1_000_000

# An entry for each thread that has turned the collector off, and is to turn it on again.
_pauses: list[None] = []
# The objects that have become old without being examined, and so do not count towards the next full collection.
_put_off = 0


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
        _age_new_objects()
    finally:
        gc.enable()
        del _pauses[-1:]


def _age_new_objects() -> None:
    """Most live as long as their model. Examining them on their way through the generations would add a fifth."""
    global _put_off
    # Thawing would also thaw what the program has frozen.
    if (count := gc.get_count()[0]) >= _FEWEST_PUT_OFF and not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
        _put_off += count
        if _put_off > _MOST_PUT_OFF:
            collect_put_off()


def collect_put_off() -> None:
    """Before a model is opened, since an earlier one that is no longer used may still hold its weights."""
    global _put_off
    if _put_off:
        _put_off = 0
        gc.collect()


def _end_pauses() -> None:
    """The threads that would have ended them do not exist in a forked child."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_end_pauses)
