"""CNTK's serialised `Dictionary`, as plain Python.

Files are column-major. Shapes come out reversed, so that they and the arrays read as CNTK's Python shows them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from frontends.common.schema import Schema
from ngcore.support.dtypes import Array, DType, Ints
from ngcore.support.errors import Error, ShapeError, Unsupported
from ngcore.support.mapped_files import require_unchanged

SCHEMA = Schema(
    "cntk",
    {
        "Dictionary": "1 version uint64, 2 entries Entry*",
        "Entry": "1 key bytes, 2 value Value",
        "Value": """1 version uint64, 2 type int32, 3 flag bool in value, 4 int int32 in value, 5 size int64 in value,
            6 float float in value, 7 double double in value, 8 text bytes in value, 9 shape Shape in value,
            10 axis Axis in value, 11 vector Vector in value, 12 dictionary Dictionary in value,
            13 array Array in value""",
        "Shape": "1 lengths int64*",
        "Axis": "1 index int32, 2 name bytes, 3 ordered bool",
        "Vector": "1 items Value*",
        "Array": "1 data_type int32, 2 storage int32, 3 shape Shape, 4 floats Packed, 5 doubles Packed",
        # A packed field, declared as bytes so that NumPy can view it whole.
        "Packed": "1 values bytes",
    },
)

FLOAT, DOUBLE, HALF = 1, 2, 4
_DTYPES: dict[int, DType] = {FLOAT: np.dtype(np.float32), DOUBLE: np.dtype(np.float64), HALF: np.dtype(np.float16)}

# Lengths that are no lengths: one left for CNTK to work out, and one that the data sets.
INFERRED, FREE = -1, -3
UNKNOWN_SHAPE = (-2,)

_LARGEST = 2**31 - 1
_Kind = TypeVar("_Kind")


@dataclass(frozen=True)
class StoredAxis:
    """A static axis, counted from NumPy's last or, if negative, from its first; or one of the special ones."""

    index: int
    name: str = ""
    ordered: bool = False

    @property
    def is_batch(self) -> bool:
        return self.index == _LARGEST and not self.ordered

    @property
    def is_sequence(self) -> bool:
        return self.index == _LARGEST and self.ordered

    @property
    def is_all_static(self) -> bool:
        return self.index == _LARGEST - 1

    @property
    def is_end(self) -> bool:
        """The place after the last stored axis, which is before NumPy's first."""
        return self.index == _LARGEST - 3

    @property
    def is_all(self) -> bool:
        return self.index == _LARGEST - 4

    @property
    def is_static(self) -> bool:
        return self.index < _LARGEST - 4

    def stored_position(self, rank: int) -> int:
        """The place among `rank` static axes in the file's order. It may lie beyond them."""
        if not self.is_static and not self.is_end:
            raise Unsupported(f"it operates on {self.name!r}, which is not a static axis")
        if self.index < -rank:
            raise ShapeError(f"its axis is out of range for {rank} static axes")
        return rank if self.is_end else self.index + rank * (self.index < 0)


BATCH_AXIS = StoredAxis(_LARGEST, "defaultBatchAxis")
ALL_STATIC_AXES, ALL_AXES = StoredAxis(_LARGEST - 1, "AllStaticAxes"), StoredAxis(_LARGEST - 4, "AllAxes")


def sequence_axis(name: str) -> StoredAxis:
    return StoredAxis(_LARGEST, name, ordered=True)


@dataclass(frozen=True)
class StoredArray:
    """An array that is decoded when it is needed."""

    shape: Ints
    data_type: int
    values: Callable[[], bytes | memoryview]
    sparse: bool = False

    @property
    def item_size(self) -> int:
        # Half-precision values are stored as floats.
        return 8 if self.data_type == DOUBLE else 4

    def load(self) -> Array:
        dtype, packed = dtype_of(self.data_type), self.values()
        require_unchanged(memoryview(packed))
        if self.sparse:
            raise Unsupported("its values are stored as a sparse matrix")
        if min(self.shape, default=0) < 0 or len(packed) != math.prod(self.shape) * self.item_size:
            raise Error(f"its {len(packed)} bytes of values do not fill its shape {list(self.shape)}")
        return np.frombuffer(packed, f"<f{self.item_size}").reshape(self.shape).astype(dtype, copy=False)


def dtype_of(data_type: int) -> DType:
    if data_type not in _DTYPES:
        raise Unsupported(f"its data type {data_type} is none of float16, float32 and float64")
    return _DTYPES[data_type]


def entry(dictionary: Any, key: str, kind: type[_Kind], default: _Kind | None = None) -> _Kind:
    found = dictionary.get(key, default) if isinstance(dictionary, dict) else None
    if not isinstance(found, kind):
        raise Error(f"it is truncated or damaged: the entry {key!r} is missing or of the wrong type")
    return found


def list_entry(dictionary: Any, key: str, kind: type[_Kind]) -> list[_Kind]:
    return [entry({key: item}, key, kind) for item in entry(dictionary, key, list)]


def parse(data: memoryview) -> dict[str, Any]:
    """Shapes become tuples and vectors lists, which keep the file's order."""
    return _dictionary(SCHEMA.parse("Dictionary", data))


def parse_large(data: memoryview) -> dict[str, Any]:
    """The layout for files over 2 GB: a marker, a dictionary's size, the dictionary, and then its arrays' values."""
    start = 8 + int.from_bytes(data[4:8], "little")
    model = parse(data[8:start])
    for variable in list_entry(model, "inputs", dict):
        if isinstance(array := variable.get("value"), StoredArray):
            stop = start + math.prod(array.shape) * array.item_size
            variable["value"] = replace(array, values=data[start:stop].toreadonly)
            start = stop
    if start != len(data):
        raise Error(f"it is truncated or damaged: it has {len(data):,} bytes, and its arrays end after {start:,}")
    return model


def _array(message: Any) -> StoredArray:
    holder = message.doubles if message.data_type == DOUBLE else message.floats
    return StoredArray(_shape(message.shape), message.data_type, lambda: holder.values, bool(message.storage))


def _dictionary(message: Any) -> dict[str, Any]:
    return {each.key.decode(errors="replace"): _value(each.value) for each in message.entries}


def _shape(message: Any) -> Ints:
    return tuple(reversed(message.lengths))


def _value(message: Any) -> Any:
    # Protobuf's parser bounds the depth of nesting, and so that of this recursion.
    match message.WhichOneof("value"):
        case None:
            return None
        case "text":
            return message.text.decode(errors="replace")
        case "shape":
            return _shape(message.shape)
        case "axis":
            return StoredAxis(message.axis.index, message.axis.name.decode(errors="replace"), message.axis.ordered)
        case "vector":
            return [_value(item) for item in message.vector.items]
        case "dictionary":
            return _dictionary(message.dictionary)
        case "array":
            return _array(message.array)
        case scalar:
            return getattr(message, scalar)
