"""Measuring what inlining would make, before any of it is made. Forty functions can each call the next twice."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ngcore.support import limits

_Callee = TypeVar("_Callee", bound=Hashable)


@dataclass
class _Visit(Generic[_Callee]):
    calls: Iterator[_Callee]
    total_before: int
    depth: int = 1


def require_inlinable(
    calls: Sequence[_Callee], body: Callable[[_Callee], tuple[int, Sequence[_Callee]]]
) -> set[_Callee]:
    """`body` gives a callee's own number of nodes, and the calls among them.

    Returns callees of which every cycle of calls holds one. A call that closes a cycle counts for nothing.
    """
    measured: dict[Hashable, tuple[int, int]] = {}  # nodes and depth
    recursive: set[_Callee] = set()
    visit = _Visit(iter(calls), 0)
    path: dict[Hashable, _Visit[_Callee]] = {None: visit}
    total = 0
    while True:
        if (callee := next(visit.calls, None)) is None:
            finished, inner = path.popitem()
            if not path:
                return recursive
            measured[finished] = total - inner.total_before, inner.depth
            visit = next(reversed(path.values()))
            visit.depth = max(visit.depth, inner.depth + 1)
        elif callee in path:
            recursive.add(callee)
        elif callee in measured:
            size, depth = measured[callee]
            total, visit.depth = total + size, max(visit.depth, depth + 1)
        else:
            size, inner_calls = body(callee)
            visit = path[callee] = _Visit(iter(inner_calls), total)
            total += size
        limits.require_within("inlining", "the number of nodes that inlining its functions adds is at least", total)
        limits.require_within("call_depth", "its calls nest to a depth of at least", len(path) + visit.depth - 2)
