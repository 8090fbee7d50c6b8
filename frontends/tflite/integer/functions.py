"""Element-wise functions of one tensor of codes. Each becomes a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from frontends.tflite.integer.codes import centred, encoded, power_of_two, scaled, tabulated
from frontends.tflite.integer.gemmlowp import inverse_root
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import StaticEncoding
from ngcore.ops.quantization.fixed_point import (
    Multiplier,
    high_product,
    narrowed,
    round_half_away,
    rounding_shift,
    saturating_shift,
)
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64

_INT16 = np.dtype(np.int16)
_INTERVALS = 512
# The int16 kernels share a table of 65536 * logistic(i / 24), whose entries at these places are one above the nearest.
_ROUNDED_UP = [4, 8, 12, *range(14, 18), *range(19, 23), 25, *range(27, 32), 33, 34, 35, 37, 39, 40, 41, *range(43, 47)]
_ROUNDED_UP += [49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255]


def _well_rounded(function: Callable[[Value], Value], x: Value) -> Value:
    """As the C library computes it, whatever the backend's own last bit is."""
    return ops.cast(function(ops.cast(x, FLOAT64)), x.dtype)


def interpolation_table(
    function: Callable[[Value], Value], scale: Any, zero_point: int, result_scale: Any, dtype: Any = FLOAT32
) -> Value:
    """513 samples over the int16 codes, each moved to share the error of interpolating with the middle after it."""
    first, last = (dtype.type(scale) * dtype.type(code - zero_point) for code in (-32768, 32767))
    step = (last - first) / _INTERVALS
    per_unit = 65536 / (dtype.type(result_scale) * 32767 - dtype.type(result_scale) * -32768)
    knots = first + np.arange(_INTERVALS + 1, dtype=dtype) * step

    def sampled(points: Any) -> Value:
        return _well_rounded(function, ops.constant(np.asarray(points, dtype))) * ops.constant(per_unit)

    starts = round_half_away(sampled(knots[:-1]))
    error = round_half_away((sampled(knots[1:]) + starts) / 2) - round_half_away(sampled(knots[:-1] + step / 2))
    table = ops.concatenate([starts - round_half_away(error / 2), round_half_away(sampled([last]))])
    return ops.cast(ops.clip(table, -32768, 32767), INT64)


