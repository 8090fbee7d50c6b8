"""The one depth-first walk, for graphs and for source nodes. It does not recurse: real files hold very long chains."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def post_order(
    targets: Iterable[_Node],
    predecessors: Callable[[_Node], Sequence[_Node]],
    stop: Callable[[_Node], bool] | None = None,
) -> list[_Node]:
    """`targets` and all that leads to them, each after its predecessors unless they form a cycle.

    What `stop` accepts is left out, and nothing is reached through it.
    """
    order: list[_Node] = []
    visited: set[_Node] = set()
    path: list[_Node] = []
    unseen = [iter(targets)]  # for the start, and then for each node of the path
    while unseen:
        for node in unseen[-1]:
            if node not in visited and not (stop and stop(node)):
                visited.add(node)
                if earlier := predecessors(node):
                    path.append(node)
                    unseen.append(iter(earlier))
                    break
                order.append(node)
        else:
            unseen.pop()
            if path:
                order.append(path.pop())
    return order
