"""The walk that every pass shares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import is_

from ngcore.ir.graph import Graph, Node, Value, originating

Rule = Callable[[Node, list[Value]], Value]


def rebuild(node: Node, operands: Sequence[Value]) -> Value:
    """The node's result for new operands; its own result if they are the old ones."""
    if all(map(is_, operands, node.inputs)):
        return node.outputs[0]
    if not (node.primitive.simplify or node.primitive.track) and all(map(_is_alike, operands, node.inputs)):
        return clone(node, operands)
    return node.primitive(*operands, **node.attributes)


def _is_alike(new: Value, old: Value) -> bool:
    """Whether no type rule can tell them apart."""
    is_opaque = not (new.is_static or old.is_static) and new.entries is None and old.entries is None
    return new is old or (is_opaque and (new.type is old.type or new.type == old.type))


def clone(node: Node, operands: Sequence[Value]) -> Value:
    """The same node on operands of the same types, without running its rules again."""
    (old,) = node.outputs
    if node.is_static:
        return old
    (new,) = Node(node.primitive, operands, node.attributes, [old.type]).outputs
    new.entries = old.entries
    return new


def copy(node: Node, operands: Sequence[Value]) -> Value:
    """Like `rebuild`, but only a static node is ever reused."""
    return node.outputs[0] if node.is_static else node.primitive(*operands, **node.attributes)


def rewrite(graph: Graph, rule: Rule = rebuild, inputs: Sequence[Value] | None = None) -> Graph:
    """Replace each node, in order, by what `rule` makes of it and of its already rewritten operands."""
    inputs = graph.inputs if inputs is None else inputs
    return Graph(inputs, replay(graph, rule, inputs))


def replay(graph: Graph, rule: Rule, inputs: Sequence[Value]) -> list[Value]:
    """The graph's outputs, built on `inputs`."""
    new = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        (old,) = node.outputs
        with originating(node.origin):
            result = new[old] = rule(node, [new[operand] for operand in node.inputs])
        result.name = result.name or old.name
    return [new[output] for output in graph.outputs]
