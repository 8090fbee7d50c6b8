"""Arrays that are mapped from a file."""

from __future__ import annotations

import mmap

import numpy as np

from ngcore.dtypes import Array


def release(array: Array) -> None:
    """Let go of the pages behind an array, if they are a file's. They come back if it is read again."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    # A mapping that can be written may be private, and would then lose what was written.
    if not isinstance(owner, mmap.mmap) or not hasattr(mmap, "MADV_DONTNEED") or not memoryview(owner).readonly:
        return
    origin = np.frombuffer(owner, np.uint8).ctypes.data
    start, stop = (address - origin for address in np.lib.array_utils.byte_bounds(array))
    start -= start % mmap.PAGESIZE
    owner.madvise(mmap.MADV_DONTNEED, start, stop - start)
