"""Functions of fixed-point numbers. One of `bits` bits with `whole` of them before the point is held as an integer."""

from __future__ import annotations

import math
from typing import Any

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization.fixed_point import (
    Multiplier,
    bit_length,
    high_product,
    rounding_shift,
    saturating_shift,
)

_NEWTON_STEPS = 3


def _fixed(real: float, whole: int = 0, bits: int = 32) -> int:
    return round(real * (1 << bits - 1 - whole))


def _one(bits: int) -> int:
    """The nearest to 1 that a number with no whole bits comes."""
    return (1 << bits - 1) - 1


def exp_of_negative(x: Value, whole: int, bits: int = 32) -> Value:
    """A polynomial on the last quarter, times a constant for each higher bit."""

    def times(a: Value, b: Any) -> Value:
        return high_product(a, b, bits)

    point = bits - 1 - whole
    quarter = 1 << point - 2
    within = x % quarter - quarter
    t = saturating_shift(within, whole, bits) + (1 << bits - 4)
    square = times(t, t)
    higher = times(rounding_shift(times(square, square), 2) + times(square, t), _fixed(1 / 3, 0, bits)) + square
    middle = _fixed(math.exp(-1 / 8), 0, bits)
    y = ops.minimum(middle + times(t + rounding_shift(higher, 1), middle), _one(bits))
    for power in range(-2, min(whole, 5)):
        is_set = (within - x) // (1 << point + power) % 2 == 1
        y = ops.where(is_set, times(y, _fixed(math.exp(-(2.0**power)), 0, bits)), y)
    if whole > 5:
        y = ops.where(x < -(1 << point + 5), 0, y)
    return ops.where(x == 0, _one(bits), y)


def _two_over_one_plus(x: Value, bits: int) -> Value:
    """For x from 0 to 1, with two whole bits."""
    half = (x + _one(bits) + 1) // 2
    y = _fixed(48 / 17, 2, bits) + high_product(half, _fixed(-32 / 17, 2, bits), bits)
    for _ in range(_NEWTON_STEPS):
        shortfall = _fixed(1, 2, bits) - high_product(half, y, bits)
        y += saturating_shift(high_product(y, shortfall, bits), 2, bits)
    return y


def _one_over_one_plus(x: Value, bits: int = 32) -> Value:
    return saturating_shift(_two_over_one_plus(x, bits), 1, bits)


def reciprocal(x: Value, whole: int) -> tuple[Value, Value]:
    """Of a positive number: a fraction from 1/2 to 1, and the power of two to divide that by."""
    headroom = 32 - bit_length(x)
    return _one_over_one_plus(ops.left_shift(x, headroom) - (1 << 31)), whole - headroom


def logistic(x: Value, whole: int, bits: int) -> Value:
    y = _one_over_one_plus(exp_of_negative(-abs(x), whole, bits), bits)
    return ops.where(x == 0, 1 << bits - 2, ops.where(x > 0, y, _one(bits) - y))


def tanh(x: Value, whole: int, bits: int) -> Value:
    y = _two_over_one_plus(exp_of_negative(-abs(x), whole + 1, bits), bits)
    return ops.sign(x) * saturating_shift(y - _fixed(1, 2, bits), 2, bits)


def inverse_root(x: Value) -> Multiplier:
    """1 / sqrt(x) for an integer. 0 counts as 1."""
    pairs = (29 - bit_length(ops.maximum(x, 1))) // 2
    normal = ops.right_shift(ops.left_shift(x, 2 * ops.maximum(pairs, 0)), 2 * ops.maximum(-pairs, 0))
    half, y = rounding_shift(normal // 2, 1), ops.full_like(x, _fixed(1, 3))
    for _ in range(5):
        cube = saturating_shift(high_product(high_product(y, y), y), 6)
        y = saturating_shift(high_product(y, _fixed(1.5, 3)) - high_product(half, cube), 3)
    y, exponent = high_product(y, _fixed(math.sqrt(0.5))), pairs - 11
    fraction = ops.left_shift(y, ops.maximum(exponent, 0))
    return Multiplier(ops.where(x <= 1, _one(32), fraction), ops.where(x <= 1, 0, ops.minimum(exponent, 0)))


def logarithm(x: Value, whole: int, result_whole: int) -> Value:
    """For x of at least 1: a ratio of polynomials, around the nearest half power of two."""
    root_half, fourth_root = _fixed(math.sqrt(0.5)), 2**0.25
    point = 30 - result_whole
    size, lesser_size = bit_length(x), bit_length(high_product(x, root_half))
    r = ops.minimum(
        saturating_shift(high_product(saturating_shift(x, 31 - size), root_half), 1),
        saturating_shift(x, 31 - lesser_size),
    )
    quarters = ops.maximum(4 * (whole - 32 + size) + 1, 4 * (whole - 31 + lesser_size) - 1)
    p, q = (r + _fixed(1 / fourth_root) + 1) // 2, 2 * (r - _fixed(1 / fourth_root))
    square = high_product(q, q)
    above = high_product(q, r) + high_product(high_product(q, square), _fixed(11 / 240 * fourth_root))
    inner = _fixed(2 / fourth_root - fourth_root) + q + high_product(square, _fixed(fourth_root / 20))
    below = high_product(p, inner) + high_product(q, _fixed(fourth_root / 4))
    rest = high_product(rounding_shift(above, result_whole + 1), _one_over_one_plus(below))
    return saturating_shift(high_product(quarters * (1 << point - 2), _fixed(math.log(2))) + rest, 1)
