"""Arithmetic and comparisons on two tensors of codes."""

from __future__ import annotations

import numpy as np

from frontends.tflite.integer.codes import centred, encoded, power_of_two, scaled, tabulated
from frontends.tflite.integer.gemmlowp import reciprocal
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import StaticEncoding
from ngcore.ops.quantization.fixed_point import Multiplier, bit_length, high_product, rounding_shift


@tabulated
def on_common_scale(x: Value, own: StaticEncoding, shift: int, ratio: float) -> Value:
    return scaled(centred(x, own) * (1 << shift), ratio)


def _aligned(x: Value, y: Value, a: StaticEncoding, b: StaticEncoding, shift: int) -> tuple[Value, Value, float]:
    """Both with `shift` more bits, on a scale that leaves room for their sum; and that scale before the shift."""
    common = 2 * float(max(a.scale, b.scale))
    x, y = (on_common_scale(codes, own, shift, float(own.scale) / common) for codes, own in ((x, a), (y, b)))
    return x, y, common


def add(
    x: Value, y: Value, a: StaticEncoding, b: StaticEncoding, result: StaticEncoding, sign: int, always_scales: bool
) -> Value:
    """A `sign` of -1 subtracts. Int16 codes whose scales are powers of two are shifted, unless it `always_scales`."""
    powers = [power for each in (a, b, result) if (power := power_of_two(each.scale)) is not None]
    if x.dtype == np.int16 and not always_scales and len(powers) == 3:
        x, y = (
            rounding_shift(centred(*each), powers[2] - own) for each, own in zip(((x, a), (y, b)), powers, strict=False)
        )
        return encoded(x + sign * y, result)
    shift = 15 if x.dtype == np.int16 else 20
    x, y, common = _aligned(x, y, a, b, shift)
    return encoded(scaled(x + y if sign > 0 else x - y, common / (float(result.scale) * (1 << shift))), result)


def squared_difference(x: Value, y: Value, a: StaticEncoding, b: StaticEncoding, result: StaticEncoding) -> Value:
    shift = 0 if x.dtype == np.int16 else 7
    x, y, common = _aligned(x, y, a, b, shift)
    return encoded(scaled(ops.square(x - y), common * common / (float(result.scale) * (1 << 2 * shift))), result)


def multiply(x: Value, y: Value, a: StaticEncoding, b: StaticEncoding, result: StaticEncoding) -> Value:
    return encoded(scaled(centred(x, a) * centred(y, b), a.scale * b.scale / result.scale), result)


def divide(x: Value, y: Value, a: StaticEncoding, b: StaticEncoding, result: StaticEncoding) -> Value:
    x, y = centred(x, a), centred(y, b)
    x = ops.after(x * ops.sign(y), ops.check(y != 0, "it divides by zero"))
    inverse, excess = reciprocal(ops.maximum(abs(y), 1), 31)
    headroom = 31 - bit_length(ops.where(x < 0, -x - 1, x))
    ratio = Multiplier.of(float(a.scale / (b.scale * result.scale)))
    quotient = high_product(high_product(ops.left_shift(x, headroom), inverse), ratio.fraction)
    return encoded(rounding_shift(quotient, ops.clip(excess + headroom - ratio.exponent, 0, 62)), result)


def comparable(x: Value, own: StaticEncoding) -> Value:
    """What a comparison looks at: the real number, rounded to 256ths."""
    return on_common_scale(x, own, 8, float(own.scale))


def prelu(x: Value, alpha: Value, a: StaticEncoding, b: StaticEncoding, result: StaticEncoding) -> Value:
    x = centred(x, a)
    below = scaled(x * centred(alpha, b), a.scale * b.scale / result.scale)
    return encoded(ops.where(x >= 0, scaled(x, a.scale / result.scale), below), result)
