"""Numbers from the start of a text, as C's strtod and strtoll read them, and floats to eight digits."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive
from ngcore.ops.text.primitives import NO_DERIVATIVE, per_string, quoted
from ngcore.support.dtypes import FLOAT64, INT64, STRING, DType
from ngcore.support.errors import Error
from ngcore.support.strings import mapped

_INTEGER = re.compile(rb"\s*([-+]?)0*(\d{1,21})")
_HEXADECIMAL = re.compile(rb"\s*[-+]?0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d{1,9})?", re.IGNORECASE)
_DECIMAL = re.compile(rb"\s*[-+]?(?:(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)", re.IGNORECASE)


def _leading_float(text: bytes) -> float:
    if not (match := (hexadecimal := _HEXADECIMAL.match(text)) or _DECIMAL.match(text)):
        raise Error(f"{quoted(text)} does not start with a number")
    number = float.fromhex(match[0].decode()) if hexadecimal else float(match[0])
    if (match[1] or b"").strip(b"0.") and not np.finfo(FLOAT64).tiny <= abs(number) < math.inf:
        raise Error(f"{quoted(text)} is beyond the range of float64")
    return number


def _reader(*, dtype: DType) -> Callable[[bytes], float]:
    def leading_integer(text: bytes) -> int:
        if not (match := _INTEGER.match(text)):
            raise Error(f"{quoted(text)} does not start with an integer")
        number = int(match[1] + match[2])
        if not (-(2**63) <= number < 2**63 if dtype == INT64 else abs(number) < 2**64):
            raise Error(f"{quoted(text)} is beyond the range of {dtype}")
        return number if dtype == INT64 else number % 2**64

    return _leading_float if dtype == FLOAT64 else leading_integer


def _spelled(number: float) -> bytes:
    return b"NaN" if math.isnan(number) else (b"%.8g" % number).replace(b"inf", b"INF")


# As float64, int64 or uint64. Whatever follows the number is passed over.
LEADING_NUMBER = per_string("leading_number", _reader)
EIGHT_DIGITS = Primitive(
    "eight_digits",
    lambda x: TensorType(STRING, x.axes),
    lambda x: mapped(_spelled, x),
    derivative=NO_DERIVATIVE,
    elementwise=True,
)
