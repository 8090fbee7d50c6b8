"""Fixed-point arithmetic with gemmlowp's rounding. Numbers are held in int64, where no product of two overflows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ngcore.ir.graph import Value, constant
from ngcore.ops import reductions
from ngcore.ops.bits import reinterpret
from ngcore.ops.elementwise import (
    Operand,
    absolute,
    as_value,
    cast,
    clip,
    floor,
    left_shift,
    maximum,
    minimum,
    right_shift,
    sign,
    where,
)
from ngcore.support.dtypes import FLOAT64, INT64, DType, extremes

_DOUBLE_FRACTION_BITS, _DOUBLE_BIAS = 52, 1023


class Multiplier(NamedTuple):
    """fraction * 2^(exponent - 31), where the fraction is 0, or has a size from 2^30 to below 2^31."""

    fraction: Value
    exponent: Value

    @staticmethod
    def of(real: Operand) -> Multiplier:
        """The nearest one. What is too small to move any 32-bit number becomes 0."""
        number = cast(as_value(real, FLOAT64), FLOAT64)
        bits, one = reinterpret(absolute(number), INT64), 1 << _DOUBLE_FRACTION_BITS
        fraction = right_shift(bits % one + (one + (1 << 21)), 22)
        carried = right_shift(fraction, 31)
        exponent = bits // one - (_DOUBLE_BIAS - 1) + carried
        vanishes = exponent < -31
        fraction = right_shift(fraction, carried) * cast(sign(number), INT64)
        return Multiplier(where(vanishes, 0, fraction), where(vanishes, 0, minimum(exponent, 30)))

    def times(self, x: Value) -> Value:
        """For x of 32 bits: `rounding_shift(high_product(x, fraction), -exponent)`, in one shift."""
        down = maximum(-self.exponent, 0)
        product = cast(x, INT64) * self.fraction
        first_half = left_shift(1, 30 - maximum(self.exponent, 0))
        halves = where(down > 0, first_half + left_shift(1, 30 + down), first_half)
        # The second rounding takes halves away from zero.
        nudged = product + where(product < 0, where(down > 0, halves - (1 << 31), halves), halves)
        return right_shift(nudged, 31 - self.exponent)

    def times_wide(self, x: Value) -> Value:
        """For x of 48 bits, which leaves room for only the fraction's first 15. It rounds once, halves up."""
        fraction, shift = minimum(right_shift(self.fraction + (1 << 15), 16), 0x7FFF), 15 - self.exponent
        return right_shift(cast(x, INT64) * fraction + left_shift(1, shift - 1), shift)


def high_product(a: Value, b: Operand, bits: int = 32) -> Value:
    """a * b / 2^(bits - 1), rounded halves up."""
    return minimum(right_shift(a * b + (1 << bits - 2), bits - 1), (1 << bits - 1) - 1)


def rounding_shift(x: Value, count: Operand) -> Value:
    """x / 2^count, rounded halves away from zero."""
    count = cast(count, INT64)
    return sign(x) * right_shift(absolute(x) + left_shift(1, count) // 2, count)


def saturating_shift(x: Value, count: Operand, bits: int = 32) -> Value:
    """x * 2^count, held to so many bits."""
    return clip(left_shift(x, count), -(1 << bits - 1), (1 << bits - 1) - 1)


def bit_length(x: Value) -> Value:
    """Of numbers from 0 to below 2^32."""
    return reductions.sum(cast(x[..., None] >= constant(1 << np.arange(32, dtype=INT64)), INT64), -1)


def narrowed(x: Value, dtype: DType) -> Value:
    """Integers in a narrower dtype, with those out of range at the nearer end."""
    return cast(clip(x, *extremes(dtype)), dtype)


def round_half_away(x: Value) -> Value:
    """C's `round`. Adding 0.5 itself would carry the number just below it up to 1."""
    return sign(x) * floor(absolute(x) + constant(np.nextafter(x.dtype.type(0.5), x.dtype.type(0))))
