"""Quantised layers as ONNX's own operators, in the forms for which onnxruntime has an exact kernel.

What no rule takes is expanded, and a layer's expansion holds an integer product that one does take.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Node, Value, static_value
from ngcore.ops import Layout, Window
from ngcore.ops.activations import SOFTMAX
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.elementwise import CAST
from ngcore.ops.pooling import AVERAGE_POOL
from ngcore.ops.products import MATMUL
from ngcore.ops.quantization.layers import QUANTIZED_CONVOLUTION, QUANTIZED_MATMUL
from ngcore.ops.quantization.linear import DEQUANTIZE, QUANTIZE, is_zero, spread
from ngcore.ops.quantization.products import INTEGER_CONVOLUTION, INTEGER_MATMUL
from ngcore.ops.quantization.requantization import Rounding
from ngcore.ops.shapes import TRANSPOSE
from ngcore.support.dtypes import FLOAT32, DType, as_dtype, extremes, is_integer
from ngimport.export.rules import windows
from ngimport.export.selection.layouts import first_order
from ngimport.export.selection.operators import element_type, operator, tensor
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

_BYTES, _UINT8 = ("int8", "uint8"), np.dtype(np.uint8)
# The first opset in which QuantizeLinear and DequantizeLinear have each dtype of codes, and each kind of scale.
_CODES_SINCE = {
    **dict.fromkeys(_BYTES, 10),
    **dict.fromkeys(["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"], 19),
    **dict.fromkeys(["int4", "uint4", "int16", "uint16"], 21),
}
_AXIS_SINCE, _BLOCKS_SINCE = 13, 21
# Two products of such a weight with a uint8 fit in 16 bits.
_LARGEST_SAFE_WEIGHT = 64


def _has_form(site: Site, axis: int | None, block_size: int | None) -> bool:
    return axis is None or site.opset >= (_BLOCKS_SINCE if block_size else _AXIS_SINCE)


def _has_codes(site: Site, dtype: DType, zero_point: Value | None) -> bool:
    return site.opset >= _CODES_SINCE.get(dtype.name, np.inf) and (zero_point is None or zero_point.dtype == dtype)


def _alike(scale: Value, zero_point: Value) -> tuple[Value, Value]:
    """ONNX wants them in one shape."""
    if scale.rank == zero_point.rank:
        return scale, zero_point
    shape = ops.lengths(scale if scale.rank else zero_point)
    return _filled(scale, shape), _filled(zero_point, shape)


def _filled(parameter: Value, shape: ops.Sizes) -> Value:
    return parameter if parameter.rank else ops.broadcast_to(parameter, shape)


def _with_dtype(dtype: DType, *codes: Value) -> list[Value]:
    """Codes and their zero point, moved alike into the range of the other kind of byte if need be."""
    return [
        x if x.dtype == dtype else ops.cast(ops.cast(x, np.int32) + (extremes(dtype)[0] - extremes(x.dtype)[0]), dtype)
        for x in codes
    ]


def _unsaturating(inputs: DType, w: Value, w_zero: Value) -> list[Value]:
    """Weights and their zero point, in a dtype whose products with such `inputs` are exact on every CPU.

    On x86-64 without VNNI, onnxruntime adds pairs of products of a uint8 and an int8 in 16 bits, which saturate.
    """
    if inputs == np.uint8 and w.dtype == np.int8 and w.is_static:
        array = static_value(w)
        if max(-int(array.min(initial=0)), int(array.max(initial=0))) <= _LARGEST_SAFE_WEIGHT:
            return [w, w_zero]
    return _with_dtype(inputs, w, w_zero)


def _source(x: Value) -> Node:
    """The node that made the elements of `x`."""
    while x.node.primitive.reshapes or x.node.primitive is TRANSPOSE:
        x = x.node.inputs[0]
    return x.node


@rule(QUANTIZE)
def quantize(
    site: Site,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    dtype: DType,
    axis: int | None,
    block_size: int | None,
    precision: DType,
    saturating: bool | None,
) -> Value | None:
    # Without saturation, onnxruntime mishandles numbers just beyond the largest 8-bit float.
    if precision != FLOAT32 or saturating is False:
        return None
    # Its optimiser would fuse these into integer operators that round in another way.
    if _source(x).primitive in (SOFTMAX, AVERAGE_POOL):
        return None
    if not (_has_form(site, axis, block_size) and _has_codes(site, dtype, zero_point)):
        return None
    parameters = _alike(ops.cast(scale, FLOAT32), ops.constant(0, dtype) if zero_point is None else zero_point)
    return operator("QuantizeLinear", [ops.cast(x, FLOAT32), *parameters], site.type, axis=axis, block_size=block_size)


@rule(DEQUANTIZE)
def dequantize(
    site: Site,
    codes: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    dtype: DType,
    axis: int | None,
    block_size: int | None,
) -> Value | None:
    if dtype != FLOAT32 or not _has_form(site, axis, block_size):
        return None
    scale, zero_point = ops.cast(scale, FLOAT32), ops.constant(0, codes.dtype) if zero_point is None else zero_point
    if codes.dtype == np.int32 and zero_point.is_static and not static_value(zero_point).any():
        # ONNX has no zero point for these.
        return operator("DequantizeLinear", [codes, scale], site.type, axis=axis, block_size=block_size)
    if not _has_codes(site, codes.dtype, zero_point):
        return None
    if block_size:
        codes, zero_point = _narrowest(codes, zero_point)
    # onnxruntime's optimiser makes an integer product of one with stored codes, whatever the other factor is.
    products = _products_with(site, site.value) if codes.is_static else []
    if any(_source(node.inputs[0]).primitive is DEQUANTIZE for node in products):
        if codes.dtype == np.int8:
            codes, zero_point = _unsaturating(_UINT8, codes, zero_point)
    elif any(node.primitive is MATMUL for node in products):
        # It would round the floats to 8 bits. A Cast stops it, and so does a Transpose after blocks.
        if axis is None or not block_size or codes.rank != 2:
            return None
        inputs = [ops.transpose(x) for x in (codes, *_alike(scale, zero_point))]
        type = tensor(dtype, *codes.shape[::-1])
        return ops.transpose(operator("DequantizeLinear", inputs, type, axis=1 - axis, block_size=block_size))
    inputs = [codes, *_alike(scale, zero_point)]
    return operator("DequantizeLinear", inputs, site.type, axis=axis, block_size=block_size)


def _products_with(site: Site, weights: Value) -> list[Node]:
    products = []
    for reader in filter(None, site.readers.get(weights, ())):
        if reader.primitive is TRANSPOSE:
            products += _products_with(site, reader.outputs[0])
        elif reader.primitive in (MATMUL, CONVOLUTION) and reader.inputs[1] is weights:
            products.append(reader)
    return products


def _narrowest(*codes: Value) -> list[Value]:
    """Block weights that were unpacked into bytes go back into half of one."""
    if all(x.is_static and x.dtype == np.uint8 and static_value(x).max(initial=0) < 2**4 for x in codes):
        return [ops.cast(x, as_dtype("uint4")) for x in codes]
    return list(codes)


@rule(DEQUANTIZE)
def stored_codes(
    site: Site,
    codes: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    dtype: DType,
    axis: int | None,
    block_size: int | None,
) -> Value | None:
    """Weights that no DequantizeLinear takes. The file casts them itself, so that it can hold integers."""
    if not codes.is_static or not is_integer(codes.dtype) or codes.dtype.itemsize > 2:
        return None
    if codes.dtype.kind not in "iu":
        codes = ops.cast(codes, np.int8)
    parameters = [ops.cast(each, dtype) for each in (scale, 0 if zero_point is None else zero_point)]
    if axis is None or not block_size:
        return _scaled(codes, *(spread(each, codes, axis or 0) for each in parameters))
    if not isinstance(size := codes.shape[axis], int) or not size:
        return None
    block_size = min(block_size, size)
    blocks = ops.split_axis(windows.padded(codes, [(0, -size % block_size)], [axis], 0), axis, [-1, block_size])
    y = _scaled(blocks, *(ops.expand_dims(each, axis + 1) if each.rank else each for each in parameters))
    y = ops.merge_axes(y, axis, axis + 2)
    return ops.slice_axis(y, axis, 0, size) if size % block_size else y


def _scaled(codes: Value, scale: Value, zero_point: Value) -> Value:
    steps = operator("Cast", [codes], tensor(scale.dtype, *codes.shape), to=element_type(scale.dtype))
    return (steps if is_zero(zero_point) else steps - zero_point) * scale


def _are_bytes(x: Value, w: Value) -> bool:
    """And not none at all, for which onnxruntime leaves the result unwritten."""
    return x.dtype.name in _BYTES and w.dtype.name in _BYTES and 0 not in w.shape


def _is_by_column(b: Value, *parameters: Value) -> bool:
    return all(each.rank <= (b.rank == 2) for each in parameters)


def _is_linear(x: Value, y_zero: Value, rounding: Rounding, *scales: Value) -> bool:
    return rounding == "float" and y_zero.dtype == x.dtype and all(scale.dtype == FLOAT32 for scale in scales)


@rule(INTEGER_MATMUL)
def integer_matmul(site: Site, a: Value, b: Value, a_zero: Value, b_zero: Value) -> Value | None:
    if not _are_bytes(a, b) or a_zero.rank or not _is_by_column(b, b_zero):
        return None
    b, b_zero = _unsaturating(a.dtype, b, b_zero)
    sums = operator("MatMulInteger", [a, b, a_zero, b_zero], site.type)
    # onnxruntime's optimiser would fuse a scale for each row, and then apply it to the bias too. This stops it.
    return operator("Max", [sums], site.type) if _is_scaled_by_row(site) and site.opset >= 12 else sums


def _is_scaled_by_row(site: Site) -> bool:
    floats = (each.outputs[0] for each in site.readers.get(site.value, ()) if each and each.primitive is CAST)
    products = (each for x in floats for each in site.readers.get(x, ()) if each and each.primitive is ops.multiply)
    return any(x.node.primitive is ops.multiply and x.rank > 1 for each in products for x in each.inputs)


@rule(QUANTIZED_MATMUL)
def quantized_matmul(site: Site, a: Value, b: Value, *parameters: Value, rounding: Rounding) -> Value | None:
    a_scale, a_zero, b_scale, b_zero, y_scale, y_zero, *bias = parameters
    if bias or not _are_bytes(a, b) or not _is_linear(a, y_zero, rounding, a_scale, b_scale, y_scale):
        return None
    if any(each.rank for each in (a_scale, a_zero, y_scale, y_zero)) or not _is_by_column(b, b_scale, b_zero):
        return None
    b, b_zero = _unsaturating(a.dtype, b, b_zero)
    return operator("QLinearMatMul", [a, a_scale, a_zero, b, *_alike(b_scale, b_zero), y_scale, y_zero], site.type)


@rule(INTEGER_CONVOLUTION)
def integer_convolution(
    site: Site, x: Value, w: Value, x_zero: Value, w_zero: Value, *, window: Window, **settings: Any
) -> Value | None:
    # onnxruntime takes no zero point for each map.
    if w_zero.rank and w_zero.is_static and len(set(static_value(w_zero).tolist())) == 1:
        w_zero = w_zero[0]
    if not _are_bytes(x, w) or x_zero.rank or w_zero.rank or not window.rank:
        return None
    x, w, w_zero, attributes = _convolution_operands(x, w, x_zero, w_zero, window=window, **settings)
    return _in_own_layout(site, "ConvInteger", [x, w, x_zero, w_zero], attributes)


@rule(QUANTIZED_CONVOLUTION)
def quantized_convolution(
    site: Site, x: Value, w: Value, *parameters: Value, window: Window, rounding: Rounding, **settings: Any
) -> Value | None:
    x_scale, x_zero, w_scale, w_zero, y_scale, y_zero, *bias = parameters
    if not _are_bytes(x, w) or not _is_linear(x, y_zero, rounding, x_scale, w_scale, y_scale):
        return None
    if x_zero.rank or not window.rank:
        return None
    x, w, w_zero, attributes = _convolution_operands(x, w, x_zero, w_zero, window=window, **settings)
    inputs = [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias]
    return _in_own_layout(site, "QLinearConv", inputs, attributes)


def _convolution_operands(
    x: Value, w: Value, x_zero: Value, w_zero: Value, *, window: Window, layout: Layout, filter: Layout, groups: int
) -> tuple[Value, Value, Value, dict[str, Any]]:
    """The input and the filter with their channels first, the filter's zero point, and the attributes."""
    x, axes = ops.transpose(x, first_order(layout)), range(2, x.rank)
    w, w_zero = _unsaturating(x.dtype, ops.transpose(w, first_order(filter)), w_zero)
    if (padding := windows.stated_padding(x, window, is_pool=False)) is None:
        x, padding = windows.padded(x, windows.amounts(x, window, axes), axes, x_zero), {}
    return x, w, w_zero, {**windows.geometry(window), **padding, "group": groups if groups > 1 else None}


def _in_own_layout(site: Site, name: str, inputs: list[Value], attributes: dict[str, Any]) -> Value:
    order = first_order(site.node.attributes["layout"])
    y = operator(name, inputs, tensor(site.type.dtype, *(site.type.shape[axis] for axis in order)), **attributes)
    return ops.transpose(y, ops.inverse(order))
