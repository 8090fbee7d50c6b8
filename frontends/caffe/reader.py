"""A Caffe model as a source."""

from __future__ import annotations

from pathlib import Path

from frontends.caffe.files import open_model
from frontends.caffe.ops import REGISTRY
from frontends.caffe.wiring import CaffeSource, Wiring
from frontends.common.driver import Driver, needed_nodes, tensors_read, unsupported
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source, Training
from ngcore.support.errors import Error


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    if signature is not None:
        raise Error("a Caffe model has no signatures", "Choose its outputs with --fetch (outputs=).")
    model = open_model(path, weights)
    source = CaffeSource("caffe", model.description, Driver(REGISTRY), lists_outputs=False)
    source.weights_path = str(model.found) if model.found else None
    Wiring(source, model.net, model.weights).run()
    _add_predictions(source)
    return source


def _add_predictions(source: CaffeSource) -> None:
    """A training net predicts what its losses and metrics judge. Those stay outputs, for whoever feeds the labels."""
    criteria = [node for node in source.nodes if node in source.loss_nodes]
    if not criteria:
        return
    learned = _following(source, {port.node for port in source.weights.values()})
    judged = _following(source, set(criteria))
    predictions = {name: port for name, port in source.outputs.items() if port.node not in judged}
    for node in criteria:
        bottoms = [port for port in node.inputs if port and port in source.names and port.node not in judged]
        scores = [port for port in bottoms if port.node in learned and not port.node.load] or bottoms[:1]
        predictions |= {source.names[port]: port for port in scores}

    def is_supported(port: Port) -> bool:
        return not unsupported(REGISTRY, (node for node in needed_nodes([port]) if node in judged))

    source.outputs = {name: port for name, port in source.outputs.items() if is_supported(port)} | predictions
    needed = tensors_read(source.outputs.values())
    source.optional_inputs = {name: port for name, port in source.inputs.items() if port not in needed}
    source.inputs = {name: port for name, port in source.inputs.items() if port in needed}
    source.training = Training(predictions, frozenset(source.inputs.values()) - tensors_read(predictions.values()))


def _following(source: Source, starts: set[SourceNode]) -> set[SourceNode]:
    """These nodes, and all that depend on them."""
    found = set(starts)
    for node in source.nodes:
        if any(port and port.node in found for port in node.inputs):
            found.add(node)
    return found
