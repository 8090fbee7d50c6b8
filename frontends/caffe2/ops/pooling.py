"""Pools. Their stride is 1 unless it is given."""

from __future__ import annotations

from frontends.caffe2.ops.base import Order, layout_of, translator
from frontends.caffe2.ops.windows import LegacyPad, window_of
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import limits
from ngcore.support.errors import Unsupported


def pool_window(node: SourceNode, layout: ops.Layout, legacy_pad: LegacyPad) -> ops.Window:
    window = window_of(node.attributes, layout, legacy_pad)
    if set(window.dilation) != {1}:
        raise Unsupported("Caffe2 has no dilated pooling")
    return window


@translator("MaxPool", "MaxPool1D", "MaxPool2D", "MaxPool3D")
def max_pool(
    x: Value, *, order: Order = "NCHW", legacy_pad: LegacyPad = 0, global_pooling: bool = False, node: SourceNode
) -> Value:
    layout = layout_of(x, order, least_rank=3)
    # In an image with its channels last, Caffe2 passes every NaN over. Elsewhere that depends on where it lies.
    floor = float(limits(x.dtype).min) if order == "NHWC" and x.rank > 3 else None
    if global_pooling:
        return ops.max(x if floor is None else ops.where(x > floor, x, floor), layout.spatial, keepdims=True)
    return ops.max_pool(x, pool_window(node, layout, legacy_pad), layout.spatial, floor)


@translator("AveragePool", "AveragePool1D", "AveragePool2D", "AveragePool3D")
def average_pool(
    x: Value,
    *,
    order: Order = "NCHW",
    legacy_pad: LegacyPad = 0,
    global_pooling: bool = False,
    count_include_pad: bool = False,
    node: SourceNode,
) -> Value:
    layout = layout_of(x, order, least_rank=3)
    if global_pooling:
        return ops.mean(x, layout.spatial, keepdims=True)
    window = pool_window(node, layout, legacy_pad)
    return ops.average_pool(x, window, layout.spatial, "window" if count_include_pad else "input")


@translator("LpPool")
def lp_pool(
    x: Value,
    *,
    p: float = 2,
    order: Order = "NCHW",
    legacy_pad: LegacyPad = 0,
    global_pooling: bool = False,
    node: SourceNode,
) -> Value:
    layout = layout_of(x, order, least_rank=3)
    if global_pooling:
        return ops.norm(x, layout.spatial, keepdims=True, p=p)
    return ops.lp_pool(x, pool_window(node, layout, legacy_pad), layout.spatial, p)
