"""The stretches of a model that lie between its unsupported operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from frontends.common.driver import needed_nodes, unsupported
from frontends.common.edges import Edges, before, operands
from frontends.common.nodes import Port, SourceNode
from frontends.common.prediction.operators import Use, reads_values, use_of
from frontends.common.source import Source

# Of the weights. A smaller part says nothing about the model.
_FAIR_SHARE = 0.1


class Part(NamedTuple):
    # Results of unsupported operators, which have to be fed.
    fed: dict[str, Port]
    fetched: dict[str, Port]
    nodes: list[SourceNode]


def supported_parts(source: Source, inputs: Mapping[str, Port], outputs: Mapping[str, Port]) -> list[Part]:
    """In the model's order. If every operator is supported, the one part is the whole."""
    given = set(inputs.values())
    edges = Edges(needed_nodes(outputs.values(), given))
    barriers = {node for node in edges.nodes if unsupported(source.driver.registry, [node])}
    if not barriers:
        return [Part({}, dict(outputs), edges.nodes)]
    feedable = {port for node in barriers for port in edges.results[node]} & source.names.keys()
    computed = edges.after(given | feedable) - barriers

    # The most barriers on any path to a node. A part ends where this rises.
    depth: dict[SourceNode, int] = {}
    for node in edges.nodes:
        depth[node] = max((depth.get(port.node, 0) for port in operands(node)), default=0) + (node in barriers)
    ends = {
        source.names[port]: port
        for port, readers in edges.readers.items()
        if port.node in computed and port in source.names and any(depth[node] > depth[port.node] for node in readers)
    }
    ends = {name: port for name, port in ends.items() if port not in outputs.values()}
    ends |= {name: port for name, port in outputs.items() if port.node in computed}

    parts = []
    for level in sorted({depth[port.node] for port in ends.values()}):
        fetched = {name: port for name, port in ends.items() if depth[port.node] == level}
        nodes = needed_nodes(fetched.values(), given | feedable)
        fed = {source.names[port]: port for node in nodes for port in operands(node) if port in feedable}
        if barriers.isdisjoint(nodes):
            parts.append(Part(fed, fetched, nodes))
    return parts


def main_part(
    parts: Sequence[Part], inputs: Mapping[str, Port], outputs: Mapping[str, Port], sizes: Mapping[Port, int]
) -> Part | None:
    """The whole, or else the part that applies the most weights to its inputs, if that is a fair share of them."""

    def applied(part: Part) -> tuple[int, int]:
        edges = Edges(part.nodes)
        fed = edges.after([*inputs.values(), *part.fed.values()], reads_values)
        read = before(port for node in fed for port in operands(node))
        work = sum(use_of(node) is not Use.REARRANGEMENT for node in fed)
        return sum(sizes.get(port, 0) for port in read if port.node in edges.results), work

    if len(parts) == 1 and not parts[0].fed and parts[0].fetched == outputs:
        return parts[0]
    if not parts:
        return None
    weights, work = applied(best := max(parts, key=applied))
    return best if work and weights >= _FAIR_SHARE * sum(sizes.values()) else None
