"""The walk that passes, derivatives and export share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import is_
from typing import TypeVar

from ngcore.ir.graph import Graph, Node, Value, ancestors, originating

_Result = TypeVar("_Result")
Rule = Callable[[Node, list[Value]], Value]


def rebuild(node: Node, operands: Sequence[Value]) -> Value:
    """The node's result for new operands; its own result if they are the old ones."""
    if all(map(is_, operands, node.inputs)):
        return node.outputs[0]
    if not node.primitive.simplify and node.outputs[0].entries is None and all(map(_is_alike, operands, node.inputs)):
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
    new = replay_nodes(graph.nodes, rule, dict(zip(graph.inputs, inputs, strict=True)))
    return [new[output] for output in graph.outputs]


def substitute(
    outputs: Iterable[Value], replacements: Mapping[Value, Value], rule: Rule = rebuild
) -> dict[Value, Value]:
    """What becomes of `outputs`, and of each value on the way to them, with other values in the place of some."""
    return replay_nodes(ancestors(outputs, stop=replacements.__contains__), rule, dict(replacements))


def replay_nodes(
    nodes: Iterable[Node], rule: Callable[[Node, list[_Result]], _Result], results: dict[Value, _Result]
) -> dict[Value, _Result]:
    """Add to `results` what `rule` makes of each node and of its operands' results.

    What a rule builds has the node's origin, and a value that it returns has the node's name unless it has its own.
    """
    for node in nodes:
        (old,) = node.outputs
        with originating(node.origin):
            result = results[old] = rule(node, [results[operand] for operand in node.inputs])
        if isinstance(result, Value):
            result.name = result.name or old.name
    return results
