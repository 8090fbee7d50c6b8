"""Holding the memory that nodes will need against the limit, before any of it is allocated."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ngcore.ir.graph import Node, Value
from ngcore.support import limits


def require_memory(nodes: Sequence[Node], kept: Iterable[Value], besides: int = 0) -> None:
    """For running the nodes in this order, with each result freed after its last reader unless it is `kept`."""
    sizes = {node.outputs[0]: node.outputs[0].type.least_bytes for node in nodes}
    if besides + sum(sizes.values()) <= limits.current().memory:
        return
    freed_after: dict[Value, Node | None] = {x: node for node in nodes for x in node.inputs} | dict.fromkeys(kept)
    held = peak = besides
    for node in nodes:
        held += sizes[node.outputs[0]]
        peak = max(peak, held)
        held -= sum(sizes.get(x, 0) for x in set(node.inputs) if freed_after[x] is node)
    require_bytes(peak)


def require_bytes(size: int) -> None:
    limits.require_within("memory", "the tensors that it holds at one time need", size)
