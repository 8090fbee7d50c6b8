"""Floats times int8 weights, in integers: each row or image gets a scale of its own on every run."""

from __future__ import annotations

import numpy as np

from ngcore.ir.composites import composite
from ngcore.ir.graph import Value, constant
from ngcore.ops import reductions
from ngcore.ops.creation import full
from ngcore.ops.elementwise import absolute, cast, clip, maximum, minimum, where
from ngcore.ops.quantization.fixed_point import round_half_away
from ngcore.ops.quantization.products import integer_convolution, integer_matmul
from ngcore.ops.shapes import lengths
from ngcore.ops.tuples import pack, unpack
from ngcore.ops.windows import Layout, Window
from ngcore.support.dtypes import FLOAT32, FLOAT64, Ints


def _codes_by_range(x: Value, *, axes: Ints, symmetric: bool) -> Value:
    if symmetric:
        reach = reductions.max(absolute(x), axes, keepdims=True)
        reach = where(reach > 0, reach, 127)
        codes = clip(round_half_away(x * (127 / reach)), -127, 127)
        return pack(cast(codes, np.int8), reach / 127, constant(0, np.int32))
    low, high = minimum(reductions.min(x, axes, keepdims=True), 0), maximum(reductions.max(x, axes, keepdims=True), 0)
    low, high, span = (cast(each, FLOAT64) for each in (low, high, high - low))
    step = where(span > 0, span / 255, 1)
    # Both ends give the same zero point but for rounding, and the one with less of that is taken.
    from_low = 128 - low / step < 127 + high / step
    zero = round_half_away(clip(where(from_low, -128 - low / step, 127 - high / step), -128, 127))
    scale = cast(step, FLOAT32)
    codes = clip(round_half_away(x * (1 / scale)) + cast(zero, FLOAT32), -128, 127)
    return pack(cast(codes, np.int8), scale, cast(zero, np.int32))


CODES_BY_RANGE = composite(_codes_by_range, "it rounds its operand to 8 bits", quantizes=True)


def codes_by_range(x: Value, axes: Ints, symmetric: bool) -> list[Value]:
    """Int8 codes that just span `x` along `axes`, then their scales and int32 zero points, which keep those axes."""
    return unpack(CODES_BY_RANGE(x, axes=tuple(axes), symmetric=bool(symmetric)))


def dynamic_range_matmul(x: Value, w: Value, w_scale: Value, symmetric: bool) -> Value:
    """`x @ (w * w_scale)`, where the scale is one number or one for each column."""
    codes, scale, zero = codes_by_range(x, (x.rank - 1,), symmetric)
    sums = integer_matmul(codes, w)
    if not symmetric:
        sums -= zero * reductions.sum(cast(w, np.int32), -2, keepdims=True)
    return cast(sums, FLOAT32) * (scale * w_scale)


def dynamic_range_sums(x: Value, w: Value, window: Window, groups: int, symmetric: bool) -> tuple[Value, Value]:
    """A convolution with its channels last, as float32 sums and each image's scale. The filter's is left to apply."""
    layout = Layout.channels_last(x.rank)
    codes, scale, zero = codes_by_range(x, tuple(range(1, x.rank)), symmetric)
    sums = integer_convolution(codes, w, window, layout, layout, groups)
    if symmetric:
        return cast(sums, FLOAT32), scale
    if set(window.size) == {1} or set(window.padding) == {(0, 0)}:
        weight_sums = reductions.sum(cast(w, np.int32), range(1, w.rank))
    else:
        # A window on the border has fewer cells from which to take the zero point.
        weight_sums = integer_convolution(full([1, *lengths(x)[1:]], 1, np.int8), w, window, layout, layout, groups)
    return cast(sums - zero * weight_sums, FLOAT32), scale
