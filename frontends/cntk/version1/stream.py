"""The fields of a version 1 file: little-endian, with neither padding nor tags."""

from __future__ import annotations

import re
import struct
from typing import Any

from frontends.cntk.dictionary import DOUBLE, FLOAT, StoredArray
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error, Unsupported

# UTF-16, up to a zero.
_TEXT = re.compile(rb"((?:[^\0].|\0[^\0])*+)\0\0", re.DOTALL)


class Stream:
    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self._data) - self._at:
            raise Error("it is truncated or damaged: it ends in the middle of a value")
        self._at += size
        return self._data[self._at - size : self._at]

    def numbers(self, codes: str) -> tuple[Any, ...]:
        """Values as the `struct` module's codes describe them."""
        return struct.unpack(f"<{codes}", self.take(struct.calcsize(f"<{codes}")))

    def number(self, code: str) -> Any:
        return self.numbers(code)[0]

    def counted(self, count_code: str, code: str) -> list[Any]:
        packed = self.take(self.number(count_code) * struct.calcsize(f"<{code}"))
        return [item for (item,) in struct.iter_unpack(f"<{code}", packed)]

    def text(self) -> str:
        if not (found := _TEXT.match(self._data, self._at)):
            raise Error("it is truncated or damaged: it ends in the middle of a name")
        self._at = found.end()
        return bytes(found[1]).decode("utf-16-le", errors="replace")

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.number("Q"))]

    def is_at(self, *markers: str) -> bool:
        encoded = (f"{marker}\0".encode("utf-16-le") for marker in markers)
        return any(self._data[self._at : self._at + len(each)] == each for each in encoded)

    def expect(self, marker: str) -> None:
        if not self.is_at(marker):
            raise Error(f"it is truncated or damaged: the marker {marker} is missing at byte {self._at:,}")
        self.text()

    def shape(self) -> Ints:
        """In NumPy's order."""
        return tuple(reversed(self.counted("I", "I")))

    def flags(self) -> list[bool]:
        return self.counted("Q", "?")

    def matrix(self) -> StoredArray:
        """Its values stay in the file. Its shape is (columns, rows), as they lie column by column."""
        if self.number("c") != b"d":
            raise Unsupported("its values are stored as a sparse matrix")
        self.expect("BMAT")
        item_size = self.number("Q")
        self.text()
        _, rows, columns = self.numbers("iQQ")
        values = self.take(rows * columns * item_size)
        self.expect("EMAT")
        return StoredArray((columns, rows), DOUBLE if item_size == 8 else FLOAT, values.toreadonly)
