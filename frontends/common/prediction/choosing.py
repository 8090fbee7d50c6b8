"""Settling what a source gives by default, for a file that holds its training."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from frontends.common.driver import needed_nodes, unsupported
from frontends.common.nodes import Port
from frontends.common.prediction.operators import is_loss
from frontends.common.source import Source, Training

if TYPE_CHECKING:
    from frontends.common.prediction.networks import Network

_LOSS_NAME = re.compile(r"loss|cost|entropy|accuracy|metric|(^|[\W_])(ce|errs?|errors?|mse)($|[\W\d_])", re.I)


def keep_predictions(source: Source, networks: Sequence[Network]) -> None:
    """For a graph with an optimiser, whose outputs are what the networks predict and nothing else."""

    def lacking(ports: Iterable[Port]) -> set[str]:
        return set(unsupported(source.driver.registry, needed_nodes(ports)))

    # A readout is a courtesy, which must not keep the model from running.
    ports = [port for network in networks for port in network.scores]
    unavoidable = lacking(ports)
    ports += [port for network in networks for port in network.readouts if lacking([port]) <= unavoidable]
    source.outputs = {source.names[port]: port for port in ports}
    rivals = [[source.names[port] for port in network.scores] for network in networks]
    source.training = Training(source.outputs, rivals=rivals if len(rivals) > 1 else ())


def set_losses_apart(source: Source) -> None:
    """For a file whose outputs may include losses and metrics. They stay outputs, for whoever feeds the labels."""
    if source.training or len(source.inputs) < 2:
        return
    nodes = needed_nodes(source.outputs.values())
    named = {port for name, port in source.outputs.items() if _LOSS_NAME.search(name)}
    if not (named or source.loss_nodes or any(map(is_loss, {node.op for node in nodes}))):
        return
    # Slow to import, and most files hold no loss.
    from frontends.common.prediction.graphs import ForwardGraph, Objective
    from frontends.common.prediction.loss_start import Loss

    weights = [port.node for port in source.weights.values()]
    graph = ForwardGraph(nodes, source.inputs.values(), weights, source.names, source.loss_nodes)
    judged = graph.edges.after_nodes(graph.loss_nodes)
    losses = [port for port in source.outputs.values() if port in named or port.node in judged]
    loss = Loss(graph, Objective(losses, weights))
    scores = [ending.path[-1] for ending in map(loss.ending, loss.last_layers) if ending]
    labels = loss.late_inputs.difference(graph.needs(scores))
    if not scores or not labels:
        return
    labelled = graph.edges.after(labels)
    free = {name: port for name, port in source.outputs.items() if port.node not in labelled and port not in losses}
    free = {name: port for name, port in free.items() if graph.is_data(port) and port not in labels}
    inner = {source.names[port]: port for port in scores if port not in free.values()}
    if not source.lists_outputs:
        source.outputs |= inner
    # A listed output that follows from the last layers is the author's own word on the prediction.
    scored = graph.edges.after_nodes(loss.last_layers)
    is_listed = source.lists_outputs and any(port.node in scored for port in free.values())
    source.training = Training(free if is_listed else free | inner, frozenset(labels))
