"""Telling a model's prediction from the losses and metrics that were saved with it."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from frontends.common.driver import needed_nodes
from frontends.common.source import Port, Source, SourceNode
from ngimport.inspection.flow import Flow, operands
from ngimport.interface import Interface

_CRITERION = re.compile(r"Loss|CrossEntropy|SquaredError|SquaredL2Distance|ClassificationError|Accuracy|InTopK")
_CRITERION_NAME = re.compile(r"loss|cost|entropy|accuracy|metric|(^|[\W_])(ce|errs?|errors?|mse)($|[\W\d_])", re.I)


class Purposes(NamedTuple):
    predictions: dict[str, Port]
    # The names of the inputs and of the outputs that only training has a use for.
    training_inputs: list[str]
    training_outputs: list[str]


def purposes(source: Source, interface: Interface, matrices: Collection[Port]) -> Purposes:
    """Labels are inputs that reach a criterion without passing a learned layer, which is one that reads `matrices`.

    Whatever needs them is left over from training. If that is every output, the prediction is what the criteria read.
    """
    inputs, outputs = interface.inputs, interface.outputs
    flow = Flow(inputs.values(), outputs.values())
    fed = flow.after(inputs.values())
    weighted = flow.after(matrices)
    parameters = {*matrices, *(port for node in weighted - fed for port in flow.results[node])}
    learned = {node for node in fed if not parameters.isdisjoint(operands(node))}
    criteria = {node for node in fed if _CRITERION.search(node.op)}
    criteria |= {port.node for name, port in outputs.items() if _CRITERION_NAME.search(name)}

    reached = {name: flow.after([port]) for name, port in inputs.items()} if learned and criteria else {}
    labels = [name for name, nodes in reached.items() if nodes & criteria and nodes.isdisjoint(learned)]
    training = flow.after(inputs[name] for name in labels)
    kept = {name: port for name, port in outputs.items() if port.node not in training}
    if labels and not any(port.node in fed for port in kept.values()):
        kept = _judged(source, flow, training, (fed & weighted) - training)
    if not kept:
        return Purposes(outputs, [], [])
    return Purposes(kept, labels, [name for name in outputs if name not in kept])


def _judged(source: Source, flow: Flow, training: set[SourceNode], network: set[SourceNode]) -> dict[str, Port]:
    """The last tensors of the network that training reads. Gradients read the earlier ones too."""
    read = dict.fromkeys(port for node in flow.nodes if node in training for port in operands(node))
    ports = [port for port in read if port.node in network and port in source.names and port.node.op != "Shape"]
    earlier = set(needed_nodes(operand for port in ports for operand in operands(port.node)))
    return {source.names[port]: port for port in ports if port.node not in earlier}
