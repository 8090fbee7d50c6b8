"""Where a network ends and its loss begins.

From the network's last layer, the search goes along the tensors that every way to the loss passes through. Those
up to the first sign of a loss are the network's. Some of the last may still be the loss's own preparations.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from frontends.common.edges import Edges, before, operands
from frontends.common.nodes import Port, SourceNode
from frontends.common.prediction.graphs import ForwardGraph, Objective
from frontends.common.prediction.operators import PROBABILITIES, Use, reads_values, use_of
from ngcore.support.caching import cached_property

_GUARDS = (Use.CLIP, Use.ADDITION, Use.DIFFERENCE, Use.DIVISION, Use.REARRANGEMENT)


class Stage(NamedTuple):
    """A tensor that every way to the loss passes through, and the nodes between it and the one before."""

    port: Port
    nodes: list[SourceNode]

    @property
    def use(self) -> Use:
        return use_of(self.port.node)


class Ending(NamedTuple):
    """How one of a network's outputs comes about."""

    # From the last layer's result to the prediction.
    path: list[Port]
    # The weights of the layers after it, which judge it as a discriminator does.
    judging: set[SourceNode]


class Loss:
    """One objective's part of the graph."""

    def __init__(self, graph: ForwardGraph, objective: Objective) -> None:
        self.graph, self.trained, self._losses = graph, objective.trained, set(objective.losses)
        self._tensors = before(objective.losses, graph.passes_gradients)
        nodes = dict.fromkeys(port.node for port in self._tensors)
        self.edges = Edges(filter(graph.passes_gradients, nodes))
        self.last_layers = graph.last_layers(objective)
        # Inputs that come in after the last layers are labels, unless the way in which they do says otherwise.
        self.late_inputs = graph.inputs_of(objective.losses) - graph.inputs_of(map(Port, self.last_layers))

    def ending(self, layer: SourceNode) -> Ending | None:
        """None if no tensor between the layer and the loss can be fetched."""
        return _Walk(self, layer).ending()

    def stages(self, start: Port) -> Iterator[Stage]:
        """The last has all the nodes that remain, and stands for the losses together."""
        path = [start]
        while path[-1] not in self._losses:
            path.append(self._onward[path[-1]])
        places = {port: place for place, port in enumerate(path)}
        # Once nothing before a tensor of this path leads to a later one, there is no way around it.
        furthest, nodes, seen = 0, [start.node], set(path)
        for place, port in enumerate(path):
            if furthest == place:
                yield Stage(port, nodes)
                nodes = []
            waiting = [port]
            while waiting:
                furthest = len(path) if (reached := waiting.pop()) in self._losses else furthest
                readers = self.edges.readers.get(reached, [])
                results = {each: None for node in readers for each in self._results[node]}
                nodes += readers
                furthest = max([furthest, *(places.get(each, 0) for each in results)])
                waiting += [each for each in results if each not in seen]
                seen.update(results)
        yield Stage(path[-1], nodes)

    def inputs_around(self, port: Port) -> set[Port]:
        """Those that reach the loss without passing this tensor."""
        return self.graph.inputs.intersection(before(self._losses, lambda x: x is not port.node and reads_values(x)))

    def result_of(self, layer: SourceNode) -> Port:
        return self._results[layer][0]

    @cached_property
    def _results(self) -> dict[SourceNode, list[Port]]:
        results: dict[SourceNode, list[Port]] = {}
        for port in self._tensors:
            results.setdefault(port.node, []).append(port)
        return results

    @cached_property
    def _onward(self) -> dict[Port, Port]:
        """For each tensor, the next on a shortest way to a loss."""
        onward = {port: port for port in self._tensors if port in self._losses}
        waiting = list(onward)
        for port in waiting:
            for operand in operands(port.node) if port.node in self.edges.results else ():
                if operand not in onward:
                    onward[operand] = port
                    waiting.append(operand)
        return onward

    def way(self, start: Port, end: Port) -> list[Port]:
        """Every way from a stage passes through the later ones."""
        path = [start]
        while path[-1] != end:
            path.append(self._onward[path[-1]])
        return path


