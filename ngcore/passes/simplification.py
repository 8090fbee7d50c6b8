"""Passes that hold for every backend.

None of them folds constants: a value that `is_static` is worked out when a plan first needs it, and
only then, so that no pass leaves a second copy of the weights behind.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ngcore.axes import TensorType
from ngcore.dtypes import STRING, Ints
from ngcore.errors import ShapeError
from ngcore.graph import Graph, Node, Value
from ngcore.ops.shapes import LENGTH, SYMBOL_LENGTH
from ngcore.passes.rewriting import rebuild, rewrite
from ngcore.primitive import CONSTANT, inlining_composites, placeholder

# Larger constants are compared by identity, which reads none of a mapped file.
_COMPARED_SIZE = 64


def bind_symbols(graph: Graph) -> Graph:
    """Read each length that was asked for by its symbol from an input that has it."""
    carriers = {size: (value, axis) for value in graph.inputs for axis, size in enumerate(value.shape)}

    def rule(node: Node, operands: list[Value]) -> Value:
        if node.primitive is not SYMBOL_LENGTH:
            return rebuild(node, operands)
        if (symbol := node.attributes["symbol"]) not in carriers:
            raise ShapeError(f"no input sets the length of axis {symbol}", "Broadcast to a tensor that has the axis.")
        value, axis = carriers[symbol]
        return LENGTH(value, axis=axis)

    return rewrite(graph, rule) if any(node.primitive is SYMBOL_LENGTH for node in graph.nodes) else graph


def expand_composites(graph: Graph) -> Graph:
    def rule(node: Node, operands: list[Value]) -> Value:
        return node.primitive(*operands, **node.attributes) if node.primitive.expand else rebuild(node, operands)

    with inlining_composites():
        return rewrite(graph, rule)


def merge_common_subexpressions(graph: Graph) -> Graph:
    seen: dict[Hashable, Value] = {}

    def rule(node: Node, operands: list[Value]) -> Value:
        key: Hashable
        if not node.primitive.pure:
            key = node
        elif node.primitive is not CONSTANT:
            key = (node.primitive, *map(id, operands), *node.attributes.items())
        elif (array := node.attributes["array"]).size <= _COMPARED_SIZE and array.dtype != STRING:
            key = (node.outputs[0].type, array.tobytes())
        else:
            key = node
        if key not in seen:
            seen[key] = rebuild(node, operands)
        return seen[key]

    return rewrite(graph, rule)


def specialize(graph: Graph, shapes: Sequence[Ints]) -> Graph:
    """Run every type rule again with the inputs' real lengths. Shape arithmetic becomes static."""
    inputs = []
    for value, shape in zip(graph.inputs, shapes, strict=True):
        axes = tuple(axis.resized(size) for axis, size in zip(value.axes, shape, strict=True))
        inputs.append(value if value.shape == shape else placeholder(TensorType(value.dtype, axes), value.name))
    return rewrite(graph, inputs=inputs)
