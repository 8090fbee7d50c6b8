"""Convolutions with their channels last, in floats, in codes, or of floats with quantised weights."""

from __future__ import annotations

import numpy as np

from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops import ordered_sums
from frontends.tflite.ops.operands import Clamp, Padding, biased, clamped, is_hybrid, one_for_each, signed, window_of
from frontends.tflite.ops.products import has_wide_sums
from frontends.tflite.ops.registry import translator
from frontends.tflite.tensors import Tensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import quantization
from ngcore.ops.quantization import Encoding
from ngcore.ops.quantization.requantization import Rounding
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError

_NHWC = ops.Layout.channels_last(4)
_NDHWC, _DHWIO = ops.Layout.channels_last(5), ops.Layout.parse("DHWIO")


def _in_codes(
    x: Value,
    w: Value,
    bias: Value | None,
    encodings: tuple[Tensor, Encoding, Tensor],
    window: ops.Window,
    groups: int,
    bias_type: str,
) -> Value:
    """The filter is OHWI."""
    own, weights, result = encodings
    rounding: Rounding = "q31_of_float" if x.dtype == np.uint8 else "q31"
    rounding = "q15" if has_wide_sums(x, bias, bias_type) else rounding
    if x.dtype != np.uint8:
        # Only the uint8 kernels read the weights' zero point.
        weights = Encoding(weights.scale, ops.constant(0, w.dtype))
    bias = None if bias is None else one_for_each(bias, ops.length(w, 0))
    parts = own.encoding.values, weights, result.encoding.values
    return quantization.quantized_convolution(x, w, parts, bias, window, _NHWC, _NHWC, groups, rounding)


def _groups(x: Value, channels_of_a_group: int) -> int:
    channels = ops.known_length(ops.with_rank(x, "the input", 4), -1)
    if not channels or not channels_of_a_group or channels % channels_of_a_group:
        raise ShapeError(f"the input has {channels} channels and the filter expects {channels_of_a_group}")
    return channels // channels_of_a_group


@translator("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    node: LiteNode,
    padding: Padding,
    stride_w: int,
    stride_h: int,
    activation: Clamp,
    dilation_w: int,
    dilation_h: int,
    bias_type: str = "float32",
    in_order: bool = False,
) -> Value:
    """A filter is OHWI, or 1HWO if it is depthwise."""
    is_depthwise, w = node.op != "CONV_2D", ops.with_rank(w, "the filter", 4)
    w = ops.swapaxes(w, 0, 3) if is_depthwise else w
    _, *size, channels = ops.known_shape(w)
    window, groups = window_of(size, (stride_h, stride_w), padding, (dilation_h, dilation_w)), _groups(x, channels)
    if not node.is_quantized and not is_hybrid(x, w):
        if in_order and ordered_sums.suits(w, groups):
            y = ordered_sums.convolution(x, w, window, groups)
        else:
            y = ops.convolution(x, w, window, _NHWC, _NHWC, groups)
        return clamped(biased(y, bias), activation, node)
    weights = node.operand(1).encoding_along(3 if is_depthwise else 0)
    if node.is_quantized:
        y = _in_codes(x, w, bias, (node.operand(0), weights, node.result), window, groups, bias_type)
        return clamped(y, activation, node)
    scales = node.operand(1).scales
    symmetric = not is_depthwise and groups == 1 and bool((scales == scales[0]).all())
    sums, scale = quantization.dynamic_range_sums(x, signed(w), window, groups, symmetric)
    # The order of the factors is each kernel's own. A last bit can change the next layer's codes.
    y = sums * (scale * weights.scale) if symmetric or is_depthwise else sums * weights.scale * scale
    return clamped(biased(y, bias), activation, node)


def _spread_out(x: Value, spatial: Value, window: ops.Window, fill: int) -> Value:
    """The input over which a plain convolution with the mirrored filter is the transposed one."""
    for axis, size, stride, padding in zip(_NHWC.spatial, window.size, window.stride, window.padding, strict=True):
        x = ops.pad(ops.expand_dims(x, axis + 1), [0], [stride - 1], fill=fill, axes=[axis + 1])
        x, wanted = ops.merge_axes(x, axis, axis + 2), ops.cast(spatial[axis - 1], INT64)
        overhang = ((wanted + stride - 1) // stride - 1) * stride + size - wanted
        before = size - 1 - ops.maximum(overhang, 0) // 2 * callable(padding)
        x = ops.pad(x, [before], [wanted + size - 1 - before - ops.length(x, axis)], fill=fill, axes=[axis])
    return x


@translator("TRANSPOSE_CONV")
def transposed_convolution(
    shape: Value,
    w: Value,
    x: Value,
    bias: Value | None = None,
    *,
    node: LiteNode,
    padding: Padding,
    stride_w: int,
    stride_h: int,
    activation: Clamp = "NONE",
    bias_type: str = "float32",
) -> Value:
    """The filter is OHWI, where O is for this operator's outputs."""
    size = ops.known_shape(ops.with_rank(w, "the filter", 4))[1:3]
    window, spatial = window_of(size, (stride_h, stride_w), padding), shape[1:3]
    if not node.operand(1).holds_codes:
        y = ops.convolution_transpose(x, w, window, _NHWC, ops.Layout.parse("IHWO"), 1, spatial)
        return clamped(biased(y, bias), activation, node)
    weights, mirrored, plain = node.operand(1).encoding_along(0), ops.flip(w, (1, 2)), ops.window(size)
    if is_hybrid(x, w):
        x = _spread_out(x, spatial, window, 0)
        sums, scale = quantization.dynamic_range_sums(x, signed(mirrored), plain, 1, symmetric=False)
        return clamped(biased(sums * weights.scale * scale, bias), activation, node)
    x = _spread_out(x, spatial, window, node.operand(2).encoding.zero_point)
    y = _in_codes(x, mirrored, bias, (node.operand(2), weights, node.result), plain, 1, bias_type)
    return clamped(y, activation, node)


@translator("CONV_3D", "CONV_3D_TRANSPOSE")
def convolution_3d(
    *operands: Value | None,
    node: LiteNode,
    padding: Padding,
    stride_d: int,
    stride_w: int,
    stride_h: int,
    activation: Clamp,
    dilation_d: int,
    dilation_w: int,
    dilation_h: int,
) -> Value:
    """The operands are in the order of their 2-D forms."""
    first, w, *rest = operands
    x, bias = (first, *rest, None)[:2] if node.op == "CONV_3D" else (*rest, None)[:2]
    if first is None or w is None or x is None:
        raise ShapeError("one of its inputs is missing")
    size = ops.known_shape(ops.with_rank(w, "the filter", 5))[:3]
    window = window_of(size, (stride_d, stride_h, stride_w), padding, (dilation_d, dilation_h, dilation_w))
    if node.op == "CONV_3D":
        y = ops.convolution(x, w, window, _NDHWC, _DHWIO)
    else:
        y = ops.convolution_transpose(x, w, window, _NDHWC, _DHWIO, 1, first[1:4])
    return clamped(biased(y, bias), activation, node)
