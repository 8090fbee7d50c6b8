"""The walk that passes, derivatives and export share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import is_
from typing import TypeVar

from ngcore.ir.graph import Graph, Node, Value, ancestors, originating, set_origin
from ngcore.ir.lengths import SignedSymbol
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error

_Result = TypeVar("_Result")
Rule = Callable[[Node, list[Value]], Value]

# Larger constants are compared by identity, which reads none of a mapped file.
COMPARED_SIZE = 64


def rebuild(node: Node, operands: Sequence[Value]) -> Value:
    """The node's result for new operands; its own result if they are the old ones."""
    if all(map(is_, operands, node.inputs)):
        return node.outputs[0]
    if not (node.primitive.simplify or node.is_static) and all(map(_is_alike, operands, node.inputs)):
        entries = node.outputs[0].entries
        # A symbol for an element of the old operands does not stand for one of the new.
        if entries is None or not any(isinstance(entry, SignedSymbol) for entry in entries.flat):
            return clone(node, operands)
    return node.primitive(*operands, **node.attributes)


def _is_alike(new: Value, old: Value) -> bool:
    """Whether no type rule can tell them apart."""
    if new is old:
        return True
    if not (new.type is old.type or new.type == old.type):
        return False
    if new.is_static or old.is_static:
        return _are_equal_numbers(new.array, old.array)
    if new.entries is None or old.entries is None:
        return new.entries is old.entries
    return new.entries is old.entries or bool(new.entries.tolist() == old.entries.tolist())


def _are_equal_numbers(new: Array | None, old: Array | None) -> bool:
    if new is None or old is None or new.size > COMPARED_SIZE or new.dtype.hasobject:
        return False
    return new.tobytes() == old.tobytes()


def clone(node: Node, operands: Sequence[Value]) -> Value:
    """The same node on operands of the same types, without running its rules again."""
    (old,) = node.outputs
    if node.is_static:
        return old
    (new,) = Node(node.primitive, operands, node.attributes, old.type).outputs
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
    result_of = results.__getitem__
    with originating(None):
        for node in nodes:
            (old,) = node.outputs
            set_origin(node.origin)
            try:
                result = results[old] = rule(node, list(map(result_of, node.inputs)))
            except Error as error:
                error.within(node.origin)
                raise
            if isinstance(result, Value) and not result.name:
                result.name = old.name
    return results
