"""Between numbers and text, as onnxruntime's Cast goes."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import text
from ngcore.ops.text.lenient_numbers import EIGHT_DIGITS, LEADING_NUMBER
from ngcore.support.dtypes import FLOAT64, INT64, DType, is_float

_UINT64 = np.dtype(np.uint64)


def as_text(x: Value) -> Value:
    if is_float(x.dtype):
        return EIGHT_DIGITS(ops.cast(x, FLOAT64))
    return text.format_numbers(x if x.dtype == _UINT64 else ops.cast(x, INT64))


def widest_number(x: Value, dtype: DType) -> Value:
    """Text is read as the widest type of its kind, and then cast like any number."""
    return LEADING_NUMBER(x, dtype=FLOAT64 if is_float(dtype) else _UINT64 if dtype.kind in "ub" else INT64)
