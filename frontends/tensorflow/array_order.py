"""Letting an access to a tensor array see every write that the graph orders before it.

An array's contents travel here in its "flow", which each write passes on. TensorFlow keeps them behind the handle, so
an access that has an older flow, and waits for a write by a control edge, still sees that write.
"""

from __future__ import annotations

import re
from functools import reduce
from operator import or_

from frontends.common.nodes import Port, SourceNode
from frontends.tensorflow.control.scopes import CONDUITS, Scopes
from frontends.tensorflow.flat_graph import FlatGraph, operands, origin

WRITE = re.compile(r"TensorArray(Write|Scatter|Split|Unpack)(V[23])?")
ACCESS = re.compile(rf"{WRITE.pattern}|TensorArray(Read|Gather|Concat|Size|Pack)(V[23])?")


def order_array_writes(graph: FlatGraph, scopes: Scopes) -> None:
    """Repeat on an access's flow the writes that it lacks. No element is written twice, so their order is free."""
    arrays = {
        node: origin(operands(node)[0], CONDUITS)
        for node in graph.nodes
        if ACCESS.fullmatch(node.op) and operands(node)
    }
    # A set of writes is an integer with a bit for each.
    bits = {node: 1 << place for place, node in enumerate(node for node in arrays if WRITE.fullmatch(node.op))}
    preceding: dict[SourceNode, int] = {}
    flowing: dict[SourceNode, int] = {}
    for node in graph.in_order(list(arrays)):
        earlier = reduce(or_, (preceding.get(each, 0) for each in graph.predecessors(node)), 0)
        if node in arrays:
            lacking = earlier & ~flowing.get(operands(node)[-1].node, 0)
            for write in [each for each in bits if lacking & bits[each]] if lacking else ():
                if arrays[write] == arrays[node]:
                    node.inputs[-1] = _repeated(write, node, graph, scopes)
        # A loop's back edges are cut, so nothing shows any longer which of its writes an Exit's flow has.
        has_all = node in arrays or node in scopes.loops
        passed_on = earlier if has_all else reduce(or_, (flowing.get(x.node, 0) for x in operands(node)), 0)
        preceding[node], flowing[node] = earlier | bits.get(node, 0), passed_on | bits.get(node, 0)


def _repeated(write: SourceNode, access: SourceNode, graph: FlatGraph, scopes: Scopes) -> Port:
    if not scopes.of(write) <= scopes.of(access):
        return Port(
            SourceNode(
                write.name, "a TensorArray access that depends on a write in a branch or loop without using its `flow`"
            )
        )
    again = graph.add(write.name, write.op, *operands(write)[:-1], operands(access)[-1])
    return Port(scopes.place(again, beside=access))
