"""Linear quantisation, and products of its codes."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.onnx.element_types import dtype_of
from frontends.onnx.ops.operands import scalar
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import AutoPad, filter_size, window
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Layout
from ngcore.ops.quantization import (
    dequantize,
    dynamic_parameters,
    integer_convolution,
    integer_matmul,
    quantize,
    requantize,
    spread,
)
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError


@translator("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: bool = True,
) -> Value:
    dtype = dtype_of(output_dtype) if output_dtype else np.dtype(np.uint8) if zero_point is None else zero_point.dtype
    if zero_point is not None and zero_point.dtype != dtype:
        raise ShapeError(f"codes of {dtype} cannot have a zero point of {zero_point.dtype}")
    zeros = None if zero_point is None else spread(zero_point, x, axis, block_size)
    return quantize(
        x, spread(scale, x, axis, block_size), zeros, dtype, saturate, dtype_of(precision) if precision else None
    )


@translator("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    zeros = None if zero_point is None else spread(zero_point, x, axis, block_size)
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    return dequantize(x, spread(scale, x, axis, block_size), zeros, dtype)


@translator("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Value) -> tuple[Value, Value, Value]:
    scale, zero_point = dynamic_parameters(x)
    return quantize(x, scale, zero_point, np.uint8), scale, zero_point


@translator("MatMulInteger")
def matmul_integer(a: Value, b: Value, a_zero_point: Value | None = None, b_zero_point: Value | None = None) -> Value:
    return integer_matmul(a, b, a_zero_point, b_zero_point)


@translator("QLinearMatMul")
def qlinear_matmul(
    a: Value,
    a_scale: Value,
    a_zero_point: Value,
    b: Value,
    b_scale: Value,
    b_zero_point: Value,
    y_scale: Value,
    y_zero_point: Value,
) -> Value:
    sums = integer_matmul(a, b, a_zero_point, b_zero_point)

    def along(parameter: Value, axis: int) -> Value:
        """A vector has an entry for each row, or for each column. Anything else broadcasts as it is."""
        return spread(parameter, sums, axis) if parameter.rank == 1 else parameter

    multiplier = ops.widened(along(a_scale, -2)) * ops.widened(along(b_scale, -1)) / ops.widened(along(y_scale, -2))
    return requantize(sums, multiplier, along(y_zero_point, -2), y_zero_point.dtype)


@translator("ConvInteger")
def conv_integer(
    x: Value,
    w: Value,
    x_zero_point: Value | None = None,
    w_zero_point: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    sliding = window(filter_size(w, kernel_shape), strides, dilations, pads, auto_pad)
    layout = Layout.channels_first(w.rank)
    return integer_convolution(x, w, sliding, layout, layout, group, x_zero_point, w_zero_point)


@translator("QLinearConv", "com.microsoft.QLinearConv")
def qlinear_conv(
    x: Value,
    x_scale: Value,
    x_zero_point: Value,
    w: Value,
    w_scale: Value,
    w_zero_point: Value,
    y_scale: Value,
    y_zero_point: Value,
    b: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    channels_last: Literal[0, 1] = 0,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    sliding = window(filter_size(w, kernel_shape), strides, dilations, pads, auto_pad)
    filter = Layout.channels_first(w.rank)
    layout = Layout.channels_last(w.rank) if channels_last else filter
    sums = integer_convolution(x, w, sliding, layout, filter, group, x_zero_point, w_zero_point)
    if b is not None:
        sums = sums + spread(b, sums, layout.channel)
    multiplier = scalar(x_scale) * spread(w_scale, sums, layout.channel) / scalar(y_scale)
    return requantize(sums, multiplier, scalar(y_zero_point), y_zero_point.dtype)
