"""Passes that hold for every backend.

None of them folds constants: a value that `is_static` is worked out when a plan first needs it, and
only then, so that no pass leaves a second copy of the weights behind.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX, Several, TupleType, unbox
from ngcore.ir.graph import CONSTANT, Graph, Node, Value, placeholder
from ngcore.ir.rewriting import COMPARED_SIZE, rebuild, rewrite
from ngcore.ops.shapes import LENGTH, SYMBOL_LENGTH
from ngcore.support.dtypes import Array
from ngcore.support.errors import ShapeError

Lengths = tuple[Any, ...]

# One node in so many must go.
_WORTH_A_PASS = 16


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


def expand_composites(graph: Graph, is_kept: Callable[[Node], bool] = lambda node: False) -> Graph:
    """The body of a branch or a loop is expanded when it is compiled."""

    def rule(node: Node, operands: list[Value]) -> Value:
        if node.primitive.expand and node in expanded:
            return node.primitive.expand(*operands, **node.attributes)
        return rebuild(node, operands)

    # An expansion may be built of other composites.
    while expanded := {node for node in graph.nodes if node.primitive.expand and not is_kept(node)}:
        graph = rewrite(graph, rule)
    return graph


def identity(node: Node, operands: Iterable[Hashable]) -> Hashable:
    """Equal for nodes that must give equal results, given something to tell their operands by."""
    if node.primitive is CONSTANT:
        array = node.attributes["array"]
        by_contents = array.size <= COMPARED_SIZE and not array.dtype.hasobject
        return (node.outputs[0].type, array.tobytes()) if by_contents else node
    return (node.primitive, *operands, *node.attributes.items()) if node.is_pure else node


def merge_common_subexpressions(graph: Graph) -> Graph:
    seen: dict[Hashable, Value] = {}

    def rule(node: Node, operands: list[Value]) -> Value:
        if (result := seen.get(key := identity(node, map(id, operands)))) is None:
            result = seen[key] = rebuild(node, operands)
        return result

    return rewrite(graph, rule)


def share_lengths(graph: Graph) -> Graph:
    """Exporters read the same lengths again in every layer, which can be a third of the nodes that a pass must walk."""
    first: dict[Hashable, Value] = {}
    earlier: dict[Node, Value] = {}
    # What only moves lengths around, and so takes no check along when it goes.
    moves: set[Node] = set()
    needed = {x for node in graph.nodes if node.primitive is not LENGTH for x in node.inputs}
    for node in graph.nodes:
        (y,) = node.outputs
        if y.entries is None or node.primitive.elementwise:
            continue
        if all(x in needed if node.primitive is LENGTH else x.is_static or x.node in moves for x in node.inputs):
            moves.add(node)
            if (same := first.setdefault((y.type, *y.entries.flat), y)) is not y:
                earlier[node] = same
    new: dict[Value, Value] = {}

    def rule(node: Node, operands: list[Value]) -> Value:
        result = new[node.outputs[0]] = new[earlier[node]] if node in earlier else rebuild(node, operands)
        return result

    return rewrite(graph, rule) if len(earlier) * _WORTH_A_PASS > len(graph.nodes) else graph


def lengths_of(array: Array) -> Lengths:
    """What a plan is made for: a tensor's shape, or those of a tuple's items. Lists change too often to plan for."""
    if array.dtype.hasobject and array.dtype == BOX and isinstance(contents := unbox(array), Several):
        return tuple(map(lengths_of, contents.items))
    return array.shape


def _with_lengths(type: TensorType, lengths: Lengths) -> TensorType:
    if isinstance(type, TupleType):
        return TupleType(tuple(_with_lengths(*pair) for pair in zip(type.items, lengths, strict=True)))
    if type.shape == lengths:
        return type
    return TensorType(type.dtype, tuple(axis.resized(size) for axis, size in zip(type.axes, lengths, strict=True)))


def specialize(graph: Graph, lengths: Sequence[Lengths]) -> Graph:
    """Run every type rule again with the inputs' real lengths, or sampled symbols. Shape arithmetic becomes known."""
    types = [_with_lengths(value.type, own) for value, own in zip(graph.inputs, lengths, strict=True)]
    inputs = [x if type == x.type else placeholder(type, x.name) for x, type in zip(graph.inputs, types, strict=True)]
    return rewrite(graph, inputs=inputs)