def interpolated(table: Value, x: Value) -> Value:
    base, following = (ops.take(table, x // 128 + (256 + step)) for step in (0, 1))
    slope = ops.cast(ops.cast(following - base, _INT16), INT64)
    return base + (slope * (x % 128) + 64) // 128


def through_floats(function: Callable[..., Value]) -> Callable[..., Value]:
    """The kernel that samples a function of real numbers."""

    @tabulated
    def kernel(x: Value, own: StaticEncoding, result: StaticEncoding, *settings: Any) -> Value:
        def real(x: Value) -> Value:
            return function(x, *settings)

        if x.dtype == _INT16:
            table = interpolation_table(real, own.scale, own.zero_point, result.scale)
            return ops.cast(interpolated(table, ops.cast(x, INT64)), _INT16)
        y = _well_rounded(real, ops.cast(centred(x, own), FLOAT32) * ops.constant(own.scale))
        return narrowed(round_half_away(y * ops.constant(1 / result.scale)) + result.zero_point, result.dtype)

    return kernel


def _logistic_entries(x: Value, own: StaticEncoding, bits: int, shifts: tuple[int, ...]) -> tuple[Value, Value, Value]:
    """The argument in steps of 2^-bits table entries, the table's value at its size, and whether it is beyond it."""
    power, shift = power_of_two(own.scale), 0
    if power is not None and 12 + power in shifts:
        factor = 3.0 * 2 ** (12 + power)
    else:
        factor = min(float(own.scale) * 4096 * 3, 2**31 - 1)
        while factor <= 32767 / 2 and shift <= 30:
            factor, shift = 2 * factor, shift + 1
    x = (ops.cast(x, INT64) * int(factor) + (1 << shift >> 1)) // (1 << shift)
    entries = np.rint(65536 / (1 + np.exp(-np.arange(256) / 24))).astype(INT64)
    entries[_ROUNDED_UP] += 1
    place = abs(x) // (1 << bits)
    low, high = (ops.take(ops.constant(entries), ops.minimum(place, 254) + step) for step in (0, 1))
    return x, low * (1 << bits) + abs(x) % (1 << bits) * (high - low), place >= 255


@tabulated
def _logistic_16(x: Value, own: StaticEncoding) -> Value:
    x, y, is_beyond = _logistic_entries(x, own, 9, (0,))
    y = ops.where(is_beyond, 0x7FFF << 10, y)
    return ops.cast(ops.where(x >= 0, y + 512, (1 << 25) - y + 511) // 1024, _INT16)


@tabulated
def _tanh_16(x: Value, own: StaticEncoding) -> Value:
    x, y, is_beyond = _logistic_entries(x, own, 8, (0, 1))
    y = ops.where(is_beyond, 0xFFFF << 8, y) - (1 << 23)
    return ops.cast(ops.where(x >= 0, y + 128, 127 - y) // 256, _INT16)


def logistic(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    return _logistic_16(x, own) if x.dtype == _INT16 else through_floats(ops.sigmoid)(x, own, result)


def tanh(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    return _tanh_16(x, own) if x.dtype == _INT16 else through_floats(ops.tanh)(x, own, result)


def log(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    lowest = float((np.iinfo(result.dtype).min - result.zero_point) * result.scale)
    return through_floats(lambda x: ops.where(x > 0, ops.log(x), lowest))(x, own, result)


@tabulated
def sqrt(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    """Unlike the others, it truncates."""
    root = ops.sqrt(ops.cast(ops.maximum(centred(x, own), 0), FLOAT32) * ops.constant(own.scale))
    return narrowed(ops.floor(root / ops.constant(result.scale)) + result.zero_point, result.dtype)


@tabulated
def rsqrt(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    if x.dtype == _INT16:
        highest = float(32767 * result.scale)

        def real(x: Value) -> Value:
            return ops.where(x > 0, 1 / ops.cast(ops.cast(ops.sqrt(x), FLOAT32), x.dtype), highest)

        return through_floats(real)(x, own, result)
    x, extra = ops.maximum(centred(x, own), 0), 20
    root, ratio = inverse_root(x), Multiplier.of(1 / float(np.sqrt(own.scale) * result.scale))
    y = Multiplier(root.fraction, root.exponent + extra).times(ops.full_like(x, 1))
    return encoded(ops.where(x == 0, 255, Multiplier(ratio.fraction, ratio.exponent - extra).times(y)), result)


@tabulated
def rescale(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    """What comes before a ReLU's clamp."""
    return encoded(scaled(centred(x, own), own.scale / result.scale), result)


def requantize(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    def kernel(x: Value) -> Value:
        return encoded(scaled(centred(x, own), float(own.scale) / float(result.scale)), result)

    return kernel(x) if x.dtype.itemsize > 2 else tabulated(kernel)(x)


@tabulated
def absolute(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    return encoded(scaled(abs(centred(x, own)), own.scale / result.scale), result)


@tabulated
def leaky_relu(x: Value, own: StaticEncoding, result: StaticEncoding, alpha: float) -> Value:
    x = centred(x, own)
    below = scaled(x, own.scale * np.float32(alpha) / result.scale)
    return encoded(ops.where(x >= 0, scaled(x, own.scale / result.scale), below), result)


@tabulated
def hard_swish(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    """All in 16 bits: the input on the result's scale, times a ramp from 0 to 1."""

    def multiplier(real: Any) -> tuple[Value, Value]:
        fraction, exponent = Multiplier.of(float(real))
        return ops.minimum((fraction + (1 << 15)) // (1 << 16), 32767), exponent

    x, fine_scale = centred(x, own) * 128, own.scale / 128
    to_result, result_exponent = multiplier(fine_scale / result.scale)
    to_ramp, exponent = multiplier(fine_scale / np.float32(3 / 32768))
    ramp = high_product(saturating_shift(x, ops.maximum(exponent - 1, 0), 16), to_ramp, 16)
    ramp = ops.where(exponent > 0, saturating_shift(ramp, 1, 16), rounding_shift(ramp, ops.maximum(-exponent, 0)))
    product = (ramp + (1 << 15)) // 2 * high_product(x, to_result, 16)
    return encoded(rounding_shift(ops.sign(product) * (abs(product) // (1 << 15)), -result_exponent), result)


@tabulated
def reencode(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    """As a concatenation does it, in floats."""
    ratio = own.scale * (1 / result.scale)
    steps = ops.cast(x, FLOAT32) * ops.constant(ratio) + ops.constant(np.float32(-own.zero_point) * ratio)
    return narrowed(round_half_away(steps) + result.zero_point, result.dtype)
