"""The edges between a model's layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from frontends.common.edges import operands
from frontends.common.nodes import Port, SourceNode
from ngcore.support.traversal import post_order


@dataclass(frozen=True)
class Links:
    """What one of a list of layers is joined to."""

    # The positions in that list of the layers that it reads.
    layers: tuple[int, ...] = ()
    # The model's inputs that it reads, and the model's outputs that it gives.
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()


def links_of(
    layers: Sequence[Sequence[SourceNode]], inputs: Mapping[str, Port], outputs: Mapping[str, Port]
) -> list[Links]:
    """Each layer is given as its nodes. An edge passes through the nodes that are in none."""
    owners = {node: position for position, nodes in enumerate(layers) for node in nodes}
    fed = {port: name for name, port in inputs.items()}

    def sources(ports: Iterable[Port]) -> tuple[list[int], list[str]]:
        reached = post_order(ports, lambda port: () if port in fed or port.node in owners else operands(port.node))
        makers = dict.fromkeys(owners[port.node] for port in reached if port not in fed and port.node in owners)
        return list(makers), [fed[port] for port in reached if port in fed]

    given: list[list[str]] = [[] for _ in layers]
    for name, port in outputs.items():
        for position in sources([port])[0]:
            given[position].append(name)
    links = []
    for position, nodes in enumerate(layers):
        makers, names = sources(port for node in nodes for port in operands(node))
        links.append(Links(tuple(x for x in makers if x != position), tuple(names), tuple(given[position])))
    return links
