"""From the int32 sums of an integer product to the next layer's codes.

The `multiplier` is input scale * weight scale / output scale, worked out in that order in float32. It
broadcasts against the sums. A bias is added to the sums first, as int32.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.graph import Value
from ngcore.ops.bits import reinterpret
from ngcore.ops.elementwise import Operand, absolute, cast, clip, left_shift, right_shift, rint, sign
from ngcore.ops.quantization.narrowing import saturate
from ngcore.support.dtypes import FLOAT32, INT64

_FRACTION_BITS, _EXPONENT_BIAS = 23, 127


def requantize(sums: Value, multiplier: Operand, zero_point: Operand, dtype: DTypeLike) -> Value:
    """As ONNX's QLinear operators do it: multiply in float32, round halves to even, add the zero point, saturate."""
    return saturate(rint(cast(sums, FLOAT32) * cast(multiplier, FLOAT32)) + cast(zero_point, FLOAT32), dtype)


def requantize_fixed_point(sums: Value, multiplier: Operand, zero_point: Operand, dtype: DTypeLike) -> Value:
    """As Caffe2's Int8Conv and Int8FC do it, in integers, which can differ from `requantize` by one step.

    The positive multiplier is a fraction from 1/2 to 1 over a power of two. The product with the fraction is
    rounded, halves up, and then the quotient is, halves away from zero.
    """
    bits = cast(reinterpret(cast(multiplier, FLOAT32), np.int32), INT64)
    one = 1 << _FRACTION_BITS
    fraction, shift = bits % one + one, _EXPONENT_BIAS - 1 - bits // one
    # A multiplier of 1 or more has no quotient to round.
    growth, shift = clip(-shift, 0, _FRACTION_BITS), clip(shift, 0, 62)
    product = right_shift(cast(sums, INT64) * fraction + right_shift(one, growth), _FRACTION_BITS + 1 - growth)
    steps = sign(product) * right_shift(absolute(product) + left_shift(1, shift) // 2, shift)
    return saturate(steps + cast(zero_point, INT64), dtype)
