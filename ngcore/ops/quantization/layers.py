"""A product or a convolution from codes to codes: dequantise, compute and quantise, but in integers.

The exact sums get a bias, and are requantised by input scale * weight scale / output scale. The nodes keep the three
scales apart, as files do. A clamp that follows is a node of its own, as it is after a product of floats.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.ops.elementwise import cast
from ngcore.ops.quantization.linear import single, spread
from ngcore.ops.quantization.products import integer_convolution, integer_matmul, zero_point_of
from ngcore.ops.quantization.requantization import Rounding, multiplier_of, requantize
from ngcore.ops.shapes import length, squeeze, with_length
from ngcore.ops.windows import Layout, Window
from ngcore.support.dtypes import INT64


class Encoding(NamedTuple):
    """What a tensor's codes stand for. The zero point has their dtype."""

    scale: Value
    zero_point: Value


def _operands(x: Value, w: Value, encodings: tuple[Encoding, Encoding, Encoding], bias: Value | None) -> list[Value]:
    (x_scale, x_zero), (w_scale, w_zero), (y_scale, y_zero) = encodings
    parameters = x_scale, zero_point_of(x, x_zero), w_scale, zero_point_of(w, w_zero), y_scale, y_zero
    return [x, w, *map(single, parameters), *([] if bias is None else [bias])]


def _by_bytes(codes: Value, zero_point: Value) -> list[tuple[int, Value, Value]]:
    """Each byte's worth, with that byte of the codes and of the zero point."""
    if codes.dtype != np.int16:
        return [(1, codes, zero_point)]
    return [
        (256, cast(codes // 256, np.int8), cast(zero_point // 256, np.int8)),
        (1, cast(codes % 256, np.uint8), cast(zero_point % 256, np.uint8)),
    ]


def _sums(product: Callable[..., Value], x: Value, w: Value, x_zero: Value, w_zero: Value, rounding: Rounding) -> Value:
    """In int32, or in int64 for int16 codes and a rounding that takes as much."""
    if x.dtype != np.int16 or rounding not in ("q15", "double"):
        return product(x, w, x_zero, w_zero)
    first, *rest = (
        cast(product(a, b, a_zero, b_zero), INT64) * (a_worth * b_worth)
        for a_worth, a, a_zero in _by_bytes(x, x_zero)
        for b_worth, b, b_zero in _by_bytes(w, w_zero)
    )
    return sum(rest, first)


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
    sums = _sums(integer_matmul, a, b, a_zero, b_zero, rounding)
    sums = sums if bias is None else sums + cast(bias, sums.dtype)

    def along(parameter: Value, axis: int) -> Value:
        # A product with a vector lacks the axis of its rows or of its columns.
        if parameter.rank == 1:
            return spread(parameter, sums, -1 if b.rank == 1 else axis)
        return squeeze(parameter, [-2] * (a.rank == 1) + [-1] * (b.rank == 1)) if parameter.rank else parameter

    multiplier = multiplier_of(along(a_scale, -2), along(b_scale, -1), along(y_scale, -2), rounding)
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
    def product(x: Value, w: Value, *zero_points: Value) -> Value:
        return integer_convolution(x, w, window, layout, filter, groups, *zero_points)

    sums = _sums(product, x, w, x_zero, w_zero, rounding)
    sums = sums if bias is None else sums + spread(cast(bias, sums.dtype), sums, layout.channel)
    multiplier = multiplier_of(x_scale, spread(w_scale, sums, layout.channel), y_scale, rounding)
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
