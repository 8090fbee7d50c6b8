"""Rounding to a grid, and weights stored as codes. A quantised dtype is read as the integer that holds it."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import quantization
from ngcore.ops.quantization import fake_quantize, spread
from ngcore.support.dtypes import FLOAT32, FLOAT64, DType
from ngcore.support.errors import ShapeError

_Rounding: TypeAlias = Literal["HALF_TO_EVEN", "HALF_UP"]


@translator("FakeQuantWithMinMaxArgs")
def fake_quant_with_args(
    x: Value, *, min_: float = -6.0, max_: float = 6.0, num_bits: int = 8, narrow_range: bool = False
) -> Value:
    if not min_ < max_:
        raise ShapeError(f"the range from {min_} to {max_} is empty")
    return fake_quantize(x, min_, max_, num_bits, narrow_range)


@translator("FakeQuantWithMinMaxVars")
def fake_quant_with_vars(x: Value, low: Value, high: Value, *, num_bits: int = 8, narrow_range: bool = False) -> Value:
    return fake_quantize(x, ops.reshape(low, []), ops.reshape(high, []), num_bits, narrow_range, by_division=True)


@translator("FakeQuantWithMinMaxVarsPerChannel")
def fake_quant_by_channel(x: Value, low: Value, high: Value, *, num_bits: int = 8, narrow_range: bool = False) -> Value:
    return fake_quantize(x, spread(low, x, -1), spread(high, x, -1), num_bits, narrow_range)


def _per_slice(bound: Value, x: Value, axis: int) -> Value:
    """An axis of -1 is not the last: it means one range for the whole tensor."""
    return ops.reshape(bound, []) if axis == -1 else spread(bound, x, axis)


@translator("Dequantize")
def dequantize(
    codes: Value,
    low: Value,
    high: Value,
    *,
    mode: Literal["MIN_COMBINED", "MIN_FIRST", "SCALED"] = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
    dtype: DType = FLOAT32,
) -> Value:
    limits = np.iinfo(codes.dtype)
    low, high = (ops.reshape(bound, []) if axis == -1 else bound for bound in (low, high))
    if mode == "SCALED":
        step = high / float(limits.max)
        step = ops.maximum(low / float(limits.min + narrow_range), step) if limits.min else step
        return quantization.dequantize(codes, step, None, dtype, axis)
    step = (high - low) / float(limits.max - limits.min)
    if mode == "MIN_COMBINED":
        # TensorFlow rounds 32-bit codes to floats before it subtracts the lowest.
        codes = ops.cast(codes, FLOAT32) if limits.bits > 16 else codes
        above_low = quantization.dequantize(codes, step, limits.min, axis=axis)
        return ops.cast(above_low + _per_slice(low, codes, axis), dtype)
    # The range is moved so that zero is on the grid. Halves go away from zero.
    steps = ops.cast(low / step, FLOAT64)
    start = ops.where(
        high == low, low, ops.cast(ops.sign(steps) * ops.floor(ops.absolute(steps) + 0.5), FLOAT32) * step
    )
    offset = _per_slice(start - float(limits.min) * step, codes, axis)
    return ops.cast(quantization.dequantize(codes, step, axis=axis) + offset, dtype)


@translator("QuantizeAndDequantizeV2")
def quantize_and_dequantize(
    x: Value,
    low: Value,
    high: Value,
    num_bits: int = 8,
    *,
    signed_input: bool = True,
    range_given: bool = False,
    round_mode: _Rounding = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    """Round to the finest grid through zero whose codes span the range, which by default is that of `x`."""
    if not 0 < num_bits < 63 - signed_input:
        raise ShapeError(f"its num_bits must be from 1 to {62 - signed_input}, not {num_bits}")
    if range_given:
        low, high = _per_slice(low, x, axis), _per_slice(high, x, axis)
    else:
        others = [each for each in range(x.rank) if each != axis]
        low, high = ops.min(x, others, keepdims=True), ops.max(x, others, keepdims=True)
    first, last = (
        (narrow_range - 2 ** (num_bits - 1), 2 ** (num_bits - 1) - 1) if signed_input else (0, 2**num_bits - 1)
    )
    largest = ops.constant(np.finfo(x.dtype).max)
    from_low = ops.where(low * float(first) > 0, float(first) / low, largest)
    from_high = ops.where(high * float(last) > 0, float(last) / high, largest)
    by_low = from_low < from_high
    scale, step = ops.minimum(from_low, from_high), ops.where(by_low, low / float(first), high / float(last))
    held = x
    if range_given:
        held = ops.minimum(held, ops.where(by_low, float(last) * step, high))
        held = ops.maximum(held, ops.where(by_low, low, float(first) * step))
    codes = ops.rint(held * scale) if round_mode == "HALF_TO_EVEN" else ops.floor(held * scale + 0.5)
    return ops.with_derivative_of(codes * step, x)


@translator("QuantizeAndDequantizeV4")
def quantize_and_dequantize_v4(
    x: Value,
    low: Value,
    high: Value,
    *,
    num_bits: int = 8,
    signed_input: bool = True,
    range_given: bool = False,
    round_mode: _Rounding = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    """It differs only in its gradient, which is zero beyond the bounds, even where they are not `range_given`."""
    y = quantize_and_dequantize(
        x,
        low,
        high,
        num_bits,
        signed_input=signed_input,
        range_given=range_given,
        round_mode=round_mode,
        narrow_range=narrow_range,
        axis=axis,
    )
    return ops.with_derivative_of(
        y, ops.where((x >= _per_slice(low, x, axis)) & (x <= _per_slice(high, x, axis)), x, 0)
    )


@translator("QuantizeAndDequantizeV3")
def quantize_and_dequantize_v3(
    x: Value,
    low: Value,
    high: Value,
    num_bits: int,
    *,
    signed_input: bool = True,
    range_given: bool = True,
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    return quantize_and_dequantize(
        x, low, high, num_bits, signed_input=signed_input, range_given=range_given, narrow_range=narrow_range, axis=axis
    )
