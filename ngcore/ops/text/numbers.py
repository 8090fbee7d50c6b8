"""Numbers as text, in C's notation."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.text.primitives import NO_DERIVATIVE, per_string, quoted, require_room
from ngcore.support.dtypes import FLOAT32, FLOAT64, STRING, Array, DType, is_float, is_integer, limits
from ngcore.support.errors import Error, ShapeError
from ngcore.support.strings import mapped

_INTEGER = re.compile(rb"\s*([-+]?)0*(\d{1,20})\s*")
_DECIMAL = re.compile(rb"\s*[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan(\(\w*\))?)\s*", re.IGNORECASE)
_HEXADECIMAL = re.compile(rb"\s*[-+]?0x([\da-f]+(\.[\da-f]*)?|\.[\da-f]+)(p[-+]?\d{1,3})?\s*", re.IGNORECASE)
_CONVERSION = re.compile(r"%([-+ #0]?)(\d{0,10})(?:\.(\d{1,10}))?[defgs]")


def _parse_float(text: bytes) -> float:
    if _DECIMAL.fullmatch(text):
        return float(text.partition(b"(")[0])
    if _HEXADECIMAL.fullmatch(text):
        return float.fromhex(text.decode())
    raise Error(f"{quoted(text)} is not a number")


def _parse_float32(text: bytes) -> float:
    """A float64 that rounds to the nearest float32. Only one that is halfway between two could round wrongly."""
    number = _parse_float(text)
    fraction, exponent = math.frexp(number)
    if math.ldexp(fraction, min(24, exponent + 149)) % 1 != 0.5 or not _DECIMAL.fullmatch(text):
        return number
    exact, rounded = Decimal(text.decode()), Decimal.from_float(number)
    return number if exact == rounded else math.nextafter(number, math.inf if exact > rounded else -math.inf)


def number_parser(*, dtype: DType) -> Callable[[bytes], float]:
    if not is_integer(dtype):
        return _parse_float32 if dtype == FLOAT32 else _parse_float
    lowest, highest = limits(dtype).min, limits(dtype).max

    def parse(text: bytes) -> int:
        if not (match := _INTEGER.fullmatch(text)) or not lowest <= (number := int(match[1] + match[2])) <= highest:
            raise Error(f"{quoted(text)} is not a number of type {dtype}")
        return number

    return parse


PARSE_NUMBERS = per_string("parse_numbers", number_parser)


def parse_numbers(x: Value, dtype: DType) -> Value:
    """White space may surround a number. Anything else, or an integer out of range, is an error."""
    if not (is_integer(dtype) or is_float(dtype)):
        raise ShapeError(f"text cannot be read as {dtype}")
    return ops.cast(PARSE_NUMBERS(x, dtype=dtype if is_integer(dtype) or dtype == FLOAT64 else FLOAT32), dtype)


def _format_type(x: Value, *, conversion: str) -> TensorType:
    letters = "s" if x.dtype == STRING else "d" if is_integer(x.dtype) else "efg" * is_float(x.dtype)
    if not _CONVERSION.fullmatch(conversion) or conversion[-1] not in letters:
        raise ShapeError(f"{x.dtype} cannot be written as {conversion!r:.40}")
    return TensorType(STRING, x.axes)


def _format(x: Array, *, conversion: str) -> Array:
    flag, width, precision = _CONVERSION.findall(conversion)[0]
    require_room(x.size * (int(width or 0) + int(precision or 0)))
    plain, as_word = conversion.encode(), f"%{'-' * (flag == '-')}{width}s".encode()

    def spell(number: Any) -> bytes:
        if isinstance(number, bytes) or math.isfinite(number):
            return bytes(plain % number)
        # C shows the sign of NaN, and never pads these with zeros.
        sign = "-" if math.copysign(1, number) < 0 else flag if flag in ("+", " ") else ""
        return as_word % f"{sign}{abs(number)}".encode()

    return mapped(spell, x.astype(np.float64) if is_float(x.dtype) else x)


FORMAT_NUMBERS = Primitive("format_numbers", _format_type, _format, derivative=NO_DERIVATIVE, elementwise=True)


def format_numbers(x: Value, conversion: str = "%d") -> Value:
    """By one of printf's conversions d, e, f, g and s, with at most one flag, as in "%08.3f"."""
    return FORMAT_NUMBERS(x, conversion=conversion)
