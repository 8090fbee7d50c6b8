"""Folding neighbours into a convolution or a matrix product, on a graph whose channels are last."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value, static_value
from ngcore.ir.matching import matches
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.elementwise import CAST
from ngcore.ops.pooling import MAX_POOL
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import EXPAND_DIMS, LENGTH, TRANSPOSE
from ngcore.ops.slicing import PAD
from ngcore.support.dtypes import FLOAT32, HALVES

_CANCELLING = 100


def is_laid_out(node: Node) -> bool:
    """Whether it is a convolution with channels last. One that a folded branch has just brought in may not be."""
    if node.primitive is not CONVOLUTION:
        return False
    last = ops.Layout.channels_last(node.outputs[0].rank)
    return bool(node.attributes["layout"] == node.attributes["filter"] == last)


def channel_vector(operand: Value, x: Value) -> Value | None:
    """`operand` as a vector along the last axis of `x`, if it is static and varies along no other."""
    if not operand.is_static or not x.rank or operand.rank > x.rank or not isinstance(channels := x.shape[-1], int):
        return None
    if any(size != 1 for size in operand.shape[:-1]) or operand.shape[-1:] not in ((), (1,), (channels,)):
        return None
    # Most have been widened from a vector only to broadcast.
    while operand.node.primitive in (EXPAND_DIMS, TRANSPOSE):
        operand = operand.node.inputs[0]
    if operand.shape == (channels,):
        return operand
    return ops.broadcast_to(ops.merge_axes(operand, 0, operand.rank), [channels])


def _largest(vector: Value) -> float:
    return float(np.abs(static_value(vector)).max(initial=0))


class _ScaledProduct(NamedTuple):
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

    def then(self, node: Node, vector: Value) -> _ScaledProduct | None:
        """This followed by `node`, if that is of the same form."""
        if node.primitive in (ops.add, ops.subtract):
            bias = node.primitive(ops.cast(0, FLOAT32) if self.bias is None else self.bias, vector)
            # Adding and then taking away a huge number is a way to round, which folding would undo.
            cancels = self.bias is not None and _largest(self.bias) > _CANCELLING * (1 + _largest(bias))
            return None if cancels else self._replace(bias=bias)
        scale = node.primitive(ops.cast(1, FLOAT32) if self.scale is None else self.scale, vector)
        # Infinite weights would add up to NaN where the graph as written gives an infinity.
        if not np.isfinite(static_value(scale)).all():
            return None
        return self._replace(scale=scale, bias=None if self.bias is None else node.primitive(self.bias, vector))


def without_scale(weights: Value) -> tuple[Value, Value | None]:
    """Undo `_ScaledProduct.build`: a filter or a matrix as stored, and the scale of each output if any."""
    if weights.node.primitive is ops.multiply:
        stored, scale = weights.node.inputs
        per_output = (*weights.shape[:1], *[1] * (weights.rank - 1)) if weights.rank > 2 else weights.shape[1:]
        if stored.shape == weights.shape and scale.shape == per_output and weights.shape[0] != 1:
            return stored, scale
    return weights, None


def stored_halves(weights: Value) -> Value | None:
    """The same weights as the 16-bit floats that they were widened from, if they were."""
    node = weights.node
    if node.primitive is TRANSPOSE:
        return None if (halves := stored_halves(node.inputs[0])) is None else TRANSPOSE(halves, **node.attributes)
    return node.inputs[0] if node.primitive is CAST and node.inputs[0].dtype in HALVES else None


def _has_static_weights(node: Node) -> bool:
    is_matrix = node.primitive is MATMUL and node.inputs[1].rank == 2 and stored_halves(node.inputs[1]) is None
    is_product = is_laid_out(node) or is_matrix
    return is_product and node.inputs[1].is_static and not node.is_static and node.inputs[1].dtype == FLOAT32


def element_readers(graph: Graph) -> dict[Value, list[Node | None]]:
    """Reading a length does not count: it needs no elements, and is gone once the graph is specialised."""
    readers = graph.consumers()
    for node in graph.nodes:
        if node.primitive is LENGTH:
            readers[node.inputs[0]].remove(node)
    return readers


def fold_scales_and_biases(graph: Graph) -> Graph:
    """Fold any run of per-channel arithmetic, such as a batch norm, into the weights and one bias."""
    read_once = {value for value, readers in element_readers(graph).items() if len(readers) == 1}
    products: dict[Value, _ScaledProduct] = {}
    # For each node that folds: which of its operands the product comes in by.
    sides: dict[Node, int] = {}
    for node in graph.nodes:
        if _has_static_weights(node):
            products[node.outputs[0]] = _ScaledProduct(node)
        elif node.primitive in (ops.add, ops.subtract, ops.multiply, ops.divide) and not node.is_static:
            side = int(node.primitive in (ops.add, ops.multiply) and node.inputs[0].is_static)
            y = node.inputs[side]
            vector = channel_vector(node.inputs[1 - side], y) if y in products and y in read_once else None
            if vector is not None and (longer := products[y].then(node, vector)):
                products[node.outputs[0]], sides[node] = longer, side
                del products[y]

    def rule(node: Node, operands: list[Value]) -> Value:
        if node not in sides:
            return rebuild(node, operands)
        # Up to the last node of a run, the bare product stands in: only its lengths can be read.
        product = operands[sides[node]]
        scaled = products.get(node.outputs[0])
        return product if scaled is None else scaled._replace(product=product.node).build()

    return rewrite(graph, rule) if sides else graph


def fold_zero_padding(graph: Graph) -> Graph:
    """Make zeros that are added just before a convolution, or a max pool that they cannot win, part of its window."""

    def rule(node: Node, operands: list[Value]) -> Value:
        if is_laid_out(node) and not node.is_static:
            pad = operands[0].node
            if window := _window_with(pad, node.attributes["window"]):
                return CONVOLUTION(pad.inputs[0], operands[1], **{**node.attributes, "window": window})
        if node.primitive is MAX_POOL and node.attributes["axes"] == tuple(range(1, operands[0].rank - 1)):
            pad = operands[0].node
            if (window := _window_with(pad, node.attributes["window"])) and _zeros_never_win(pad.inputs[0], window):
                return MAX_POOL(pad.inputs[0], **{**node.attributes, "window": window})
        return rebuild(node, operands)

    return rewrite(graph, rule) if any(node.primitive is PAD for node in graph.nodes) else graph


def _at_least(x: Value, floor: Value) -> Value:
    return ops.maximum(x, floor)


def _zeros_never_win(x: Value, window: ops.Window) -> bool:
    """Whether every window holds a cell of `x`, and `x` comes from a ReLU."""
    floors = (floor for _, floor in matches(x, _at_least) if floor.is_static)
    if not any((static_value(floor) >= 0).all() for floor in floors) or set(window.dilation) != {1}:
        return False
    pads = zip(window.padding, window.size, strict=True)
    return all(not callable(pair) and min(pair) >= 0 and max(pair) < size for pair, size in pads) and 0 not in x.shape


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
