"""The first and last steps of most kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import StaticEncoding
from ngcore.ops.quantization.fixed_point import Multiplier, narrowed, round_half_away
from ngcore.support.dtypes import INT64, DType, extremes


def centred(x: Value, encoding: StaticEncoding) -> Value:
    return ops.cast(x, INT64) - encoding.zero_point


def encoded(steps: Value, encoding: StaticEncoding) -> Value:
    return narrowed(steps + encoding.zero_point, encoding.dtype)


def scaled(x: Value, real: Any) -> Value:
    return Multiplier.of(float(real)).times(x)


def quantize(x: Value, result: StaticEncoding) -> Value:
    return narrowed(round_half_away(x / ops.constant(result.scale)) + result.zero_point, result.dtype)


def every_code(dtype: DType) -> Value:
    lowest, highest = extremes(dtype)
    return ops.constant(np.arange(lowest, highest + 1).astype(dtype))


def looked_up(table: Value, x: Value) -> Value:
    """In a table with an entry for `every_code`."""
    return ops.take(table, ops.cast(x, np.int32) - extremes(x.dtype)[0])


def tabulated(function: Callable[..., Value]) -> Callable[..., Value]:
    """The same element-wise function, worked out once for every code."""
    return lambda x, *settings: looked_up(function(every_code(x.dtype), *settings), x)


def power_of_two(scale: np.float32) -> int | None:
    """The exponent, if the scale is within rounding of such a power."""
    exponent = np.log2(scale)
    return round(float(exponent)) if abs(exponent - np.rint(exponent)) < 1e-3 else None
