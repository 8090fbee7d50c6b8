"""Arrays that are mapped from a file, and reading them without holding the file's pages beside what is made of them."""

from __future__ import annotations

import mmap
import sys
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from ngcore.dtypes import Array

# The most of a file that is resident while it is read through.
PIECE_BYTES = 32 * 2**20


def release(array: Array) -> None:
    """Let go of the pages behind an array, if they are a file's. They come back if it is read again."""
    if sys.platform == "win32":  # which has no `madvise`
        return
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    # A mapping that can be written may be private, and would then lose what was written.
    if not isinstance(owner, mmap.mmap) or not memoryview(owner).readonly:
        return
    origin = np.frombuffer(owner, np.uint8).ctypes.data
    start, stop = (address - origin for address in np.lib.array_utils.byte_bounds(array))
    if start < stop:
        start -= start % mmap.PAGESIZE
        owner.madvise(mmap.MADV_DONTNEED, start, stop - start)


def pieces(array: Array, multiple: int = 1) -> Iterator[tuple[slice, ...]]:
    """Keys that cut a large array along its slowest axis, at a `multiple`. Each piece is released after its use."""
    if array.nbytes <= PIECE_BYTES:
        yield (slice(None),) * array.ndim
        return
    axis = max(range(array.ndim), key=lambda each: abs(array.strides[each]) * (array.shape[each] > 1))
    step = max(PIECE_BYTES * array.shape[axis] // array.nbytes // multiple, 1) * multiple
    for start in range(0, array.shape[axis], step):
        key = tuple(slice(start, start + step) if each == axis else slice(None) for each in range(array.ndim))
        yield key
        release(array[key])


def copied(array: Array, dtype: DTypeLike | None = None) -> Array:
    """An aligned copy in row-major order."""
    if array.nbytes <= PIECE_BYTES:
        return np.array(array, dtype, order="C")
    copy = np.empty(array.shape, array.dtype if dtype is None else dtype)
    for key in pieces(array):
        copy[key] = array[key]
    return copy
