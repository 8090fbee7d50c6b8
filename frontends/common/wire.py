"""A look at protobuf bytes without a schema. The formats have no magic numbers, so this tells them apart."""

from __future__ import annotations

from collections.abc import Iterator

from ngcore.support.errors import Error

_FIXED_WIDTHS = {1: 8, 5: 4}


def varint(data: memoryview | bytes, at: int) -> tuple[int, int]:
    """The unsigned number that starts at `at`, and the position after it."""
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise Error("it is truncated or damaged: a number does not end")


def fields(data: memoryview, limit: int = 16) -> Iterator[tuple[int, int | memoryview]]:
    """A message's first fields: the number, and a varint's value or any other field's bytes.

    It stops quietly at bytes that are not protobuf, and gives what there is of a truncated field.
    """
    at = 0
    for _ in range(limit):
        try:
            tag, at = varint(data, at)
            number, kind = divmod(tag, 8)
            if not number or kind not in (0, 2, *_FIXED_WIDTHS):
                return
            value, at = (_FIXED_WIDTHS[kind], at) if kind in _FIXED_WIDTHS else varint(data, at)
        except Error:
            return
        yield number, data[at : at + value] if kind else value
        at += value if kind else 0
