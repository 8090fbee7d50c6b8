"""Sums, means and interpolation over codes."""

from __future__ import annotations

import numpy as np

from frontends.tflite.integer.codes import encoded
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import StaticEncoding
from ngcore.ops.quantization.fixed_point import Multiplier, bit_length, rounding_shift
from ngcore.support.dtypes import FLOAT32, INT64, Ints

# The bits after the point in a coordinate.
_COORDINATE_BITS = 10


def reduce(x: Value, own: StaticEncoding, result: StaticEncoding, axes: Ints, keep: bool, is_mean: bool) -> Value:
    count = ops.cast(ops.product([ops.length(x, axis) for axis in axes]), INT64)
    sums = ops.sum(ops.cast(x, INT64), axes, keep) - own.zero_point * count
    fraction, exponent = Multiplier.of(float(own.scale) / float(result.scale))
    if is_mean:
        # The multiplier takes the division on, shifted first so that it keeps its bits.
        count = ops.maximum(count, 1)
        shift = ops.minimum(bit_length(count) - 1, 31 + exponent)
        fraction, exponent = ops.left_shift(fraction, shift) // count, exponent - shift
    return encoded(Multiplier(fraction, exponent).times(sums), result)


def average_pool(x: Value, own: StaticEncoding, result: StaticEncoding, window: ops.Window, axes: Ints) -> Value:
    """Of the codes themselves, with halves away from zero."""

    def sums(cells: Value) -> Value:
        return ops.cast(ops.sum_pool(ops.cast(cells, FLOAT32), window, axes), np.int32)

    # Float32 would not hold the sums of int16 codes, so their bytes are summed apart.
    totals = 256 * sums(x // 256) + sums(x % 256) if x.dtype == np.int16 else sums(x)
    counts = sums(ops.full([1, *ops.lengths(x)[1:-1], 1], 1, FLOAT32))
    return ops.cast(ops.sign(totals) * ((abs(totals) + counts // 2) // counts), result.dtype)


def coordinates(old: ops.Size, new: ops.Size, align_corners: bool, half_pixel: bool) -> Value:
    """Where each new cell of an axis lies among the old ones."""
    before, after = ops.cast(old, FLOAT32), ops.cast(new, FLOAT32)
    step = ops.where(after > 1, (before - 1) / (after - 1), before / after) if align_corners else before / after
    return (ops.cell_numbers(new) + 0.5) * step - 0.5 if half_pixel else ops.cell_numbers(new) * step


def _taps(x: Value, size: Value, axis: int, align_corners: bool, half_pixel: bool) -> list[tuple[Value, Value]]:
    """The two old cells that each new one reads, with their weights: floats for uint8, and else fixed-point."""
    old, new = ops.cast(ops.length(x, axis), INT64), ops.cast(size[axis - 1], INT64)
    if x.dtype == np.uint8:
        one, at = 1, coordinates(old, new, align_corners, half_pixel)
        low, high = ops.maximum(ops.floor(at), 0), ops.ceil(at)
    else:
        one, spans = 1 << _COORDINATE_BITS, ops.cast(new > 1, INT64) * align_corners
        step = (one * (old - spans) + (new - spans) // 2) // (new - spans)
        at = ops.arange(0, new) * step + (step // 2 - one // 2) * half_pixel
        low, high = ops.maximum(at // one, 0), (at + one - 1) // one
    weight = ops.align(at - low * one, axis, x.rank)
    cells = [ops.clip(ops.cast(each, INT64), 0, old - 1) for each in (low, high)]
    return [(cells[0], one - weight), (cells[1], weight)]


def resize_bilinear(
    x: Value, size: Value, own: StaticEncoding, result: StaticEncoding, align_corners: bool, half_pixel: bool
) -> Value:
    rows, columns = (_taps(x, size, axis, align_corners, half_pixel) for axis in (1, 2))
    first, *rest = (
        ops.cast(ops.take(ops.take(x, row, 1), column, 2), down.dtype) * down * across
        for column, across in columns
        for row, down in rows
    )
    total = sum(rest, first)
    return ops.cast(total + 0.5 if x.dtype == np.uint8 else rounding_shift(total, 2 * _COORDINATE_BITS), result.dtype)
