"""From the int32 sums of an integer product to the next layer's codes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.composites import composite, position_by_position
from ngcore.ir.graph import Value
from ngcore.ops.bits import reinterpret
from ngcore.ops.elementwise import Operand, as_value, cast, clip, right_shift, rint, widened
from ngcore.ops.quantization.fixed_point import Multiplier, narrowed, round_half_away, rounding_shift
from ngcore.ops.quantization.narrowing import saturate
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, DType, as_dtype, is_float

# How a framework multiplies and rounds. Two of them can differ by one step.
Rounding: TypeAlias = Literal["float", "fixed_point", "q31", "q31_of_float", "q15", "double"]
# These take a multiplier in float64.
PRECISE: tuple[Rounding, ...] = ("q31", "q31_of_float", "q15", "double")

_FRACTION_BITS, _EXPONENT_BIAS = 23, 127


def _in_floats(sums: Value, multiplier: Value) -> Value:
    """As ONNX's QLinear operators do it: multiply in float32, and round halves to even."""
    return rint(cast(sums, FLOAT32) * multiplier)


def _in_fixed_point(sums: Value, multiplier: Value) -> Value:
    """As Caffe2's Int8Conv and Int8FC do it, in integers.

    The positive multiplier is a fraction from 1/2 to 1 over a power of two. The product with the fraction is
    rounded, halves up, and then the quotient is, halves away from zero.
    """
    bits = cast(reinterpret(multiplier, np.int32), INT64)
    one = 1 << _FRACTION_BITS
    fraction, shift = bits % one + one, _EXPONENT_BIAS - 1 - bits // one
    # A multiplier of 1 or more has no quotient to round.
    growth, shift = clip(-shift, 0, _FRACTION_BITS), clip(shift, 0, 62)
    product = right_shift(cast(sums, INT64) * fraction + right_shift(one, growth), _FRACTION_BITS + 1 - growth)
    return rounding_shift(product, shift)


def _in_q31(sums: Value, multiplier: Value) -> Value:
    """As TensorFlow Lite does it: the same two roundings, with a fraction of 31 bits."""
    return Multiplier.of(multiplier).times(sums)


_STEPS: dict[Rounding, Callable[[Value, Value], Value]] = {
    "float": _in_floats,
    "fixed_point": _in_fixed_point,
    "q31": _in_q31,
    "q31_of_float": _in_q31,
    "q15": lambda sums, multiplier: Multiplier.of(multiplier).times_wide(sums),
    "double": lambda sums, multiplier: round_half_away(cast(sums, FLOAT64) * multiplier),
}


def multiplier_of(x_scale: Value, w_scale: Value, y_scale: Value, rounding: Rounding) -> Value:
    """x_scale * w_scale / y_scale. "q31_of_float" differs from "q31" in rounding the product to float32."""
    if rounding not in PRECISE:
        return widened(x_scale) * widened(w_scale) / widened(y_scale)
    dtype = FLOAT32 if rounding == "q31_of_float" else FLOAT64
    return cast(cast(x_scale, dtype) * cast(w_scale, dtype), FLOAT64) / cast(y_scale, FLOAT64)


def _requantize(sums: Value, multiplier: Value, zero_point: Value, *, dtype: DType, rounding: Rounding) -> Value:
    steps = _STEPS[rounding](sums, multiplier)
    return (saturate if is_float(steps.dtype) else narrowed)(steps + cast(zero_point, steps.dtype), dtype)


REQUANTIZE = composite(_requantize, infer=position_by_position(_requantize), quantizes=True)


def requantize(
    sums: Value, multiplier: Operand, zero_point: Operand, dtype: DTypeLike, rounding: Rounding = "float"
) -> Value:
    """sums * multiplier, rounded, plus the zero point, as codes of `dtype`. Both broadcast against the sums."""
    dtype, multiplier = as_dtype(dtype), cast(multiplier, FLOAT64 if rounding in PRECISE else FLOAT32)
    return REQUANTIZE(sums, multiplier, as_value(zero_point, dtype), dtype=dtype, rounding=rounding)
