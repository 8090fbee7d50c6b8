"""Pooling, sums and means over axes, and bilinear resizing."""

from __future__ import annotations

import numpy as np

from frontends.tflite.integer import averages
from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops import ordered_sums
from frontends.tflite.ops.operands import Clamp, Padding, clamped, computed, window_of
from frontends.tflite.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.quantization import Operation, StaticEncoding, quantized_operation
from ngcore.support.dtypes import INT64, Ints, is_float, limits
from ngcore.support.errors import Error

_SPATIAL = (1, 2)


@translator("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")
def pool(
    x: Value,
    *,
    node: LiteNode,
    padding: Padding,
    stride_w: int,
    stride_h: int,
    filter_width: int,
    filter_height: int,
    activation: Clamp,
) -> Value:
    x, window = (
        ops.with_rank(x, "the input", 4),
        window_of((filter_height, filter_width), (stride_h, stride_w), padding),
    )
    if node.op == "MAX_POOL_2D":
        y = ops.max_pool(x, window, _SPATIAL, floor=float(limits(x.dtype).min) if is_float(x.dtype) else None)
    elif node.op == "L2_POOL_2D":
        y = ops.sqrt(ops.average_pool(x * x, window, _SPATIAL))
    else:
        y = computed(Operation(ops.average_pool, averages.average_pool, (window, _SPATIAL), stays_exact=True), node, x)
    return clamped(y, activation, node)


def _reduce(x: Value, axes: Ints, keep: bool, is_mean: bool) -> Value:
    return ops.mean(x, axes, keep) if is_mean else ops.sum(x, axes, keep)


@translator("MEAN", "SUM")
def reduce(x: Value, axes: Ints, *, node: LiteNode, keep_dims: bool = False, in_order: bool = False) -> Value:
    axes = tuple(sorted({position(axis, x.rank) for axis in axes})) if x.rank else ()
    if in_order and axes and is_float(x.dtype):
        return ordered_sums.mean(x, axes, keep_dims)
    return computed(Operation(_reduce, averages.reduce, (axes, keep_dims, node.op == "MEAN")), node, x)


def _resize_bilinear(x: Value, size: Value, align_corners: bool, half_pixel: bool) -> Value:
    lengths = ops.known(size).tolist() if size.is_static else [ops.cast(size[i], INT64) for i in (0, 1)]
    places = {
        axis: averages.coordinates(ops.length(x, axis), new, align_corners, half_pixel)
        for axis, new in zip(_SPATIAL, lengths, strict=True)
    }
    grid = ops.Grid("align_corners" if align_corners else "half_pixel" if half_pixel else "asymmetric")
    return ops.resize(x, places, ops.Interpolation("linear", spares_next=True, grid=grid), keeps_cells=True)


@translator("RESIZE_BILINEAR")
def resize_bilinear(
    x: Value, size: Value, *, node: LiteNode, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    if align_corners and half_pixel_centers:
        raise Error("align_corners and half_pixel_centers exclude each other")
    operation = Operation(_resize_bilinear, averages.resize_bilinear, (align_corners, half_pixel_centers))
    operands = ops.with_rank(x, "the input", 4), ops.with_length(size, 0, 2, "the size has {} entries, and needs {}")
    if not node.is_quantized:
        return _resize_bilinear(*operands, align_corners, half_pixel_centers)
    # It interpolates the codes themselves, so an image of plain bytes needs no scale.
    encoding = node.operand(0).encoding if node.operand(0).has_scale else StaticEncoding(np.float32(1), 0, x.dtype)
    return quantized_operation(operation, operands, [encoding, None], encoding)
