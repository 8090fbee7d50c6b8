"""Strings as rows of tokens, padded to one length, and changes of case that keep a text's letters one for one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.containers import Several, TupleType, box
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.text.patterns import compiled
from ngcore.ops.text.primitives import NO_DERIVATIVE, per_string, quoted, require_text
from ngcore.support.dtypes import INT64, STRING, Array
from ngcore.support.errors import Error
from ngcore.support.limits import require_tensor

_START_OF_TEXT, _END_OF_TEXT = b"\x02", b"\x03"
_SPACES = re.compile(b" +")
_ASCII_LOCALES = ("C", "POSIX")


def _characters(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        raise Error(f"{quoted(text)} is not UTF-8") from None


@cache
def _other_case(letter: str, upper: bool) -> str:
    """Unicode's simple mapping. Where the full one is longer, it is the title case, or the letter without its dot."""
    options = (letter.upper(), letter.title(), letter) if upper else (letter.lower()[0],)
    return next(each for each in options if len(each) == 1)


def _letter_changer(*, upper: bool, locale: str) -> Callable[[bytes], bytes]:
    def change(text: bytes) -> bytes:
        if text.isascii() or (_characters(text) and locale in _ASCII_LOCALES):
            return text.upper() if upper else text.lower()
        return "".join([_other_case(letter, upper) for letter in text.decode()]).encode()

    return change


# As C's towupper and towlower do in a locale that is not Turkic. The empty name is the machine's English one.
CHANGE_LETTERS = per_string("change_letters", _letter_changer)


def _table(rows: Sequence[Sequence[bytes]], shape: Sequence[int], fill: bytes) -> Array:
    width = max(map(len, rows), default=0)
    require_tensor([len(rows), width], STRING.itemsize, "a table of tokens")
    table = np.full((len(rows), width), np.array(fill, STRING))
    for cells, row in zip(table, rows, strict=True):
        cells[: len(row)] = row
    return table.reshape(*shape, width)


def _table_type(x: Value, **attributes: Any) -> TensorType:
    return TensorType(STRING, (*require_text(x).axes, Axis()))


def _split(x: Array, *, delimiter: bytes, most: int) -> Array:
    def words(text: bytes) -> list[bytes]:
        text = text.strip(b" ")
        return _SPACES.split(text, max(most, 0)) if text and most else [text] * bool(text)

    rows = [text.split(delimiter, most) if delimiter and text else words(text) for text in x.flat]
    return box(Several((_table(rows, x.shape, b""), np.array(list(map(len, rows)), INT64).reshape(x.shape))))


# A table of pieces, and each string's count. Without a delimiter it cuts at runs of spaces. "" has no pieces.
SPLIT_INTO_ROWS = Primitive(
    "split_into_rows",
    lambda x, **_: TupleType((_table_type(x), TensorType(INT64, x.axes))),
    _split,
    derivative=NO_DERIVATIVE,
)


@lru_cache(256)
def longest_matching(pattern: bytes) -> Any:
    """Of the matches that start first it takes the longest, as POSIX does."""
    import re2

    options = re2.Options()
    options.longest_match = True
    return re2.compile(compiled(pattern).pattern, options)


def _after_character(text: bytes, place: int) -> int:
    first = text[place] if place < len(text) else 0
    return place + 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)


def _matches(pattern: Any, text: bytes, shortest: int) -> Iterator[bytes]:
    place = 0
    while place < len(text) and (match := pattern.search(text, place)):
        start, place = match.span()
        if len(_characters(token := text[start:place])) >= shortest:
            yield token
        else:
            place = _after_character(text, start)


def _between(pattern: Any, text: bytes) -> Iterator[bytes]:
    place = 0
    while place <= len(text) and (match := pattern.search(text, place)):
        start, end = match.span()
        yield text[place:start]
        place = end if end > start else _after_character(text, start)
    yield text[place:]


def _tokenize(
    x: Array, *, token: bytes, separators: tuple[bytes, ...], shortest: int, marks: bool, fill: bytes
) -> Array:
    def tokens(text: bytes) -> list[bytes]:
        characters, pieces = _characters(text), [text]
        if token:
            return list(_matches(longest_matching(token), text, shortest))
        for pattern in map(longest_matching, separators):
            pieces = [
                each for piece in pieces for each in _between(pattern, piece) if len(_characters(each)) >= shortest
            ]
        return pieces if separators else list(map(str.encode, characters))

    rows = list(map(tokens, x.flat))
    return _table(
        [[_START_OF_TEXT, *row, _END_OF_TEXT] for row in rows] if marks and any(rows) else rows, x.shape, fill
    )


# The matches of a `token`, or what lies between those of each of the `separators` in turn, or else the characters.
TOKENIZE = Primitive("tokenize", _table_type, _tokenize, derivative=NO_DERIVATIVE)
