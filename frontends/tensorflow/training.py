"""A graph's optimisers: what each minimises, which variables it changes, and whether it ever ran."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from frontends.common.edges import Edges, before, operands
from frontends.common.nodes import Port, SourceNode
from frontends.common.prediction.graphs import ForwardGraph, Objective
from frontends.common.prediction.networks import Network, trained_networks
from frontends.common.prediction.operators import Use, reads_values, use_of
from frontends.tensorflow.endpoints import Endpoints
from frontends.tensorflow.flat_graph import FlatGraph, origin
from frontends.tensorflow.variables import VARIABLES
from frontends.tensorflow.writes import OPTIMISER_STEP, REFERENCE_WRITE
from ngcore.support.errors import Error

# `tf.gradients` calls a node's derivative SCOPE/NAME_grad/...
_GRADIENT = re.compile(
    r"(?P<scope>(?:[^/]*/)*?(?:(?:gradients|gradient_tape)(?:_\d+)?/)+)(?:(?P<name>.*)_grad(?:_\d+)?/)?"
)
_RESOURCE_WRITE = re.compile(r"Assign\w*VariableOp|ResourceScatter\w+")
# The name scopes of TensorFlow's and Keras's own losses. A scope that a user calls "loss" may hold the whole network.
_LOSS_SCOPE = re.compile(
    r"(^|/)((\w*_cross_entropy(_with_logits(_sg)?|_loss)?|SparseSoftmaxCrossEntropyWithLogits|mean_(pairwise_)?squared_error"
    r"|(logistic|nce|sampled_softmax|sequence|huber|hinge|log|cosine_distance)_loss(_by_example)?|absolute_difference)"
    r"(_\d+)?|loss(_\d+)?/\w+_loss)/"
)


def loss_nodes(nodes: Iterable[SourceNode]) -> set[SourceNode]:
    """Those that TensorFlow's own losses build."""
    found = {node for node in nodes if _LOSS_SCOPE.search(node.name)}
    # Its first releases flattened the logits in no scope, by a shape that they computed.
    logits = (port.node for node in nodes if use_of(node) is Use.CROSS_ENTROPY for port in operands(node)[:1])
    reshapes = (node for node in logits if node.op == "Reshape" and len(node.inputs) == 2)
    return found | {node for node in reshapes if operands(node)[1].node.op.startswith("Concat")}


