"""The networks that a graph trains, each with the tensors that a user would take from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from frontends.common.nodes import Port, SourceNode
from frontends.common.prediction.graphs import ForwardGraph, Objective
from frontends.common.prediction.loss_start import Ending, Loss
from frontends.common.prediction.operators import LAYERS, Use, use_of
from frontends.common.prediction.readouts import readouts


class Network(NamedTuple):
    # What enters the loss, and then what else is computed from the same inputs.
    scores: list[Port]
    readouts: list[Port]
    objectives: list[Objective]


class _Score(NamedTuple):
    ending: Ending
    objective: Objective
    inputs: set[Port]
    labels: set[Port]
    weights: frozenset[SourceNode]


def trained_networks(graph: ForwardGraph, objectives: Sequence[Objective], unread: Collection[Port]) -> list[Network]:
    """Several if they take different inputs, or are rivals for the same labels."""
    losses = [Loss(graph, objective) for objective in objectives]
    scores = _without_copies(_without_judges(_scores(graph, losses, objectives)))
    trained = {node for objective in objectives for node in objective.trained}
    ports = (Port(node) for loss in losses for node in loss.edges.nodes)
    in_training = {port.node for port in ports if graph.is_data(port) and graph.is_weighted(port)}
    sharing = Counter(score.weights for score in scores)
    networks = []
    for group in _groups(scores):
        best = [
            _for_inference(graph, score, trained, in_training) if sharing[score.weights] == 1 else score.ending.path[-1]
            for score in group
        ]
        own = {node for score in group for node in score.objective.trained}
        extra = readouts(graph, best, unread, in_training | (graph.weights - own))
        networks.append(Network(best, extra, [score.objective for score in group]))
    return networks


def _scores(graph: ForwardGraph, losses: Sequence[Loss], objectives: Sequence[Objective]) -> list[_Score]:
    scores: dict[Port, _Score] = {}
    for loss, objective in zip(losses, objectives, strict=True):
        for ending in filter(None, map(loss.ending, loss.last_layers)):
            if (port := ending.path[-1]) not in scores:
                inputs = graph.inputs_of([port])
                scores[port] = _Score(ending, objective, inputs, loss.late_inputs - inputs, graph.weights_of([port]))
    return [scores[port] for port in graph.names if port in scores]


def _without_judges(scores: list[_Score]) -> list[_Score]:
    """A discriminator or a critic is part of another network's loss."""
    judging = {node for score in scores for node in score.ending.judging}
    return [score for score in scores if judging.isdisjoint(score.weights)] or scores


def _without_copies(scores: list[_Score]) -> list[_Score]:
    """One network may be applied to several inputs, as in the halves of a Siamese pair, or once for each device."""
    firsts: dict[frozenset[SourceNode], _Score] = {}
    return [score for score in scores if firsts.setdefault(score.weights, score).inputs <= score.inputs]


def _groups(scores: list[_Score]) -> list[list[_Score]]:
    groups: list[list[_Score]] = []
    # One with more inputs comes first, since it may be all that relates two others.
    for score in sorted(scores, key=lambda score: -len(score.inputs)):
        related = (group for group in groups if any(not score.inputs.isdisjoint(each.inputs) for each in group))
        if group := next((group for group in related if not any(_are_rivals(score, each) for each in group)), None):
            group.append(score)
        else:
            groups.append([score])
    return groups


def _are_rivals(one: _Score, other: _Score) -> bool:
    """As when a notebook's cell has built the model twice."""
    return one.objective is not other.objective and one.labels == other.labels and one.weights.isdisjoint(other.weights)


def _for_inference(graph: ForwardGraph, score: _Score, trained: set[SourceNode], in_training: set[SourceNode]) -> Port:
    """A graph may hold the network again without dropout, with stored statistics, or fed by hand. That copy is best."""

    def rank(port: Port) -> tuple[int, int, int]:
        uses = Counter(use_of(each.node) for each in graph.values_in([port]))
        return uses[Use.RANDOM], uses[Use.PIPELINE], -len(graph.weights_of([port]))

    copies = _copies(graph, score.ending.path, in_training)
    whole = (port for port in copies if graph.weights_of([port]) & trained == score.weights & trained)
    return min([score.ending.path[-1], *whole], key=rank)


def _copies(graph: ForwardGraph, path: list[Port], in_training: set[SourceNode]) -> Iterator[Port]:
    """The ends of the paths that have this one's weights and operators."""
    first = path[0].node
    weights = graph.own_weights(first)
    for node in graph.edges.nodes:
        is_layer = node.op == first.op and node not in in_training and any(graph.is_layer(node, x) for x in LAYERS)
        if is_layer and graph.own_weights(node) == weights:
            ends = [Port(node, path[0].output)]
            for port in path[1:]:
                readers = (each for end in ends for each in graph.edges.readers.get(end, ()))
                ends = list({Port(each, port.output): None for each in readers if each.op == port.node.op})
            yield from (end for end in ends if end in graph.names)
