"""Cutting strings into pieces. The result is the pieces of all strings in one vector, and a count for each string."""

from __future__ import annotations

import re
from collections.abc import Callable

from ngcore.ir.graph import Value
from ngcore.ops.text.primitives import pieces_per_string
from ngcore.ops.tuples import unpack

WHITE_SPACE = b" \t\n\v\f\r"


def _splitter(*, separator: bytes, most: int) -> Callable[[bytes], list[bytes]]:
    if separator or most < 0:
        return lambda text: text.split(separator or None, most)

    def split_at_spaces(text: bytes) -> list[bytes]:
        words = text.split(None, most)
        return [*words, b""] if len(words) == most else words

    return split_at_spaces if most else lambda text: [text]


SPLIT = pieces_per_string("split_text", _splitter)


def split(x: Value, separator: bytes = b"", most: int = -1) -> list[Value]:
    """At each `separator`, or without one at each run of white space, as `bytes.split` does.

    After `most` cuts the rest is one more piece, even if it is empty.
    """
    return unpack(SPLIT(x, separator=separator, most=most))


def _splitter_on_any(*, delimiters: bytes, keep_empty: bool) -> Callable[[bytes], list[bytes]]:
    if not delimiters:
        return re.compile(b".", re.DOTALL).findall
    if not keep_empty:
        return re.compile(b"[^%s]+" % re.escape(delimiters)).findall
    pattern = re.compile(b"[%s]" % re.escape(delimiters))
    return lambda text: pattern.split(text) if text else []


SPLIT_ON_ANY = pieces_per_string("split_on_any", _splitter_on_any)


def split_on_any(x: Value, delimiters: bytes, keep_empty: bool = False) -> list[Value]:
    """At each byte that is among the `delimiters`, or without any into single bytes. An empty string has no pieces."""
    return unpack(SPLIT_ON_ANY(x, delimiters=delimiters, keep_empty=keep_empty))
