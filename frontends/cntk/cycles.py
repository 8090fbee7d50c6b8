"""Finding the cycles among a model's nodes. CNTK has no loop construct: a recurrence is a cycle through a delay."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from frontends.cntk.dynamic_axes import DELAYS
from frontends.common.driver import needed_nodes
from frontends.common.nodes import Port, SourceNode
from ngcore.support.errors import Error


def components(nodes: Sequence[SourceNode], given: Collection[Port]) -> list[list[SourceNode]]:
    """The strongly connected components, each after those that it reads. `nodes` is as `needed_nodes` lists them.

    That order is the first half of Kosaraju's algorithm. Going through it backwards, the readers of a node that are
    not yet taken, and their readers, make up the node's component.
    """
    readers: dict[SourceNode, list[SourceNode]] = {node: [] for node in nodes}
    for node in nodes:
        for port in node.inputs:
            if port and port not in given:
                readers[port.node].append(node)
    found, taken = [], set()
    for first in reversed(nodes):
        if first not in taken:
            taken.add(first)
            found.append(members := [first])
            for member in members:
                fresh = [reader for reader in dict.fromkeys(readers[member]) if reader not in taken]
                taken.update(fresh)
                members += fresh
    return found[::-1]


def is_cycle(members: Sequence[SourceNode], given: Collection[Port]) -> bool:
    return len(members) > 1 or any(port and port.node is members[0] and port not in given for port in members[0].inputs)


def step_order(members: Sequence[SourceNode], outside: Collection[Port]) -> list[SourceNode]:
    """A cycle's nodes other than its delays, each after those that it reads in the same step."""
    delays = [node for node in members if node.op in DELAYS]
    ready = {*outside, *map(Port, delays)}
    order = needed_nodes((port for node in delays or members for port in node.inputs if port), ready)
    for node in order:
        if any(port and port not in ready for port in node.inputs):
            raise _no_recurrence(node, "it is on a cycle that passes through no PastValue or FutureValue")
        ready.update(Port(node, index) for index in range(node.output_count))
    for delay in delays:
        offset = delay.attributes.get("offset")
        if len(delay.inputs) != 2 or delay.inputs[1] not in outside:
            raise _no_recurrence(delay, "it is on a cycle, and takes no initial value from outside it")
        if not isinstance(offset, int) or offset < 1:
            raise _no_recurrence(delay, f"it is on a cycle, and its offset is {offset}")
        if delay.op != delays[0].op:
            raise _no_recurrence(delay, f"it is on a cycle with {delays[0]}, which steps the other way")
    return order


def _no_recurrence(node: SourceNode, reason: str) -> Error:
    error = Error(f"{reason}, so the cycle is not a recurrence")
    error.within(node)
    return error
