"""Cutting a model into layers, at the tensors that were recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from frontends.common.driver import needed_nodes
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source, SourceLayer
from ngcore.support.errors import Error
from ngcore.support.traversal import post_order
from ngimport.comparison.lineage import only_moves


@dataclass(frozen=True)
class Piece:
    """A layer, with whatever else must be computed to get from the nearest known tensors to its results."""

    name: str
    operator: str
    # The model's feeds, and recorded results of other layers.
    inputs: list[Port]
    # Those of its results that are both used and recorded.
    outputs: list[Port]
    # The other layers that it includes, for want of their results.
    includes: list[str]
    nodes: Sequence[SourceNode]


def divide(source: Source, outputs: Collection[Port], fed: Collection[Port], recorded: Collection[Port]) -> list[Piece]:
    """The layers between `fed` and `outputs`, in graph order."""
    nodes = needed_nodes(outputs, fed)
    constant = _constant_nodes(nodes, fed)
    layers = named_layers(source, outputs, fed)
    names = [layer.name for layer in layers]
    owners = {node: name for name, layer in zip(names, layers, strict=True) for node in layer.nodes}
    # An unused result may hold anything, as the statistics of a batch norm do outside training.
    used = {*outputs, *(port for node in nodes for port in node.inputs)}
    results: dict[str, list[Port]] = {name: [] for name in names}
    for port in recorded:
        if port in used and port not in fed and port.node in owners:
            results[owners[port.node]].append(port)
    known = {*fed, *(port for ports in results.values() for port in ports)}

    pieces = []
    for name, layer in zip(names, layers, strict=True):
        known.difference_update(results[name])
        inside = needed_nodes(results[name], known)
        inputs = dict.fromkeys(port for node in inside for port in node.inputs if port and port in known)
        known.update(results[name])
        # Constants that the recording lacks are weights like any other, and belong to their reader.
        others = dict.fromkeys(owners.get(node, name) for node in inside if node not in constant)
        includes = [each for each in others if each != name]
        pieces.append(Piece(name, layer.op, list(inputs), results[name], includes, layer.nodes))
    return pieces


def named_layers(source: Source, outputs: Collection[Port], fed: Collection[Port]) -> list[SourceLayer]:
    """In graph order, each with a name of its own."""
    nodes = needed_nodes(outputs, fed)
    layers = _in_graph_order(source, _without_carriers(source, source.layers(nodes), _constant_nodes(nodes, fed)))
    return [layer._replace(name=name) for name, layer in zip(_distinct(x.name for x in layers), layers, strict=True)]


def _constant_nodes(nodes: Sequence[SourceNode], fed: Collection[Port]) -> dict[SourceNode, None]:
    """Those that depend on no feed, in the order given."""
    constant: dict[SourceNode, None] = {}
    for node in nodes:
        if all(port not in fed and port.node in constant for port in node.inputs if port):
            constant[node] = None
    return constant


def _without_carriers(
    source: Source, layers: Iterable[SourceLayer], constant: Mapping[SourceNode, None]
) -> list[SourceLayer]:
    """Leave out what only brings a weight to its reader, so that a changed weight is the reader's fault."""
    values: dict[Port, Any] = {}
    # What cannot be translated stays a layer, and fails in its turn.
    with suppress(Error):
        source.driver.translate(list(constant), values, [])

    def is_carrier(layer: SourceLayer) -> bool:
        if not all(node in constant for node in layer.nodes):
            return False
        ports = [Port(node, output) for node in layer.nodes for output in range(node.output_count)]
        # A frontend's wrapper, like a value itself, has its graph value under `value`.
        made = [values[port].value for port in ports if hasattr(values.get(port), "value")]
        # Some dequantising is plain arithmetic in the graph, as TensorFlow's, so only the operator's name shows it.
        dequantizes = "dequantize" in layer.op.lower()
        return bool(made) and (dequantizes or all(only_moves(value, layer.nodes) for value in made))

    return [layer for layer in layers if not is_carrier(layer)]


def _in_graph_order(source: Source, layers: Sequence[SourceLayer]) -> list[SourceLayer]:
    """The file's order, as far as that puts each layer after those that it reads."""
    places = {node: place for place, node in enumerate(source.nodes)}
    members = {node: layer.nodes for layer in layers for node in layer.nodes}
    by_first = {layer.nodes[0]: layer for layer in layers}

    def read_by(node: SourceNode) -> list[SourceNode]:
        """A layer's first node stands for all of it."""
        makers = (port.node for member in members.get(node, [node]) for port in member.inputs if port)
        return [members.get(maker, [maker])[0] for maker in makers]

    order = post_order(sorted(by_first, key=lambda node: places.get(node, len(places))), read_by)
    return [by_first[node] for node in order if node in by_first]


def _distinct(names: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return numbered
