"""The outputs of a graph that does not list them.

They are the tensors that nothing consumes. A graph that was saved during training also holds much that nobody
would call an output, and that needs labels or cannot run: that is set aside first.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from frontends.common.source import Port, SourceNode
from frontends.tensorflow.flat_graph import FlatGraph
from frontends.tensorflow.variables import VARIABLES
from frontends.tensorflow.writes import OPTIMISER_STEP, REFERENCE_WRITE

_DATA_SOURCE = re.compile(r"Placeholder(V2)?|IteratorGetNext\w*|QueueDequeue\w*")
_RECORD_KEEPING = re.compile(r"Save(V2|Slices)?|Restore(V2|Slice)?|\w*Summary(V2)?")
_HAND_ON = ("Identity", "ReadVariableOp", "Enter", "Switch")
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")
# Their further results serve the gradient, or the machinery of a loop.
_FIRST_RESULT_ONLY = re.compile(r"FusedBatchNorm\w*|\w*CrossEntropyWithLogits|Merge")
_EVERY_RESULT = re.compile(r"Split|SplitV|Unpack|TopK(V2)?|MaxPoolWithArgmax|Unique|DynamicPartition")


def default_outputs(graph: FlatGraph) -> dict[str, Port]:
    flow = _Flow(graph)
    steps, variables = flow.matching(OPTIMISER_STEP.fullmatch), flow.matching(VARIABLES.__contains__)
    leftovers = _leftovers(flow, steps)
    inputs = flow.matching(lambda op: op == "PlaceholderWithDefault" or _DATA_SOURCE.fullmatch(op))
    computed = flow.downstream(inputs) - leftovers
    if steps:
        computed &= flow.downstream(variables, through_shapes=False)
    tensors = {name: port for name, port in graph.top_level_tensors.items() if port.node not in leftovers}
    ends = {name: port for name, port in tensors.items() if flow.is_end(port)}
    if any(port.node in computed for port in ends.values()):
        # Each variable comes with tensors that read it or check it, whether or not anything uses them.
        return {name: port for name, port in ends.items() if port.node in computed or not variables}
    # The predictions go on into a loss or a summary, so they are the last tensors before those.
    last = {node for node in computed if computed.isdisjoint(flow.consumers[node])}
    return {name: port for name, port in tensors.items() if port.node in last and not port.output} or ends


def _leftovers(flow: _Flow, steps: list[SourceNode]) -> set[SourceNode]:
    found = flow.downstream(flow.matching(_RECORD_KEEPING.fullmatch))
    if steps:
        # The counters of metrics are variables that the saver leaves out.
        variables = flow.matching(VARIABLES.__contains__)
        unsaved = [node for node in variables if found.isdisjoint(flow.consumers[node])]
        found |= flow.downstream(unsaved if unsaved != variables else [])
        found |= flow.downstream([*steps, *(node for node in flow.nodes if _GRADIENT_SCOPE.search(node.name))])
        found |= flow.downstream(_label_readers(flow, steps, found))
    unused = [node for node in flow.nodes if not flow.consumers[node]]
    found |= {node for node in unused if node.op.startswith("Placeholder") or node.op in VARIABLES}
    return found | {node for node in flow.nodes if not node.output_count or REFERENCE_WRITE.fullmatch(node.op)}


def _label_readers(flow: _Flow, steps: list[SourceNode], training: set[SourceNode]) -> list[SourceNode]:
    """Labels are the data that training reads, but that come in only after the last variable has been applied."""
    reads = set(flow.matching(VARIABLES.__contains__))
    for node in flow.nodes:
        if node.op in _HAND_ON and any(port.node in reads for port in node.inputs if port):
            reads.add(node)
    layers = {layer for read in reads for layer in flow.consumers[read] if layer not in training}
    features = {port for node in flow.graph.in_order(layers) for port in node.inputs}
    sources = [node for node in flow.graph.in_order(steps) if _DATA_SOURCE.fullmatch(node.op)]
    labels = {Port(node, output) for node in sources for output in range(node.output_count)} - features
    return [node for node in flow.nodes if not labels.isdisjoint(node.inputs)]


class _Flow:
    """The graph's edges, followed forwards."""

    def __init__(self, graph: FlatGraph) -> None:
        self.graph = graph
        self.nodes = graph.in_order(graph.nodes)
        self.consumers: dict[SourceNode, list[SourceNode]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for predecessor in graph.predecessors(node):
                self.consumers[predecessor].append(node)
        self._read = {port for node in self.nodes for port in node.inputs}

    def matching(self, accepts: Callable[[str], object]) -> list[SourceNode]:
        return [node for node in self.nodes if accepts(node.op)]

    def downstream(self, seeds: Iterable[SourceNode], through_shapes: bool = True) -> set[SourceNode]:
        found = set(seeds)
        waiting = list(found)
        while waiting:
            for node in self.consumers[waiting.pop()]:
                if node not in found and (through_shapes or node.op not in ("Shape", "ShapeN", "Size", "Rank")):
                    found.add(node)
                    waiting.append(node)
        return found

    def is_end(self, port: Port) -> bool:
        if self.consumers[port.node]:
            return port not in self._read and bool(_EVERY_RESULT.fullmatch(port.node.op))
        return not (port.output and _FIRST_RESULT_ONLY.fullmatch(port.node.op))
