"""Linear quantisation, and products of its codes."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.onnx.element_types import dtype_of
from frontends.onnx.ops.operands import scalar
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import AutoPad, filter_size, window
from ngcore.ir.graph import Value
from ngcore.ops import Layout
from ngcore.ops.quantization import (
    Encoding,
    dequantize,
    dynamic_parameters,
    integer_convolution,
    integer_matmul,
    quantize,
    quantized_convolution,
    quantized_matmul,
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
        raise ShapeError(f"quantised values of {dtype} cannot have a zero point of {zero_point.dtype}")
    division = dtype_of(precision) if precision else None
    return quantize(x, scale, zero_point, dtype, axis, block_size, saturating=saturate, precision=division)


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
    return dequantize(x, scale, zero_point, dtype_of(output_dtype) if output_dtype else scale.dtype, axis, block_size)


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
    encodings = Encoding(a_scale, a_zero_point), Encoding(b_scale, b_zero_point), Encoding(y_scale, y_zero_point)
    return quantized_matmul(a, b, encodings)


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
    source, target = Encoding(scalar(x_scale), x_zero_point), Encoding(scalar(y_scale), scalar(y_zero_point))
    encodings = source, Encoding(w_scale, w_zero_point), target
    return quantized_convolution(x, w, encodings, b, sliding, layout, filter, group)
