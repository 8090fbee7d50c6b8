"""The tensors that a training graph computes for its users, beside those that enter the loss."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from frontends.common.edges import before, operands
from frontends.common.nodes import Port, SourceNode
from frontends.common.prediction.graphs import ForwardGraph
from frontends.common.prediction.operators import PROBABILITIES, Use, reads_values, use_of


def readouts(
    graph: ForwardGraph, scores: Collection[Port], unread: Collection[Port], foreign: Collection[SourceNode]
) -> list[Port]:
    """Probabilities, decisions and the like. None needs another input, a `foreign` node or more random numbers."""
    edges, needed = graph.edges, graph.needs(scores)
    network = {port.node for port in needed}
    others = [node for node in edges.nodes if node not in network]
    unfed = graph.inputs.difference(needed)
    labelled = edges.after(unfed) | {port.node for port in unfed if port.node not in network}
    barred = [node for node in others if node in foreign or use_of(node) in (Use.RANDOM, Use.LOGARITHM)]
    excluded = labelled | edges.after_nodes([*barred, *graph.loss_nodes.difference(network)])
    learned = edges.after_nodes((node for node in network if graph.is_weighted(Port(node))), reads_values)
    scored = edges.after(scores, reads_values)
    # A decoder, or a layer that training does without, as it does with the full softmax when it samples.
    decoded = edges.after_nodes(node for node in others if node in graph.weights or graph.is_layer(node))

    free = (port.node for port in graph.names if port.node in scored and port.node not in labelled)
    earlier = set(graph.values_in(port for node in free if reads_values(node) for port in operands(node)))

    def is_readout(port: Port) -> bool:
        if port in unread:
            return port.node in scored or port.node in decoded or graph.has_own_name(port)
        # It goes on into a metric, and nowhere else.
        is_last = port not in earlier and any(map(reads_values, edges.readers.get(port, ())))
        return is_last and port.node in scored and (port.node in decoded or graph.has_own_name(port))

    ports = (port for port in graph.names if port.node in learned and graph.is_data(port))
    ends = [port for port in ports if is_readout(port) and not _is_statistic(graph, port)]
    probabilities = [port for score in scores for port in _probabilities(graph, score)]
    return [port for port in (*probabilities, *ends) if port in graph.names and port.node not in excluded]


def _probabilities(graph: ForwardGraph, score: Port) -> Iterator[Port]:
    """Its softmax or sigmoid, in the shape that is used."""
    edges = graph.edges
    reshaped = edges.after([score], lambda node: use_of(node) is Use.REARRANGEMENT)
    for port in (score, *(Port(node) for node in edges.nodes if node in reshaped)):
        for node in edges.readers.get(port, ()):
            if use_of(node) in PROBABILITIES:
                readers = edges.readers.get(Port(node), [])
                is_reshaped = len(readers) == 1 and readers[0].op == "Reshape" and readers[0] not in graph.loss_nodes
                yield Port(readers[0] if is_reshaped else node)


def _is_statistic(graph: ForwardGraph, port: Port) -> bool:
    """Whether it is a sum, a mean or an extreme, which someone watched during training."""

    def is_unary(node: SourceNode) -> bool:
        return sum(map(graph.is_data, operands(node))) == 1 and not graph.is_layer(node) and node.op != "ArgMax"

    behind = before([port], lambda node: is_unary(node) and use_of(node) not in PROBABILITIES)
    return any(use_of(each.node) is Use.REDUCTION and graph.is_data(each) for each in behind)
