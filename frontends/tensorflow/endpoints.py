"""The outputs of a graph that does not list them: the tensors that nothing consumes.

Savers, summaries and initialisers leave such tensors too, which nobody would call outputs. They are set aside first.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from frontends.common.nodes import Port, SourceNode
from frontends.common.prediction.operators import Use, use_of
from frontends.tensorflow.control.scopes import Scopes
from frontends.tensorflow.flat_graph import FlatGraph, operands
from frontends.tensorflow.variables import VARIABLES
from frontends.tensorflow.writes import REFERENCE_WRITE
from ngcore.support.traversal import post_order

_RECORD_KEEPING = re.compile(r"Save(V2|Slices)?|Restore(V2|Slice)?|\w*Summary(V2)?")
_LOADING = re.compile(r"\w*Queue(V2)?|QueueEnqueue\w*|MakeIterator|\w*(Dataset|Iterator)(V\d)?")
_CONDITION_COPY = re.compile(r"/(pred_id|switch_[tf])$")
# Their further results serve the gradient, or the machinery of a loop.
_FIRST_RESULT_ONLY = re.compile(r"FusedBatchNorm\w*|\w*CrossEntropyWithLogits|Merge")
_EVERY_RESULT = re.compile(r"Split|SplitV|Unpack|TopK(V2)?|MaxPoolWithArgmax|Unique|DynamicPartition")


class Endpoints:
    """It must see the graph as it was saved. Control edges count as consuming."""

    def __init__(self, graph: FlatGraph, scopes: Scopes) -> None:
        self.nodes = graph.in_order(graph.nodes)
        self._consumers: dict[SourceNode, list[SourceNode]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for predecessor in graph.predecessors(node):
                self._consumers[predecessor].append(node)
        self._read = {port for node in self.nodes for port in node.inputs}
        self.variables = self._matching(VARIABLES.__contains__)
        self.sources = [
            node for node in self.nodes if node.op.startswith("Placeholder") or use_of(node) is Use.PIPELINE
        ]
        self.record_keeping = self._downstream(self._matching(_RECORD_KEEPING.fullmatch))
        self._leftovers = self.record_keeping | self._idle_nodes() | self._spare_exits(scopes) | self._loaders()
        self._tensors = {
            name: port for name, port in graph.top_level_tensors.items() if port.node not in self._leftovers
        }
        self.unread = {name: port for name, port in self._tensors.items() if self._is_end(port)}
        self.outputs = self._outputs()

    def _outputs(self) -> dict[str, Port]:
        computed = self._downstream(self.sources) - self._leftovers
        if any(port.node in computed for port in self.unread.values()):
            # Each variable comes with tensors that read it or check it, whether or not anything uses them.
            return {name: port for name, port in self.unread.items() if port.node in computed or not self.variables}
        # The predictions go on into a summary, so they are the last tensors before those.
        last = {node for node in computed if computed.isdisjoint(self._consumers[node])}
        return {
            name: port for name, port in self._tensors.items() if port.node in last and not port.output
        } or self.unread

    def _idle_nodes(self) -> set[SourceNode]:
        unused = {node for node in self.nodes if not self._consumers[node]}
        idle = {node for node in unused if node.op.startswith("Placeholder") or node.op in VARIABLES}
        # `tf.cond` copies its condition for whoever may need it.
        idle |= {node for node in unused if node.op == "Identity" and _CONDITION_COPY.search(node.name)}
        return idle | {node for node in self.nodes if not node.output_count or REFERENCE_WRITE.fullmatch(node.op)}

    def _loaders(self) -> set[SourceNode]:
        """What fills a queue or a dataset, and whatever else looks at those."""
        fillers = self._matching(_LOADING.fullmatch)
        if not fillers:
            return set()
        pipelines = {node for node in self.sources if use_of(node) is Use.PIPELINE}
        earlier = post_order(fillers, lambda node: [port.node for port in operands(node)])
        spent = pipelines.intersection(earlier)
        unused = {node for node in pipelines if not self._consumers[node]}
        network = self._downstream(pipelines - spent - unused)
        return self._downstream([*fillers, *spent]) - network if network else set()

    def _spare_exits(self, scopes: Scopes) -> set[SourceNode]:
        """A loop hands out all that it carries, counters and states too. Freezing keeps only what was asked for."""
        used = [loop for loop in set(scopes.loops.values()) if any(self._consumers[node] for node in loop.exits)]
        return {node for loop in used for node in loop.exits if self.variables and not self._consumers[node]}

    def _matching(self, accepts: Callable[[str], object]) -> list[SourceNode]:
        return [node for node in self.nodes if accepts(node.op)]

    def _downstream(self, seeds: Iterable[SourceNode]) -> set[SourceNode]:
        return set(post_order(seeds, self._consumers.__getitem__))

    def _is_end(self, port: Port) -> bool:
        if self._consumers[port.node]:
            return port not in self._read and bool(_EVERY_RESULT.fullmatch(port.node.op))
        return not (port.output and _FIRST_RESULT_ONLY.fullmatch(port.node.op))
