"""Placing the kernels' results in one block of memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

CACHE_LINE_FLOATS = 16


class Lifetime(NamedTuple):
    size: int
    first: int  # the step that writes it
    last: int  # the last step that reads it


def place(lifetimes: Sequence[Lifetime]) -> tuple[list[int], int]:
    """An offset for each buffer, given in order of birth, and the size of the whole.

    Each takes the lowest gap that fits, which is also the memory most likely to be in cache.
    """
    offsets, total = [], 0
    live: list[tuple[int, int, int]] = []  # start, stop, last
    for size, first, last in lifetimes:
        size += -size % CACHE_LINE_FLOATS
        live = sorted(block for block in live if block[2] >= first)
        offset = 0
        for start, stop, _ in live:
            if offset + size <= start:
                break
            offset = stop
        live.append((offset, offset + size, last))
        offsets.append(offset)
        total = max(total, offset + size)
    return offsets, total
