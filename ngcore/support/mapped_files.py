"""Arrays that are mapped from a file, and reading them without holding the file's pages beside what is made of them.

A map shows whatever is written to its file later, and reading past a new end kills the process. So what must last is
mapped from a `snapshot`, and whatever is too large for one is checked before it is read.
"""

from __future__ import annotations

import mmap
import os
import shutil
import sys
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.files import Stamp, scratch_file

# The most of a file that is resident while it is read through.
PIECE_BYTES = 32 * 2**20
# The most of one model that is copied. No protobuf file is larger.
SNAPSHOT_BYTES = 2**31
# Each map holds a file open, and a model may have a file for each of a thousand tensors.
_SMALLEST_MAPPED = 2**20
_COPIED_AT_ONCE = 2**18
# The coarsest clock of a file system. Within it, a file can change and keep its times.
_TICK_SECONDS = 2

_snapshots: WeakValueDictionary[Hashable, mmap.mmap] = WeakValueDictionary()


class MappedFile(mmap.mmap):
    path: Path
    stamp: Stamp

    def require_unchanged(self) -> None:
        is_changed = self.size() != len(self)
        # A file that was deleted, or that another was renamed over, is still whole.
        with suppress(OSError):
            now = Stamp.of(self.path.stat())
            is_changed |= now.inode == self.stamp.inode and now != self.stamp
        if is_changed:
            raise self.changed()

    def changed(self) -> Error:
        return Error(
            f"the file {str(self.path)!r} has changed since it was opened",
            "Load the model again. To replace a file that is in use, write the new one beside it and rename that.",
        )


def mapped(path: Path) -> memoryview:
    """A file's bytes. Those of a large one are read only as they are touched."""
    try:
        with path.open("rb") as file:
            stamp = Stamp.of(os.fstat(file.fileno()))
            if stamp.size < _SMALLEST_MAPPED:
                return memoryview(file.read(stamp.size))
            data = MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise Error(f"cannot read {str(path)!r}: {error.strerror}") from None
    data.path, data.stamp = path.absolute(), stamp
    return memoryview(data)


def snapshot(data: memoryview, earlier_bytes: int = 0) -> memoryview:
    """A whole `mapped` file in a form that no one can change, unless the model is then past `SNAPSHOT_BYTES`."""
    file = data.obj
    if not isinstance(file, MappedFile) or earlier_bytes + len(data) > SNAPSHOT_BYTES:
        return data
    with file.path.open("rb") as original:
        status = os.fstat(original.fileno())
        key = (status.st_dev, status.st_ctime_ns, file.stamp)
        is_settled = time.time() - max(status.st_ctime, status.st_mtime) > _TICK_SECONDS
        copy: mmap.mmap | bytes | None = _snapshots.get(key)
        if copy is None:
            try:
                # A file and not memory, so that its pages can be let go once the weights are packed.
                with scratch_file() as private:
                    if sys.platform == "linux":
                        # The system copies faster, and some file systems only share the blocks.
                        with suppress(AttributeError, OSError):
                            os.copy_file_range(original.fileno(), private.fileno(), len(data))
                    shutil.copyfileobj(original, private, _COPIED_AT_ONCE)  # whatever is left
                    private.flush()
                    copy = mmap.mmap(private.fileno(), len(data), access=mmap.ACCESS_READ)
            except (OSError, ValueError):  # no room, or nowhere to write
                original.seek(0)
                copy = original.read()
        if Stamp.of(os.fstat(original.fileno())) != file.stamp:
            raise file.changed()
    if is_settled and isinstance(copy, mmap.mmap):
        _snapshots[key] = copy
    return memoryview(copy)


def _owner(data: Array | memoryview) -> object:
    owner: object = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return owner


def files_behind(arrays: Iterable[Array | memoryview]) -> set[MappedFile]:
    """The files whose change would change these arrays."""
    return {owner for owner in map(_owner, arrays) if isinstance(owner, MappedFile)}


def require_unchanged(*arrays: Array | memoryview) -> None:
    for file in files_behind(arrays):
        file.require_unchanged()


def lasting(array: Array) -> Array:
    """For whoever may read it at any time, without a check."""
    return copied(array) if files_behind([array]) else array


def release(array: Array) -> None:
    """Let go of the pages behind an array, if they are a file's. They come back if it is read again."""
    if sys.platform == "win32":  # which has no `madvise`
        return
    owner = _owner(array)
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
