"""A product or a convolution from codes to codes: dequantise, compute and quantise, but in integers.

The exact sums get an int32 bias, and are requantised by input scale * weight scale / output scale, worked out in that
order in float32. The nodes keep the three scales apart, as files do. A clamp that follows is a node of its own, as it
is after a product of floats.
"""

from __future__ import annotations

from typing import NamedTuple

from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.ops.elementwise import widened
from ngcore.ops.quantization.linear import single, spread
from ngcore.ops.quantization.products import integer_convolution, integer_matmul, zero_point_of
from ngcore.ops.quantization.requantization import Rounding, requantize
from ngcore.ops.shapes import length, squeeze, with_length
from ngcore.ops.windows import Layout, Window


class Encoding(NamedTuple):
    """What a tensor's codes stand for. The zero point has their dtype."""

    scale: Value
    zero_point: Value


def _operands(x: Value, w: Value, encodings: tuple[Encoding, Encoding, Encoding], bias: Value | None) -> list[Value]:
    (x_scale, x_zero), (w_scale, w_zero), (y_scale, y_zero) = encodings
    parameters = x_scale, zero_point_of(x, x_zero), w_scale, zero_point_of(w, w_zero), y_scale, y_zero
    return [x, w, *map(single, parameters), *([] if bias is None else [bias])]


def _quantized_matmul(
    a: Value,
    b: Value,
    a_scale: Value,
    a_zero: Value,
    b_scale: Value,
    b_zero: Value,
    y_scale: Value,
    y_zero: Value,
    bias: Value | None = None,
    *,
    rounding: Rounding,
) -> Value:
    sums = integer_matmul(a, b, a_zero, b_zero)
    sums = sums if bias is None else sums + bias

    def along(parameter: Value, axis: int) -> Value:
        # A product with a vector lacks the axis of its rows or of its columns.
        if parameter.rank == 1:
            return spread(parameter, sums, -1 if b.rank == 1 else axis)
        return squeeze(parameter, [-2] * (a.rank == 1) + [-1] * (b.rank == 1)) if parameter.rank else parameter

    multiplier = widened(along(a_scale, -2)) * widened(along(b_scale, -1)) / widened(along(y_scale, -2))
    return requantize(sums, multiplier, along(y_zero, -2), y_zero.dtype, rounding)


QUANTIZED_MATMUL = composite(_quantized_matmul, quantizes=True)


def quantized_matmul(
    a: Value,
    b: Value,
    encodings: tuple[Encoding, Encoding, Encoding],
    bias: Value | None = None,
    rounding: Rounding = "float",
) -> Value:
    """`encodings` are those of `a`, `b` and the result.

    A vector in them has an entry for each column of `b`, or each row of the others. All else broadcasts.
    """
    return QUANTIZED_MATMUL(*_operands(a, b, encodings, bias), rounding=rounding)


def _quantized_convolution(
    x: Value,
    w: Value,
    x_scale: Value,
    x_zero: Value,
    w_scale: Value,
    w_zero: Value,
    y_scale: Value,
    y_zero: Value,
    bias: Value | None = None,
    *,
    window: Window,
    layout: Layout,
    filter: Layout,
    groups: int,
    rounding: Rounding,
) -> Value:
    sums = integer_convolution(x, w, window, layout, filter, groups, x_zero, w_zero)
    sums = sums if bias is None else sums + spread(bias, sums, layout.channel)
    multiplier = x_scale * spread(w_scale, sums, layout.channel) / y_scale
    return requantize(sums, multiplier, y_zero, y_zero.dtype, rounding)


QUANTIZED_CONVOLUTION = composite(_quantized_convolution, quantizes=True)


def quantized_convolution(
    x: Value,
    w: Value,
    encodings: tuple[Encoding, Encoding, Encoding],
    bias: Value | None,
    window: Window,
    layout: Layout,
    filter: Layout,
    groups: int = 1,
    rounding: Rounding = "float",
) -> Value:
    """`encodings` are those of `x`, `w` and the result. That of `w` may have an entry for each map, as the bias has."""
    if bias is not None:
        bias = with_length(bias, 0, length(w, filter.batch), "the bias has {} entries for {} output channels")
    operands = _operands(x, w, encodings, bias)
    return QUANTIZED_CONVOLUTION(
        *operands, window=window, layout=layout, filter=filter, groups=int(groups), rounding=rounding
    )