class _Walk:
    def __init__(self, loss: Loss, layer: SourceNode) -> None:
        self._loss, self._graph = loss, loss.graph
        self._stages = list(loss.stages(loss.result_of(layer)))
        self._own = self._graph.edges.after_nodes([layer], reads_values)

    def ending(self) -> Ending | None:
        count = self._network_length()
        network, rest = self._stages[:count], [node for stage in self._stages[count:] for node in stage.nodes]
        uses = set(map(use_of, rest))
        if not uses.isdisjoint([Use.LOGARITHM, Use.CROSS_ENTROPY]):
            network = self._before_guards(network, has_logarithm=Use.LOGARITHM in uses)
        judging = {each for node in rest if self._graph.is_layer(node) for each in self._graph.own_weights(node)}
        if judging and len(network) > 1 and network[-1].use is Use.CONCATENATION:
            network = network[:-1]  # a discriminator's condition
        named = [stage.port for stage in self._as_others_read(network) if stage.port in self._graph.names]
        judging.difference_update(self._loss.trained)
        return Ending(self._loss.way(network[0].port, named[-1]), judging) if named else None

    def _network_length(self) -> int:
        stages, later = self._stages, range(1, len(self._stages) - 1)
        end = next((i for i in later if any(map(self._is_of_loss, stages[i].nodes))), len(stages) - 1)
        if labelled := next((i for i in range(1, end) if self._takes_labels(stages[i], stages[i + 1 : end])), None):
            # To pick elements by a mask, it flattens them first.
            is_flattened = stages[labelled].use is Use.LOOKUP and stages[labelled - 1].port.node.op == "Reshape"
            return labelled - is_flattened
        if end < len(stages) - 1 or any(map(self._is_of_loss, stages[-1].nodes)):
            return end
        # With nothing to compare it with, a loss only sums the prediction up.
        return next((i for i in later if stages[i].use in (Use.PENALTY, Use.REDUCTION)), end)

    def _others(self, node: SourceNode) -> list[Port]:
        """Its operands that do not come from the last layer."""
        return [port for port in operands(node) if port.node not in self._own]

    def _is_of_loss(self, node: SourceNode) -> bool:
        graph = self._graph
        if node in graph.loss_nodes or self._is_distance(node):
            return True
        if use_of(node) is Use.LOGARITHM:
            return not self._is_compared_as_it_is(node)
        return (graph.is_layer(node) and not self._loss.late_inputs) or self._is_shared(node)

    def _is_distance(self, node: SourceNode) -> bool:
        use, others = use_of(node), self._others(node)
        if (use is Use.DIFFERENCE and others) or (use is Use.ADDITION and any(map(self._graph.is_data, others))):
            return any(use_of(reader) is Use.PENALTY for reader in self._loss.edges.readers.get(Port(node), ()))
        return use is Use.DISTANCE and bool(others)

    def _is_compared_as_it_is(self, logarithm: SourceNode) -> bool:
        """As in a softplus that is spelt out. A loss that takes the logarithm takes the target's too."""
        distances = filter(self._is_distance, self._loss.edges.after_nodes([logarithm]))
        targets = before(port for node in distances for port in self._others(node))
        return bool(targets) and all(use_of(port.node) is not Use.LOGARITHM for port in targets)

    def _is_shared(self, layer: SourceNode) -> bool:
        """Whether it has another network's weights, which apply to other data too, as a discriminator's do."""
        graph, weights = self._graph, self._graph.own_weights(layer)
        if not weights.isdisjoint(self._loss.trained):
            return False
        reads = graph.edges.after_nodes(weights, lambda node: not graph.is_data(Port(node)))
        users = (node for each in reads for node in graph.edges.readers.get(Port(each), ()))
        return any(node.op == layer.op and node not in self._own and node not in reads for node in users)

    def _takes_labels(self, stage: Stage, following: Sequence[Stage]) -> bool:
        """An input that is added to the scores, or masks them before a softmax, is no label unless the loss has it."""
        for node in stage.nodes:
            plain = [port for port in self._others(node) if not self._graph.is_weighted(port)]
            if late := self._graph.inputs_of(plain) & self._loss.late_inputs:
                is_added = use_of(node) in (Use.ADDITION, Use.CONCATENATION)
                is_feature = is_added or any(each.use is Use.SOFTMAX for each in following)
                if not is_feature or not late.isdisjoint(self._loss.inputs_around(stage.port)):
                    return True
        return False

    def _before_guards(self, network: list[Stage], has_logarithm: bool) -> list[Stage]:
        """A loss keeps probabilities away from 0 and 1, and may make them sum to 1 again."""
        count = len(network)
        while count > 1 and self._is_guard(network[count - 1]):
            count -= 1
        if network[count - 1].use in PROBABILITIES:
            guards = (i for i in range(count, len(network)) if network[i].use is not Use.REARRANGEMENT)
            return network[: next(guards, None)]
        while has_logarithm and len(network) > count and self._is_margin(network[-1]):
            network = network[:-1]
        return network

    def _is_margin(self, stage: Stage) -> bool:
        is_bias = any(map(self._graph.is_weighted, self._others(stage.port.node)))
        return stage.use is Use.CLIP or (stage.use is Use.ADDITION and not is_bias)

    def _is_guard(self, stage: Stage) -> bool:
        is_alone = not any(self._graph.is_data(port) for node in stage.nodes for port in self._others(node))
        is_scaling = stage.use is Use.DIVISION and len(stage.nodes) == 1
        # A leaky ReLU is the maximum of two tensors.
        is_activation = stage.use is Use.CLIP and len(stage.nodes) > 1
        return stage.use in _GUARDS and is_alone and not is_scaling and not is_activation

    def _as_others_read(self, network: list[Stage]) -> list[Stage]:
        """What a metric or an output reads is the prediction, and any reshaping or clipping after it the loss's."""
        for count in range(len(network), 0, -1):
            stage = network[count - 1]
            readers = self._graph.edges.readers.get(stage.port, ())
            if any(reads_values(node) and node not in self._loss.edges.results for node in readers):
                return network[:count]
            if stage.use not in (Use.REARRANGEMENT, Use.CLIP):
                break
        while network[1:] and network[-1].port.node.op == "Identity" and not self._graph.has_own_name(network[-1].port):
            network = network[:-1]
        return network
