"""The table of a model's layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from frontends.common.driver import needed_nodes, unsupported, with_bodies
from frontends.common.edges import Edges, operands
from frontends.common.nodes import Port
from frontends.common.source import Source, SourceLayer
from frontends.common.specs import TensorSpec
from ngcore.ir.graph import Node
from ngcore.support.traversal import post_order
from ngimport.inspection.costs import flops
from ngimport.inspection.example import Example
from ngimport.pages.links import Links, links_of


@dataclass(frozen=True)
class LayerSummary:
    name: str
    operator: str
    output: TensorSpec
    parameters: int
    # None where it cannot be counted.
    flops: int | None
    # Whether all its operators can be translated.
    supported: bool
    links: Links


def summarise_layers(
    source: Source,
    inputs: Mapping[str, Port],
    outputs: Mapping[str, Port],
    sizes: Mapping[Port, int],
    examples: Sequence[Example],
    declared: Callable[[Port], TensorSpec],
) -> list[LayerSummary]:
    """The layers that data passes through. Each weight in `sizes` counts towards the first one that uses it."""
    edges = Edges(needed_nodes(outputs.values(), set(inputs.values())))
    # A node that only prepares a weight is no layer, unless the model has no inputs and all is like that.
    active = edges.after(inputs.values()) or set(edges.nodes)
    place = {node: index for index, node in enumerate(edges.nodes)}
    layers = [
        layer._replace(nodes=[node for node in layer.nodes if node in place])
        for layer in source.layers(edges.nodes)
        if not active.isdisjoint(layer.nodes)
    ]
    layers.sort(key=lambda layer: max(place[node] for node in layer.nodes))

    values = {port: value for example in examples for port, value in example.values.items()}
    # What is fed in place of an unsupported operator's result was guessed, and is not what that operator gives.
    guessed = {port for example in examples for port in example.part.fed.values()}
    values = {port: value for port, value in values.items() if port not in guessed}
    translated = {node for example in examples for node in example.part.nodes if Port(node) in example.values}
    built: dict[object, list[Node]] = defaultdict(list)
    for example in examples:
        built |= _by_origin(example.nodes)
    unclaimed = set(edges.nodes).difference(*(layer.nodes for layer in layers))
    uncounted = dict(sizes)

    def summary(layer: SourceLayer, links: Links) -> LayerSummary:
        nodes = post_order(layer.nodes, lambda node: [port.node for port in operands(node) if port.node in unclaimed])
        unclaimed.difference_update(nodes)
        result = Port(max(layer.nodes, key=place.__getitem__))
        return LayerSummary(
            name=layer.name,
            operator=layer.op,
            output=TensorSpec.of(values[result].type)
            if result in values
            else source.typical.get(result) or declared(result),
            parameters=sum(uncounted.pop(port, 0) for node in nodes for port in operands(node)),
            flops=flops(each for node in nodes for each in built[node]) if result.node in translated else None,
            supported=not unsupported(source.driver.registry, with_bodies(nodes)),
            links=links,
        )

    return list(map(summary, layers, links_of([layer.nodes for layer in layers], inputs, outputs)))


def _by_origin(nodes: Sequence[Node]) -> dict[object, list[Node]]:
    grouped: dict[object, list[Node]] = defaultdict(list)
    for node in nodes:
        grouped[node.origin].append(node)
    return grouped
