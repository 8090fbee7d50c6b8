"""Choosing which checks a file keeps, and moving them out of the way of the layers that are to be recognised.

Afterwards, each check that is to be kept is a `check` that some `after` waits for. The rules pass the others over.
"""

from __future__ import annotations

from collections.abc import Collection

from ngcore import ops
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Graph, Node, Value, ancestors
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ir.subgraphs import with_bodies_changed
from ngcore.ops.checks import AFTER, CHECK
from ngcore.ops.control import SWITCH, WHILE
from ngcore.ops.elementwise import CAST
from ngcore.ops.entries import entries
from ngcore.ops.shapes import LENGTH, WITH_LENGTH
from ngcore.ops.slicing import REQUIRE_EQUAL
from ngcore.passes.trip_counts import step_counters
from ngcore.support.dtypes import INT64

_CHECKING = (AFTER, CHECK, REQUIRE_EQUAL, WITH_LENGTH)


class CheckKeeper:
    def __init__(self, inexpressible: Collection[str] = ()) -> None:
        """`inexpressible` are the source nodes that ONNX has no operators for."""
        self._inexpressible = inexpressible
        # The source nodes whose checks the file lacks.
        self.lost: dict[str, None] = {}

    def __call__(self, graph: Graph) -> Graph:
        """The checks outside branches and loops become something that only the outputs wait for."""
        checks: list[Value] = []

        def rule(node: Node, operands: list[Value]) -> Value:
            if node.primitive is AFTER:
                checks.extend(operands[:-1])
                return operands[-1]
            if (check := self._as_check(node, operands)) is not None:
                checks.append(check)
            return self._rebuilt(node, operands)

        if not _has_checks(graph):
            return graph
        graph = rewrite(graph, rule)
        if all(y.dtype == BOX for y in graph.outputs):
            self.lost |= {str(x.node.origin): None for x in checks if not x.is_static}
        return Graph(graph.inputs, [y if y.dtype == BOX else ops.after(y, *checks) for y in graph.outputs])

    def _rebuilt(self, node: Node, operands: list[Value]) -> Value:
        if node.primitive is CHECK:
            return self._check(node, operands[0])
        if not any(map(_has_checks, node.subgraphs)):
            return rebuild(node, operands)
        return with_bodies_changed(node, operands, lambda body: self._in_body(body, node))

    def _in_body(self, body: Graph, owner: Node) -> Graph:
        """Here a check stays where it is. One on lengths would keep a loop from becoming a recurrent operator."""
        places = step_counters(owner.attributes["body"], owner.inputs) if owner.primitive is WHILE else []
        counters = {body.inputs[place] for place in places}
        # A number that is worked out from lengths, such as an offset, is checked as data is.
        computed = {inner for inner, outer in zip(body.inputs, owner.inputs, strict=False) if _is_computed(outer)}

        def rule(node: Node, operands: list[Value]) -> Value:
            result = self._rebuilt(node, operands)
            if node.primitive not in (REQUIRE_EQUAL, WITH_LENGTH) or node.is_static:
                return result
            sources = _sources(node.inputs[node.primitive is WITH_LENGTH :], body)
            if owner.primitive is SWITCH or any(x.entries is None or x in computed for x in sources - counters):
                check = self._as_check(node, operands)
                return result if check is None else ops.after(result, check)
            if not sources or not sources <= counters:
                self.lost[str(node.origin)] = None
            return result

        return rewrite(body, rule)

    def _as_check(self, node: Node, operands: list[Value]) -> Value | None:
        if node.primitive is WITH_LENGTH:
            sizes = [ops.length(operands[0], node.attributes["axes"][0]), operands[1][0]]
        elif node.primitive is REQUIRE_EQUAL:
            sizes = [*operands]
        else:
            return None
        own, wanted = entries(ops.int_vector(sizes))
        return None if own == wanted else self._check(node, ops.equal(*(ops.cast(size, INT64) for size in sizes)))

    def _check(self, node: Node, condition: Value) -> Value:
        """ONNX has no messages, so what one would show is not needed."""
        if self._inexpressible and any(str(x.origin) in self._inexpressible for x in ancestors([condition])):
            self.lost[str(node.origin)] = None
            return ops.constant(True)
        return ops.check(condition, "")


def _is_computed(value: Value) -> bool:
    steps = ancestors([value], stop=lambda x: x.entries is None)
    return any(node.primitive.elementwise and node.primitive is not CAST for node in steps)


def _has_checks(graph: Graph) -> bool:
    return any(node.primitive in _CHECKING or any(map(_has_checks, node.subgraphs)) for node in graph.nodes)


def _sources(values: Collection[Value], body: Graph) -> set[Value]:
    """The body's inputs from whose elements `values` are computed, and the lengths."""
    nodes = ancestors(values, stop=lambda x: x.is_static or x.node.primitive is LENGTH)
    read = {*values, *(x for node in nodes for x in node.inputs)}
    return {x for x in read if x.node.primitive is LENGTH} | read.intersection(body.inputs)
