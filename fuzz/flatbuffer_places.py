"""Where a TensorFlow Lite file holds the numbers that steer its reader. Few changes at random would hit one."""

from functools import cache

import numpy as np

from frontends.tflite.flatbuffer import FlatBuffer
from frontends.tflite.model_file import ModelFile
from frontends.tflite.schema import ENUMS, TABLES

_CODES = {
    "float32": "f",
    "int64": "Q",
    "uint64": "Q",
    "bool": "B",
    "int8": "B",
    "uint8": "B",
    **dict.fromkeys(ENUMS, "B"),
}
_FIRST_ELEMENTS = 6


class _Noting(FlatBuffer):
    def __init__(self, data):
        super().__init__(data, TABLES, ENUMS)
        self.places = []

    def _field(self, table, offset, field):
        if offset:
            # An offset that is changed seldom leads anywhere, so those are noted once, and numbers several times.
            is_number = field.type in (*_CODES, "int32", "uint32")
            self.places += [(table.Pos + offset, _CODES.get(field.type, "I"))] * (4 if is_number else 1)
        return super()._field(table, offset, field)

    def _numbers(self, table, offset, type):
        if offset:
            # Bytes may be the integers of a shape or of a custom operator's options.
            start, size = table.Vector(offset), np.dtype(type).itemsize
            code = "I" if type == "uint8" else _CODES.get(type, "I")
            count = min(table.VectorLen(offset) * size // max(size, 4), _FIRST_ELEMENTS)
            self.places += [(start - 4, "I"), *((start + i * max(size, 4), code) for i in range(count))]
        return super()._numbers(table, offset, type)


@cache
def places(data: bytes) -> list[tuple[int, str]]:
    """Each with its format, as `struct` spells it."""
    file = _Noting(memoryview(data))
    ModelFile(file)
    return file.places
