"""The calls of a graph's functions, for measuring them before they are inlined."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from frontends.common.inlining_limits import require_inlinable
from frontends.tensorflow.control.expansion import EXPANSIONS

# These call the function in their attribute `f`. Batching requests together changes no request's result.
CALLS = ("PartitionedCall", "StatefulPartitionedCall", "BatchFunction")


@dataclass(frozen=True, eq=False)
class _Site:
    """A function, and the functions that its attributes stand for."""

    name: str
    bound: Mapping[str, tuple[_Site, ...]]


def check_calls(nodes: Iterable[Any], functions: Mapping[str, Any]) -> set[str]:
    """Returns functions of which every cycle of calls holds one."""
    known: dict[object, _Site] = {}

    def site(name: str, attributes: Mapping[str, Any], outer: Mapping[str, tuple[_Site, ...]]) -> _Site:
        bound = {key: sites for key in sorted(attributes) if (sites := named_by(attributes[key], outer))}
        return known.setdefault((name, *bound.items()), _Site(name, bound))

    def named_by(attribute: Any, outer: Mapping[str, tuple[_Site, ...]]) -> tuple[_Site, ...]:
        if attribute.placeholder:
            return outer.get(attribute.placeholder, ())
        stated = [attribute.func] if attribute.HasField("func") else attribute.list.func
        return tuple(site(each.name, each.attr, outer) for each in stated if each.name in functions)

    def calls_in(body: Iterable[Any], outer: Mapping[str, tuple[_Site, ...]]) -> list[_Site]:
        found: list[_Site] = []
        for node in body:
            if node.op in EXPANSIONS or node.op in CALLS:
                found += (each for attribute in node.attr.values() for each in named_by(attribute, outer))
            elif node.op in functions:
                found.append(site(node.op, node.attr, outer))
        return found

    def measure(callee: _Site) -> tuple[int, list[_Site]]:
        function = functions[callee.name]
        # Each argument and each result becomes a node too.
        edges = len(function.signature.input_arg) + len(function.signature.output_arg)
        return len(function.node_def) + edges, calls_in(function.node_def, callee.bound)

    return {each.name for each in require_inlinable(calls_in(nodes, {}), measure)}
