"""Changing and measuring one string at a time."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable

from ngcore.ir.graph import Value
from ngcore.ops.text.primitives import per_string, quoted
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error

# A character of UTF-8 is a byte and all the continuation bytes after it, be they valid or not.
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)
_BASE64 = re.compile(rb"(?:[\w-]{4})*+(?:[\w-]{2}(?:==)?|[\w-]{3}=?)?")


def _case_changer(*, upper: bool, unicode: bool) -> Callable[[bytes], bytes]:
    if not unicode:
        return bytes.upper if upper else bytes.lower
    change = str.upper if upper else str.lower
    return lambda text: change(text.decode(errors="replace")).encode()


CHANGE_CASE = per_string("change_case", _case_changer)


def change_case(x: Value, upper: bool = False, unicode: bool = False) -> Value:
    """Of ASCII's letters, or by Unicode's full mappings, where what is not UTF-8 becomes U+FFFD."""
    return CHANGE_CASE(x, upper=upper, unicode=unicode)


STRIP = per_string("strip", lambda: bytes.strip)


def strip(x: Value) -> Value:
    """Without ASCII's white space at either end."""
    return STRIP(x)


def _measure(*, in_characters: bool) -> Callable[[bytes], int]:
    return (lambda text: len(text.translate(None, _CONTINUATIONS))) if in_characters else len


STRING_LENGTH = per_string("string_length", _measure, INT64)


def string_length(x: Value, in_characters: bool = False) -> Value:
    return STRING_LENGTH(x, in_characters=in_characters)


def _cutter(*, in_characters: bool) -> Callable[[bytes, int, int], bytes]:
    def cut(text: bytes, start: int, count: int) -> bytes:
        units = _CHARACTER.findall(text) if in_characters else text
        if abs(start) > len(units):
            raise Error(f"position {start} is outside the string {quoted(text)}")
        start += len(units) * (start < 0)
        kept = units[start : None if count < 0 else start + count]
        return kept if isinstance(kept, bytes) else b"".join(kept)

    return cut


SUBSTRING = per_string("substring", _cutter)


def substring(x: Value, start: Value, count: Value, in_characters: bool = False) -> Value:
    """A negative `start` counts from the end, and a negative `count` takes all the rest."""
    return SUBSTRING(x, start, count, in_characters=in_characters)


def _base64_encoder(*, padded: bool) -> Callable[[bytes], bytes]:
    return lambda data: base64.urlsafe_b64encode(data).rstrip(b"" if padded else b"=")


def _from_base64(text: bytes) -> bytes:
    if not _BASE64.fullmatch(text):
        raise Error(f"{quoted(text)} is not URL-safe base64, which has - and _ in place of + and /")
    return base64.urlsafe_b64decode(text + b"==")


ENCODE_BASE64 = per_string("encode_base64", _base64_encoder)
DECODE_BASE64 = per_string("decode_base64", lambda: _from_base64)


def encode_base64(x: Value, padded: bool) -> Value:
    """In the URL-safe alphabet."""
    return ENCODE_BASE64(x, padded=padded)


def decode_base64(x: Value) -> Value:
    """From the URL-safe alphabet, with or without padding."""
    return DECODE_BASE64(x)
