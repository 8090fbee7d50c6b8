"""Arrays in .npy and .npz files, read some rows at a time.

They are not mapped: the pages of a map count as the process's memory, and a compressed member has none.
"""

from __future__ import annotations

import math
import struct
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ngcore.support.dtypes import Array, DType, Ints
from ngcore.support.errors import Error, located
from ngcore.support.files import reading_arrays
from ngcore.support.limits import require_within

# How much is read at once where a read costs more than its bytes.
_WINDOW = 16 << 20
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
# A member's local header, which ends with the lengths of the two fields that lie between it and the contents.
_LOCAL_HEADER = struct.Struct("<26xHH")


@dataclass(frozen=True)
class StoredArray:
    path: Path
    # Its name in an archive, and whether it must be unpacked to be read.
    member: str | None
    is_compressed: bool
    # Where its values start: in the file, or if it is compressed in the member.
    offset: int
    dtype: DType
    shape: Ints
    is_column_major: bool

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: object = None) -> Array:
        with located(self.path), reading_arrays(), self._opened() as file:
            values = self._values(file, 0, math.prod(self.shape))
        return np.asarray(values.reshape(self.shape, order="F" if self.is_column_major else "C"), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its values, since another machine may have another file at its path."""
        return np.asarray, (np.asarray(self),)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        if self.member and self.is_compressed:
            with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                yield member
        else:
            with self.path.open("rb") as file:
                yield file

    def _values(self, file: IO[bytes], first: int, count: int) -> Array:
        if self.is_compressed:
            require_within("memory", "unpacking its values needs", count * self.dtype.itemsize)
        file.seek(self.offset + first * self.dtype.itemsize)
        return np.frombuffer(file.read(count * self.dtype.itemsize), self.dtype, count)


@dataclass
class RowReader:
    """Keeps the file open, since reaching a place in a compressed member means unpacking all before it."""

    array: StoredArray
    _files: ExitStack = field(default_factory=ExitStack)
    _file: IO[bytes] | None = None
    _window: tuple[range, Array] | None = None

    def __getitem__(self, rows: slice) -> Array:
        array = self.array
        span, width = range(len(array))[rows], math.prod(array.shape[1:])
        with located(array.path), reading_arrays():
            file = self._file = self._file or self._files.enter_context(array._opened())
            if not array.is_column_major:
                return array._values(file, span.start * width, len(span) * width).reshape(len(span), *array.shape[1:])
            if not (self._window and span.start in self._window[0] and span[-1] in self._window[0]):
                wide = range(len(array))[span.start :][: max(len(span), _WINDOW // (width * array.dtype.itemsize))]
                columns = [array._values(file, column * len(array) + wide.start, len(wide)) for column in range(width)]
                self._window = wide, np.stack(columns).reshape(*array.shape[:0:-1], len(wide)).T
        held, values = self._window
        return np.ascontiguousarray(values[span.start - held.start :][: len(span)])

    def close(self) -> None:
        self._files.close()


def open_arrays(path: Path) -> StoredArray | dict[str, StoredArray]:
    """The array of an .npy file, or those of an .npz file by name."""
    path = path.absolute()
    with located(path), reading_arrays(), path.open("rb") as file:
        if file.peek().startswith(npy.MAGIC_PREFIX):
            return _described(file, path.stat().st_size, path)
        arrays = {}
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                file.seek(entry.header_offset)
                with located(f"array {entry.filename!r}"), archive.open(entry) as member:
                    start = sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))) + file.tell()
                    name = entry.filename.removesuffix(".npy")
                    arrays[name] = _described(member, entry.file_size, path, entry, start)
                    # The checksum is compared at a member's end, which would be too late for the rows before.
                    while member.read(_WINDOW):
                        pass
        return arrays


def _described(
    file: IO[bytes], size: int, path: Path, entry: zipfile.ZipInfo | None = None, start: int = 0
) -> StoredArray:
    version = npy.read_magic(file)
    if version not in _HEADER_READERS:
        raise Error(f"it is in version {version[0]}.{version[1]} of NumPy's format, which is for structured arrays")
    shape, is_column_major, dtype = _HEADER_READERS[version](file)
    if dtype.hasobject:
        raise Error("it holds pickled objects, which could run any code", "Save numbers or text.")
    needed, present = math.prod(shape) * dtype.itemsize, size - file.tell()
    if min(shape, default=0) < 0 or needed > present:
        raise Error(f"it is truncated or damaged: {dtype}{list(shape)} takes {needed} bytes, and it has {present}")
    is_compressed = entry is not None and entry.compress_type != zipfile.ZIP_STORED
    offset = file.tell() + (0 if is_compressed else start)
    member = entry.filename if entry else None
    return StoredArray(path, member, is_compressed, offset, dtype, shape, is_column_major and needed > 0)
