"""Protobuf's binary form, read into the same dictionaries as the text form. Weights stay where they lie."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from frontends.caffe.messages import ENUMS, PARAMETERS, Field, Message, fields_of, member, parameters_of
from frontends.common.wire import varint
from ngcore.support.errors import Error
from ngcore.support.limits import require_parts

_VARINT, _DOUBLE, _SIZED, _FLOAT = 0, 1, 2, 5
_WIDTHS = {_DOUBLE: 8, _FLOAT: 4}
_TYPE = 2
# From this number on, the forks have given a layer's fields other meanings.
_FIRST_DISPUTED = 130

_NUMBERED = {number: kind for kind, (number, _, _) in PARAMETERS.items() if number}
_V1_NUMBERED = {number: kind for kind, (_, number, _) in PARAMETERS.items() if number}

# A field's number, its wire type and its bytes.
_Entry: TypeAlias = tuple[int, int, memoryview]


def parse_binary(data: memoryview, kind: str) -> Message:
    """A field that the tables lack, or have with another wire type, is kept under a name such as "field 13"."""
    entries = list(_entries(data))
    known = fields_of(kind)
    if kind in ("Layer", "V1Layer"):
        numbered = _parameter_numbers(entries) if kind == "Layer" else _V1_NUMBERED
        known = {number: Field(f"{name}_param", name) for number, name in numbered.items()} | known
    message: Message = {}
    for number, wire, contents in entries:
        name, of = known.get(number, ("", ""))
        if of == "skip":
            continue
        if not of or (values := _values(wire, contents, of)) is None:
            name, values = f"field {number}", [bytes(contents[:64])]
        message.setdefault(name, []).extend(values)
    return message


def _entries(data: memoryview) -> Iterator[_Entry]:
    end = count = 0
    while end < len(data):
        tag, start = varint(data, end)
        number, wire = divmod(tag, 8)
        if wire == _VARINT:
            _, end = varint(data, start)
        elif wire == _SIZED:
            size, start = varint(data, start)
            end = start + size
        else:
            end = start + _WIDTHS.get(wire, len(data))
        if not number or end > len(data):
            raise Error("it is truncated or damaged: a field of a message does not end")
        require_parts(count := count + 1)
        yield number, wire, data[start:end]


def _parameter_numbers(layer: list[_Entry]) -> dict[int, str]:
    """What each of a layer's fields holds. Its type settles that, since the numbers clash between forks."""
    types = [_text(contents) for number, wire, contents in layer if (number, wire) == (_TYPE, _SIZED)]
    own = parameters_of(types[-1]) if types else ()
    numbers = {number: kind for number, kind in _NUMBERED.items() if number < _FIRST_DISPUTED or kind in own}
    others = {number for number, _, _ in layer} - numbers.keys() - fields_of("Layer").keys()
    if own and PARAMETERS[own[0]][0] is None and len(others) == 1:
        numbers[others.pop()] = own[0]
    return numbers


def _values(wire: int, contents: memoryview, kind: str) -> list[Any] | None:
    if kind == "bytes":
        return None if wire == _VARINT else [contents]
    if kind == "float":
        is_floats = wire in (_FLOAT, _SIZED) and not len(contents) % 4
        require_parts(len(contents) // 4)
        return np.frombuffer(contents, "<f4").tolist() if is_floats else None
    if kind in ("int", "bool") or kind in ENUMS:
        if wire not in (_VARINT, _SIZED):
            return None
        return [n if kind == "int" else bool(n) if kind == "bool" else member(kind, n) for n in _integers(contents)]
    if wire != _SIZED:
        return None
    return [_text(contents) if kind == "text" else parse_binary(contents, kind)]


def _integers(data: memoryview) -> Iterator[int]:
    require_parts(len(data))
    at = 0
    while at < len(data):
        number, at = varint(data, at)
        yield (number + 2**63) % 2**64 - 2**63


def _text(data: memoryview) -> str:
    return bytes(data).decode(errors="surrogateescape")
