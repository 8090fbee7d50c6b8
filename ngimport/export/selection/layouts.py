"""Putting channels first, as ONNX's image operators want them, with transposes only where a network begins and ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Primitive
from ngcore.ops.activations import LOG_SOFTMAX, SOFTMAX
from ngcore.ops.convolutions import CONVOLUTION, CONVOLUTION_TRANSPOSE
from ngcore.ops.normalization import BATCH_NORM, LOCAL_RESPONSE_NORM, STANDARDIZE
from ngcore.ops.pooling import AVERAGE_POOL, MAX_POOL, SUM_POOL
from ngcore.ops.quantization.fake import FAKE_QUANTIZE
from ngcore.ops.quantization.layers import QUANTIZED_CONVOLUTION
from ngcore.ops.quantization.linear import DEQUANTIZE, QUANTIZE
from ngcore.ops.quantization.narrowing import SATURATE
from ngcore.ops.quantization.products import INTEGER_CONVOLUTION
from ngcore.ops.quantization.requantization import REQUANTIZE
from ngcore.ops.resizing import RESIZE
from ngcore.passes.layout import Stored, as_written, by_position, choose_layouts, renumbered
from ngcore.support.dtypes import Ints

_CONVOLUTIONS = (CONVOLUTION, CONVOLUTION_TRANSPOSE, INTEGER_CONVOLUTION, QUANTIZED_CONVOLUTION)
_POOLS = (MAX_POOL, AVERAGE_POOL, SUM_POOL)


def channels_first(graph: Graph) -> Graph:
    return choose_layouts(graph, _RULES) if any(map(_needs_transposes, graph.nodes)) else graph


def first_order(layout: ops.Layout) -> Ints:
    """The transpose that puts the batch first and the channels second."""
    return (layout.batch, layout.channel, *layout.spatial)


def _needs_transposes(node: Node) -> bool:
    plain = tuple(range(node.outputs[0].rank))
    if node.primitive in _CONVOLUTIONS:
        return first_order(node.attributes["layout"]) != plain
    return node.primitive in (*_POOLS, RESIZE) and _spatial_last(plain, node.attributes["axes"]) != plain


def _spatial_last(order: Ints, axes: Sequence[int]) -> Ints:
    others = [axis for axis in order if axis not in axes]
    return (*sorted(others), *sorted(axes)) if len(others) == 2 and order[-1] not in axes else order


def _convolution(node: Node, x: Stored, *others: Stored) -> Stored:
    order = first_order(node.attributes["layout"])
    attributes = {**node.attributes, "layout": ops.Layout.channels_first(len(order))}
    return Stored(node.primitive(x.arranged(order), *(each.restored() for each in others), **attributes), order)


def _spatial(node: Node, x: Stored, *settings: Stored) -> Stored:
    order = _spatial_last(x.order, node.attributes["axes"]) if x.is_plain else x.order
    return renumbered(node, Stored(x.arranged(order), order), *settings)


def _resize(node: Node, x: Stored, *settings: Stored) -> Stored:
    order = _spatial_last(x.order, node.attributes["axes"])
    if node.attributes["interpolation"].method != "cubic" or not x.is_plain or order == x.order:
        return _spatial(node, x, *settings)
    # onnxruntime's optimiser would undo a transpose to NCHW, and then has no kernel. It leaves one to CNHW alone.
    order = (order[1], order[0], *order[2:])
    return renumbered(node, Stored(x.arranged(order), order), *settings)


def _along_channels(node: Node, x: Stored, *parameters: Stored) -> Stored:
    if node.attributes["axis"] is None:
        return by_position(node, x, *parameters)
    if any(parameter.value.rank != 1 for parameter in parameters):
        return as_written(node, x, *parameters)
    attributes = {**node.attributes, "axis": x.order.index(node.attributes["axis"])}
    return Stored(node.primitive(x.value, *(each.value for each in parameters), **attributes), x.order)


_RULES: dict[Primitive, Callable[..., Stored]] = {
    **dict.fromkeys(_CONVOLUTIONS, _convolution),
    **dict.fromkeys(_POOLS, _spatial),
    RESIZE: _resize,
    **dict.fromkeys([BATCH_NORM, LOCAL_RESPONSE_NORM, QUANTIZE, DEQUANTIZE], _along_channels),
    **dict.fromkeys([FAKE_QUANTIZE, REQUANTIZE, SATURATE], by_position),
    **dict.fromkeys([SOFTMAX, LOG_SOFTMAX, STANDARDIZE], renumbered),
}
