"""A net that holds its own gradients and optimiser, as `AddGradientOperators` leaves it."""

from __future__ import annotations

import re

from frontends.common.edges import Edges, before, operands
from frontends.common.nodes import INPUT, Port
from frontends.common.prediction.graphs import ForwardGraph, Objective
from frontends.common.prediction.networks import Network, trained_networks
from frontends.common.prediction.operators import Use, use_of
from frontends.common.source import Source

# ScaleGradient, NegateGradient and StopGradient belong to the forward pass.
TRAINING_OPERATOR = re.compile(
    r"(?!(Stop|Scale|Negate|Zero)Gradient$)\w*Gradient\w*"
    r"|\w*(SGD|Sgd|Ada(m|grad|delta)|Ftrl|RmsProp|Wngrad|YellowFin|Lars|LearningRate)\w*"
)


def networks_in(source: Source) -> list[Network]:
    """There are none without a backward pass."""
    if not (seeds := [node for node in source.nodes if TRAINING_OPERATOR.fullmatch(node.op)]):
        return []
    backward = Edges(source.nodes).after_nodes(seeds)
    nodes = [node for node in source.nodes if node not in backward]
    # The backward pass starts from ones in the shape of the loss.
    read = (port for node in seeds for port in before(operands(node), lambda each: each.op == "ConstantFill"))
    forward = [port for port in dict.fromkeys(read) if port.node not in backward and use_of(port.node) is not Use.SHAPE]
    sources = [node for node in nodes if node.op == INPUT or use_of(node) is Use.PIPELINE]
    inputs = [Port(node, output) for node in sources for output in range(node.output_count)]
    weights = [port.node for port in source.weights.values()]
    graph = ForwardGraph(nodes, inputs, weights, source.names)
    earlier = set(before(operand for port in forward for operand in operands(port.node)))
    # A gradient reads an operator's other results too, such as a dropout's mask.
    passed = {port.node for port in earlier}
    losses = [port for port in forward if port.node not in passed and graph.is_data(port)]
    return trained_networks(graph, [Objective(losses, weights)], set(source.outputs.values()))
