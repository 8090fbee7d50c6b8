"""The forward part of a training graph, and the layers in it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from frontends.common.edges import Edges, before, operands
from frontends.common.nodes import Port, SourceNode
from frontends.common.prediction.operators import LAYERS, LOSSES, Use, reads_values, use_of

# What TensorFlow calls a node that is given no name, where that is not its operator's.
_DEFAULT_NAME = re.compile(r"(true|floor)?div|(un)?stack|switch[tf]|predid|to(float|double|int)|hasvalidnonscalarshape")


class Objective(NamedTuple):
    """What one optimiser minimises, and the weights that it changes."""

    losses: Collection[Port]
    trained: Collection[SourceNode]


class ForwardGraph:
    """Without gradients, optimisers, savers and summaries."""

    def __init__(
        self,
        nodes: Iterable[SourceNode],
        inputs: Iterable[Port],
        weights: Iterable[SourceNode],
        names: Mapping[Port, str],
        loss_nodes: Iterable[SourceNode] = (),
    ) -> None:
        """`names` has the tensors that can be fetched. `loss_nodes` are those that a framework's own losses build."""
        self.edges, self.inputs, self.weights, self.names = Edges(nodes), set(inputs), set(weights), names
        self.loss_nodes = {*loss_nodes, *(node for node in self.edges.nodes if use_of(node) in LOSSES)}
        self._sources = {port.node for port in self.inputs}
        self._weighted = self.edges.after_nodes(self.weights, reads_values)
        self._fed = self.edges.after(self.inputs, reads_values)
        self._fed |= self.edges.after_nodes(self._generators(), reads_values)

    def is_data(self, port: Port) -> bool:
        return port in self.inputs or port.node in self._fed

    def is_weighted(self, port: Port) -> bool:
        return port.node in self._weighted

    def has_own_name(self, port: Port) -> bool:
        name = re.sub(r"[\d_:]", "", self.names.get(port, "").rpartition("/")[2]).lower()
        return not port.node.op.lower().startswith(name) and not _DEFAULT_NAME.fullmatch(name)

    def needs(self, ports: Iterable[Port]) -> list[Port]:
        """All that computing them takes, back to the inputs."""
        return before(ports, lambda node: node not in self._sources)

    def values_in(self, ports: Iterable[Port]) -> list[Port]:
        """As `needs`, without the tensors that give only their shapes."""
        return before(ports, lambda node: node not in self._sources and reads_values(node))

    def inputs_of(self, ports: Iterable[Port]) -> set[Port]:
        return self.inputs.intersection(self.values_in(ports))

    def weights_of(self, ports: Iterable[Port]) -> frozenset[SourceNode]:
        return frozenset(port.node for port in self.values_in(ports) if port.node in self.weights)

    def own_weights(self, layer: SourceNode) -> frozenset[SourceNode]:
        return self.weights_of(port for port in operands(layer) if not self.is_data(port))

    def is_layer(self, node: SourceNode, use: Use = Use.PRODUCT) -> bool:
        """Whether it applies something fixed to the data."""
        if use_of(node) is not use or node in self.loss_nodes:
            return False
        # A lookup's table comes first. One in the data picks a step or an action.
        fixed = operands(node)[: 1 if use is Use.LOOKUP else None]
        return node in self._fed and not all(map(self.is_data, fixed))

    def last_layers(self, objective: Objective) -> list[SourceNode]:
        """The trained layers that no other follows on the way to the loss."""
        nodes = dict.fromkeys(port.node for port in before(objective.losses, self.passes_gradients))
        trained = self.edges.after_nodes(objective.trained, lambda node: node not in self._fed and reads_values(node))
        applying = [node for node in nodes if any(port.node in trained for port in operands(node))]
        for use in LAYERS:
            if layers := {node for node in applying if self.is_layer(node, use)}:
                return self._last_of(layers, objective.losses)
        return []

    def passes_gradients(self, node: SourceNode) -> bool:
        """From the prediction's part of the loss, and not from a penalty on the size of an embedding."""
        if use_of(node) is Use.PENALTY and node.inputs:
            copied = before(operands(node)[:1], lambda each: each.op == "Identity")
            return not self.is_layer(copied[0].node, Use.LOOKUP)
        return node not in self._sources and use_of(node) not in (Use.SHAPE, Use.STOP_GRADIENT)

    def _generators(self) -> list[SourceNode]:
        """The layers that take random numbers in place of an input."""
        draws = (node for node in self.edges.nodes if use_of(node) is Use.RANDOM)
        noise = self.edges.after_nodes(draws, lambda node: node not in self._weighted and reads_values(node))
        products = (node for node in self._weighted - self._fed if use_of(node) is Use.PRODUCT)
        return [node for node in products if any(port.node in noise for port in operands(node))]

    def _last_of(self, layers: set[SourceNode], losses: Collection[Port]) -> list[SourceNode]:
        reached = before(losses, lambda node: node not in layers and self.passes_gradients(node))
        nearest = list(dict.fromkeys(port.node for port in reached if port.node in layers))
        earlier = {port.node for port in self.values_in(port for node in nearest for port in operands(node))}
        # In a loop, each layer comes before itself.
        return [node for node in nearest if node not in earlier] or nearest
