"""Folding neighbours into a convolution or a matrix product, on a graph whose channels are last."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngcore import ops
from ngcore.dtypes import FLOAT32
from ngcore.graph import Graph, Node, Value
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import LENGTH
from ngcore.ops.slicing import PAD
from ngcore.passes.rewriting import rebuild, rewrite
from ngcore.primitive import static_value

ADD, SUBTRACT, MULTIPLY, DIVIDE = (each.primitive for each in (ops.add, ops.subtract, ops.multiply, ops.divide))
_CANCELLING = 100


def is_laid_out(node: Node) -> bool:
    """Whether it is a convolution with channels last. One that a folded branch has just brought in may not be."""
    last = ops.Layout.channels_last(node.outputs[0].rank)
    return node.primitive is CONVOLUTION and node.attributes["layout"] == node.attributes["filter"] == last


def channel_vector(operand: Value, x: Value) -> Value | None:
    """`operand` as a vector along the last axis of `x`, if it is static and varies along no other."""
    if not operand.is_static or not x.rank or operand.rank > x.rank or not isinstance(channels := x.shape[-1], int):
        return None
    if any(size != 1 for size in operand.shape[:-1]) or operand.shape[-1:] not in ((), (1,), (channels,)):
        return None
    return ops.broadcast_to(ops.merge_axes(operand, 0, operand.rank), [channels])


def _largest(vector: Value) -> float:
    return float(np.abs(static_value(vector)).max(initial=0))


class _Layer(NamedTuple):
    """product(x, weights * scale) + bias."""

    product: Node
    scale: Value | None = None
    bias: Value | None = None

    def build(self) -> Value:
        x, weights = self.product.inputs
        if self.scale is not None:
            weights = weights * ops.align(self.scale, 0 if self.product.primitive is CONVOLUTION else 1, weights.rank)
        y = rebuild(self.product, [x, weights])
        return y if self.bias is None else y + self.bias

    def then(self, node: Node, vector: Value) -> _Layer | None:
        """This layer followed by `node`, if it stays a layer."""
        if node.primitive in (ADD, SUBTRACT):
            bias = node.primitive(ops.cast(0, FLOAT32) if self.bias is None else self.bias, vector)
            # Adding and then taking away a huge number is a way to round, which folding would undo.
            cancels = self.bias is not None and _largest(self.bias) > _CANCELLING * (1 + _largest(bias))
            return None if cancels else self._replace(bias=bias)
        scale = node.primitive(ops.cast(1, FLOAT32) if self.scale is None else self.scale, vector)
        # Infinite weights would add up to NaN where the layer as written gives an infinity.
        if not np.isfinite(static_value(scale)).all():
            return None
        return self._replace(scale=scale, bias=None if self.bias is None else node.primitive(self.bias, vector))


def _has_static_weights(node: Node) -> bool:
    is_product = is_laid_out(node) or (node.primitive is MATMUL and node.inputs[1].rank == 2)
    return is_product and node.inputs[1].is_static and not node.is_static and node.inputs[1].dtype == FLOAT32


def _has_one_reader(readers: list[Node | None]) -> bool:
    """Reading a length does not count: it needs no elements, and is gone once the graph is specialised."""
    return sum(not reader or reader.primitive is not LENGTH for reader in readers) == 1


def fold_scales_and_biases(graph: Graph) -> Graph:
    """Fold any run of per-channel arithmetic, such as a batch norm, into the weights and one bias."""
    read_once = {value for value, readers in graph.consumers().items() if _has_one_reader(readers)}
    layers: dict[Value, _Layer] = {}

    def rule(node: Node, operands: list[Value]) -> Value:
        if node.primitive in (ADD, SUBTRACT, MULTIPLY, DIVIDE):
            side = int(node.primitive in (ADD, MULTIPLY) and operands[0].is_static)
            layer = layers.get(node.inputs[side]) if node.inputs[side] in read_once else None
            vector = channel_vector(operands[1 - side], operands[side])
            if layer and vector is not None and (longer := layer.then(node, vector)):
                layers[node.outputs[0]] = longer
                return longer.build()
        result = rebuild(node, operands)
        if _has_static_weights(result.node):
            layers[node.outputs[0]] = _Layer(result.node)
        return result

    return rewrite(graph, rule)


def fold_zero_padding(graph: Graph) -> Graph:
    """Make zeros that are added just before a convolution part of its window."""

    def rule(node: Node, operands: list[Value]) -> Value:
        if is_laid_out(node) and not node.is_static:
            pad = operands[0].node
            if window := _window_with(pad, node.attributes["window"]):
                return CONVOLUTION(pad.inputs[0], operands[1], **{**node.attributes, "window": window})
        return rebuild(node, operands)

    return rewrite(graph, rule)


def _window_with(pad: Node, window: ops.Window) -> ops.Window | None:
    if pad.primitive is not PAD or pad.attributes["mode"] != "constant" or not all(x.is_static for x in pad.inputs[1:]):
        return None
    before, after, fill = (static_value(x).tolist() for x in pad.inputs[1:])
    added = {axis: pads for axis, *pads in zip(pad.attributes["axes"], before, after, strict=True) if any(pads)}
    if fill != 0 or min([0, *before, *after]) < 0 or not added.keys() <= set(range(1, window.rank + 1)):
        return None
    padding = []
    for axis, own in enumerate(window.padding, start=1):
        if callable(own):
            return None
        front, back = added.get(axis, (0, 0))
        padding.append((own[0] + front, own[1] + back))
    return replace(window, padding=tuple(padding))
