"""Cutting a graph where its heavy work waits for a length that depends on data. The rest is planned after that."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from ngcore.ir.graph import Graph, Node, Primitive, Value, ancestors, depends_on_data, placeholder
from ngcore.ir.rewriting import clone, rewrite


class Remainder(NamedTuple):
    """`graph` computes the `results` from the `operands`, which are values of the whole."""

    operands: list[Value]
    graph: Graph
    results: list[Value]


def remainder(graph: Graph, heavy: Container[Primitive]) -> Remainder | None:
    late: set[Node] = set()
    for node in graph.nodes:
        waits = node.primitive in heavy and not node.is_static and depends_on_data(node)
        if waits or (late and any(x.node in late for x in node.inputs)):
            late.add(node)
    if not late:
        return None
    inputs = set(graph.inputs)

    def is_operand(value: Value) -> bool:
        """Arithmetic on lengths is done again, or the rest would not know what it gives."""
        return value in inputs or not (value.node in late or value.is_static or value.entries is not None)

    results = list(dict.fromkeys(y for y in graph.outputs if y.node in late))
    operands = list(dict.fromkeys(x for node in ancestors(results, is_operand) for x in node.inputs if is_operand(x)))
    rest = rewrite(Graph(operands, results), clone, [placeholder(x.type, x.name) for x in operands])
    return Remainder(operands, rest, results)
