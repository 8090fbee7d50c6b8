"""The bodies of branches and loops: tracing one from a Python function, and inlining it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Graph, Node, Value, ancestors, next_serial, placeholder
from ngcore.ir.rewriting import clone, copy, replay, rewrite
from ngcore.support.limits import nested
from ngcore.support.records import record

Function = Callable[..., Sequence[Value]]


class Subgraph(Graph):
    """Its inputs are its parameters, then the values that it captures from the enclosing graph."""

    def inlined(self, *operands: Value) -> Sequence[Value]:
        """Build the same nodes on `operands`. Only static ones are reused, so all others belong to the caller."""
        return replay(self, copy, operands)


def changed_bodies(node: Node, change: Callable[[Subgraph], Graph]) -> dict[str, Any]:
    """The attributes of a branch or a loop, with what `change` makes of each subgraph."""

    def changed(given: Any) -> Any:
        if type(given) is tuple:
            return tuple(map(changed, given))
        return Subgraph((new := change(given)).inputs, new.outputs) if isinstance(given, Subgraph) else given

    return {name: changed(given) for name, given in node.attributes.items()}


def with_bodies_changed(node: Node, operands: Sequence[Value], change: Callable[[Graph], Graph]) -> Value:
    """A branch or a loop on `operands` that is not traced again, so `change` must keep the subgraphs' types."""
    return node.primitive.build(*operands, **changed_bodies(node, change))


@record
class Trace:
    parameters: list[Value]
    results: list[Value]
    captured: list[Value]


def trace(function: Function, types: Sequence[TensorType]) -> Trace:
    """Call `function` on placeholders. What it builds is inside the subgraph, and what it only reads is captured.

    Static values are never captured: weights stay constants inside, for the kernels to pack.
    """
    start = next_serial()
    parameters = [placeholder(type) for type in types]
    with nested():
        results = list(function(*parameters))
    inside = ancestors(results, stop=lambda value: value.is_static or value.node.serial < start)
    read = [*results, *(operand for node in inside for operand in node.inputs)]
    return Trace(parameters, results, list(dict.fromkeys(x for x in read if not x.is_static and x.node.serial < start)))


def close(*traces: Trace) -> tuple[list[Subgraph], list[Value]]:
    """Subgraphs that all take the same captured values, and those values."""
    captured = list(dict.fromkeys(value for each in traces for value in each.captured))
    subgraphs = []
    for each in traces:
        own = [*each.parameters, *(placeholder(value.type, value.name) for value in captured)]
        # A capture may carry what is known of its elements, which a placeholder would lose.
        for new, old in zip(own[len(each.parameters) :], captured, strict=True):
            new.entries = old.entries
        # Building its nodes anew would trace every inner subgraph again.
        closed = rewrite(Graph([*each.parameters, *captured], each.results), clone, own)
        subgraphs.append(Subgraph(closed.inputs, closed.outputs))
    return subgraphs, captured