class Optimisers:
    """It must see the graph as it was saved."""

    def __init__(self, graph: FlatGraph, endpoints: Endpoints) -> None:
        self._graph, self._endpoints = graph, endpoints
        self._steps = {node: _variables_of(node) for node in endpoints.nodes if OPTIMISER_STEP.fullmatch(node.op)}
        self._gradients = {node: found for node in endpoints.nodes if (found := gradient_name(node))}
        # Without variables there is nothing to train, and a gradient is a result like any other.
        self._edges = Edges(endpoints.nodes if endpoints.variables else ())
        self._backward = self._edges.after_nodes([*self._steps, *self._gradients])
        self._objectives = (self._find_objectives() or self._written_by_hand()) if endpoints.variables else []
        self._networks = self._find_networks() if self._steps or self._objectives else None

    def networks_that_ran(self) -> list[Network] | None:
        """Of several, those whose optimiser took a step, by the variables' values. None if there is no optimiser."""
        if not self._networks or len(self._networks) == 1:
            return self._networks
        return [each for each in self._networks if not all(map(self._is_unused, each.objectives))] or self._networks

    def _is_unused(self, objective: Objective) -> bool:
        """Its accumulators, such as Adam's moments, are still filled with one number."""
        slots = [used[1:2] for used in self._steps.values() if used and used[0] in objective.trained]
        try:
            return bool(slots) and all(slot and _is_uniform(slot[0]) for slot in slots)
        except Error:
            return False

    def _find_objectives(self) -> list[Objective]:
        scopes: dict[str, list[SourceNode]] = {}
        for node, found in self._gradients.items():
            scopes.setdefault(found["scope"], []).append(node)
        reached = [self._edges.after_nodes(nodes) for nodes in scopes.values()]
        # A gradient may reach its optimiser through an accumulator, or be fetched and then fed.
        detached = self._steps.keys() - set().union(*reached)
        objectives = []
        for nodes, later in zip(scopes.values(), reached, strict=True):
            writes = later | detached if later.isdisjoint(self._steps) else later
            if trained := {each for node in filter(_is_write, writes) for each in _variables_of(node)[:1]}:
                objectives.append(Objective(self._differentiated(nodes), trained))
        return objectives

    def _written_by_hand(self) -> list[Objective]:
        """Backpropagation that is spelt out updates the weights of products, from the differences to the labels."""
        fed = self._edges.after_nodes(self._endpoints.sources, reads_values)
        written = {each for node in fed if _is_write(node) for each in _variables_of(node)[:1]}
        products = (node for node in fed if use_of(node) is Use.PRODUCT)
        trained = written.intersection(each for node in products for each in _variables_of(node))
        learned = self._edges.after_nodes(trained, reads_values)
        differences = [node for node in self._edges.nodes if node in learned and use_of(node) is Use.DIFFERENCE]
        errors = [Port(x) for x in differences if any(port.node in self._endpoints.sources for port in operands(x))]
        return [Objective(errors, trained)] if errors else []

    def _differentiated(self, gradients: Sequence[SourceNode]) -> list[Port]:
        """The last of the tensors that these are named after, or else of those that they read."""
        tensors = self._graph.top_level_tensors
        named = (tensors.get(self._gradients[node]["name"] or "") for node in gradients)
        read = (port for node in gradients for port in operands(node))
        # All of a loop's results get a gradient, also those that the loss does not read.
        used = (port for port in named if port and port.node.op != "Exit")
        ports = self._in_forward_pass(used) or self._in_forward_pass(read)
        earlier = set(before((operand for port in ports for operand in operands(port.node)), reads_values))
        return [port for port in ports if port not in earlier]

    def _in_forward_pass(self, ports: Iterable[Port]) -> list[Port]:
        return [port for port in dict.fromkeys(ports) if port.node not in self._backward]

    def _find_networks(self) -> list[Network]:
        endpoints = self._endpoints
        nodes = [
            node for node in endpoints.nodes if node not in self._backward and node not in endpoints.record_keeping
        ]
        inputs = [Port(node, output) for node in endpoints.sources for output in range(node.output_count)]
        names = {port: name for name, port in self._graph.top_level_tensors.items() if port.node not in self._backward}
        graph = ForwardGraph(nodes, inputs, endpoints.variables, names, loss_nodes(nodes))
        unread = set(endpoints.unread.values())
        if networks := trained_networks(graph, self._objectives, unread):
            return networks
        # The gradients may be those of other copies, as with asynchronous workers and their shared network.
        trained = graph.edges.after_nodes((each for used in self._steps.values() for each in used[:1]), reads_values)
        judged = graph.edges.after_nodes(node for node in nodes if node in graph.loss_nodes)
        ends = [port for port in names if port in unread and graph.is_data(port) and port.node in trained - judged]
        return [Network(ends, [], [])] if ends else []


def gradient_name(node: SourceNode) -> re.Match[str] | None:
    """Its `scope`, and the `name` of the node that it differentiates. None for a node of the forward pass."""
    return _GRADIENT.match(node.name) if "gradient" in node.name else None


def _is_write(node: SourceNode) -> bool:
    return any(pattern.fullmatch(node.op) for pattern in (OPTIMISER_STEP, REFERENCE_WRITE, _RESOURCE_WRITE))


def _variables_of(node: SourceNode) -> list[SourceNode]:
    """Those among its operands. A write has its target first."""
    nodes = (origin(port, ("Identity", "Switch", "Enter", "ReadVariableOp")).node for port in operands(node))
    return [each for each in nodes if each.op in VARIABLES]


def _is_uniform(variable: SourceNode) -> bool:
    array = variable.load() if variable.load else None
    return array is not None and array.ndim > 0 and bool((array == array.flat[:1]).all())
