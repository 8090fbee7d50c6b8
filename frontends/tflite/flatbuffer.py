"""FlatBuffers tables from a short schema, read with every offset and length checked."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import flexbuffers, number_types
from flatbuffers.table import Table

from ngcore.support.errors import Error

_SCALARS = {
    "bool": number_types.BoolFlags,
    "int8": number_types.Int8Flags,
    "uint8": number_types.Uint8Flags,
    "uint16": number_types.Uint16Flags,
    "int32": number_types.Int32Flags,
    "uint32": number_types.Uint32Flags,
    "int64": number_types.Int64Flags,
    "uint64": number_types.Uint64Flags,
    "float32": number_types.Float32Flags,
}
# A table's directory starts with two sizes, and then has two bytes for each field.
_FIRST_SLOT, _OFFSET_BYTES = 4, 4
# Writers may share a string or a table, but no real file is read this many times over.
_MOST_READINGS = 16


class _Field(NamedTuple):
    name: str
    type: str
    default: int


@cache
def _fields(description: str) -> list[_Field]:
    parts = (each.replace("=", " ").split() for each in description.split(",") if each.strip())
    return [_Field(name, type, int(default[0]) if default else 0) for name, type, *default in parts]


def damaged(what: str) -> Error:
    return Error(f"it is truncated or damaged: {what}")


@contextmanager
def _bounded() -> Iterator[None]:
    try:
        yield
    except (struct.error, TypeError, ValueError, IndexError, KeyError, OverflowError):
        raise damaged("an offset in it leads outside the file") from None


class FlatBuffer:
    """`tables` gives each table's fields in order, apart by commas:

        "name string, shape int32*, version int32=1, parts Part*, options table, old skip"

    `*` is a vector, and a vector of numbers is a view of the file. A `table` is a union's member, which stays a
    position until `table` is told its type. An enum is a byte, and reads as its member's name, or else as its number.
    """

    def __init__(self, data: memoryview, tables: Mapping[str, str], enums: Mapping[str, Mapping[int, Any]]) -> None:
        self.data, self._tables, self._enums = data, tables, enums
        self._allowance = _MOST_READINGS * len(data)

    def root(self, name: str) -> Any:
        with _bounded():
            return SimpleNamespace(**self._read(Table(self.data, 0).Indirect(0), self._tables[name]))

    def table(self, position: int, description: str) -> dict[str, Any]:
        """It also holds, as `field_N`, any field beyond those described."""
        with _bounded():
            table, known = Table(self.data, position), len(_fields(description))
            directory = position - table.Get(number_types.SOffsetTFlags, position)
            self.spend(size := table.Get(number_types.VOffsetTFlags, directory))
            slots = range(known, (size - _FIRST_SLOT) // 2)
            others = {f"field_{slot}": True for slot in slots if table.Offset(_FIRST_SLOT + 2 * slot)}
            return self._read(position, description) | others

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise damaged("its tables hold more than the file has room for")

    def _read(self, position: int, description: str) -> dict[str, Any]:
        table, fields = Table(self.data, position), _fields(description)
        self.spend(4 * len(fields))
        return {
            field.name: self._field(table, table.Offset(_FIRST_SLOT + 2 * slot), field)
            for slot, field in enumerate(fields)
            if field.type != "skip"
        }

    def _field(self, table: Table, offset: int, field: _Field) -> Any:
        type, position = field.type, table.Pos + offset
        if type in _SCALARS:
            return table.Get(_SCALARS[type], position) if offset else _SCALARS[type].py_type(field.default)
        if type in self._enums:
            number = table.Get(number_types.Uint8Flags, position) if offset else field.default
            return self._enums[type].get(number, number)
        if type == "string":
            text = self._numbers(table, offset, "uint8")
            self.spend(len(text))
            return text.tobytes().decode(errors="replace")
        if type.endswith("*"):
            return self._vector(table, offset, type[:-1])
        if not offset:
            return None
        position = table.Indirect(position)
        return position if type == "table" else SimpleNamespace(**self._read(position, self._tables[type]))

    def _numbers(self, table: Table, offset: int, type: str) -> Any:
        if not offset:
            return np.empty(0, type)
        return np.frombuffer(self.data, np.dtype(type).newbyteorder("<"), table.VectorLen(offset), table.Vector(offset))

    def _vector(self, table: Table, offset: int, type: str) -> Any:
        if type in _SCALARS:
            numbers = self._numbers(table, offset, type)
            self.spend(0 if type == "uint8" else numbers.nbytes)
            return numbers
        steps, start = self._numbers(table, offset, "uint32").tolist(), table.Vector(offset) if offset else 0
        positions = (start + _OFFSET_BYTES * i + step for i, step in enumerate(steps))
        return [SimpleNamespace(**self._read(position, self._tables[type])) for position in positions]


def flexible(data: bytes) -> Any:
    """A FlexBuffer's map or vector, without whatever is nested in it deeper than one vector of numbers.

    Its vectors may hold themselves, so the library's own conversion need not end.
    """
    allowance = _MOST_READINGS * len(data)

    def spend(size: int) -> None:
        nonlocal allowance
        if (allowance := allowance - size) < 0:
            raise ValueError

    def plain(item: Any, depth: int) -> Any:
        if item.IsString:
            spend(len(text := item.AsStringBytes))
            return bytes(text)
        if item.IsNumeric or item.IsBool:
            return item.Value
        if not depth or not (item.IsVector or item.IsTypedVector):
            return None
        members = item.AsMap if item.IsMap else item.AsVector if item.IsVector else item.AsTypedVector
        spend(count := len(members))
        values = [plain(members[i], depth - 1) for i in range(count)]
        if not item.IsMap:
            return values
        keys = [members.Keys[i].AsKey for i in range(count)]
        spend(sum(map(len, keys)))
        return dict(zip(keys, values, strict=True))

    with _bounded():
        return plain(flexbuffers.GetRoot(data), 2)
