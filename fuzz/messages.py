"""Protobuf bytes as a tree, without a schema, so that a mutant still parses and gets as far as the translators."""

from collections.abc import Iterator
from dataclasses import dataclass

from frontends.common.wire import varint
from ngimport import Error
from tests.frontends.caffe2.builders import varint as encoded

VARINT, BYTES = 0, 2
_WIDTHS = {1: 8, 5: 4}
# A longer list of numbers is a weight, whose elements are not worth a field each.
_MOST_FIELDS = 400


@dataclass
class Field:
    number: int
    kind: int
    value: "int | bytes | list[Field]"


def parse(data: bytes) -> list[Field] | None:
    """None unless the bytes are a whole message. Text that happens to be one stays text."""
    fields, at = [], 0
    try:
        while at < len(data):
            tag, at = varint(data, at)
            number, kind = divmod(tag, 8)
            if not 0 < number < 1000 or kind not in (VARINT, BYTES, *_WIDTHS):
                return None
            value, at = (_WIDTHS[kind], at) if kind in _WIDTHS else varint(data, at)
            if kind != VARINT:
                value, at = data[at : at + value], at + value
            if at > len(data) or (kind in _WIDTHS and len(fields) > _MOST_FIELDS):
                return None
            fields.append(Field(number, kind, (kind == BYTES and not is_text(value) and parse(value)) or value))
    except Error:
        return None
    return fields


def is_text(data: bytes) -> bool:
    return data.isascii() and data.decode().isprintable()


def serialize(fields: list[Field]) -> bytes:
    parts = []
    for field in fields:
        value = serialize(field.value) if isinstance(field.value, list) else field.value
        body = encoded(value) if field.kind == VARINT else encoded(len(value)) * (field.kind == BYTES) + value
        parts.append(encoded(field.number * 8 + field.kind) + body)
    return b"".join(parts)


def places(fields: list[Field], path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], list[Field], Field]]:
    """Every field, with the numbers that lead to it and the list that holds it."""
    for field in fields:
        yield (*path, field.number), fields, field
        if isinstance(field.value, list):
            yield from places(field.value, (*path, field.number))
