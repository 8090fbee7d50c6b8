"""The one depth-first walk, for graphs and for source nodes. It does not recurse: real files hold very long chains."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def post_order(targets: Iterable[_Node], predecessors: Callable[[_Node], Sequence[_Node]]) -> list[_Node]:
    """`targets` and all that leads to them, each after its predecessors unless they form a cycle."""
    order: list[_Node] = []
    visited: set[_Node] = set()
    stack = [(node, False) for node in reversed(list(targets))]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif node not in visited:
            visited.add(node)
            stack.append((node, True))
            stack.extend((earlier, False) for earlier in reversed(predecessors(node)))
    return order
