"""Which of a graph's checks and writes TensorFlow runs: all that the outputs read or wait for."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Effects
from frontends.tensorflow.flat_graph import FlatGraph, operands
from frontends.tensorflow.training import gradient_name
from frontends.tensorflow.writes import OPTIMISER_STEP, History
from ngcore.support.caching import cached_property
from ngcore.support.traversal import post_order


class Schedule:
    def __init__(
        self, graph: FlatGraph, saved: dict[SourceNode, list[Port]], checks: dict[SourceNode, Port], history: History
    ) -> None:
        """`saved` has each node's operands from before the reader rewired them."""
        self._graph, self._operands, self._checks, self._history = graph, saved, checks, history

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        run = self._run_for(outputs, fed) if self._checks else ()
        writes = {name: port for name, (port, by) in self._written(outputs).items() if self._training.isdisjoint(by)}
        return Effects([self._checks[node] for node in run if node in self._checks], writes=writes)

    def trains(self, outputs: Collection[Port]) -> bool:
        return any(not self._training.isdisjoint(by) for _, by in self._written(outputs).values())

    def _written(self, outputs: Iterable[Port]) -> dict[str, tuple[Port, frozenset[SourceNode]]]:
        """A call runs whole, so a tensor inside one comes with all of its writes."""
        ends = [port.node for port in outputs]
        names = {node.name.rsplit("/", cut)[0] for node in ends for cut in range(1, node.name.count("/") + 1)}
        calls = (self._graph.top_level.get(name) for name in names)
        ends += [call for call in calls if call in self._graph.boundaries]
        return self._history.written_before(ends)

    def _run_for(self, outputs: Iterable[Port], fed: Collection[Port]) -> list[SourceNode]:
        def makers(ports: Iterable[Port]) -> list[SourceNode]:
            return [port.node for port in ports if port not in fed]

        controls = self._graph.controls
        return post_order(makers(outputs), lambda x: [*controls.get(x, ()), *makers(self._operands.get(x, ()))])

    @cached_property
    def _training(self) -> set[SourceNode]:
        """The optimisers' steps, and whatever is computed from a gradient, be it by way of a variable."""

        def makers(node: SourceNode) -> list[SourceNode]:
            return [port.node for port in (*self._operands.get(node, ()), *operands(node))]

        found: set[SourceNode] = set()
        for node in post_order(self._operands, makers):
            is_seed = OPTIMISER_STEP.fullmatch(node.op) or gradient_name(node)
            if is_seed or not found.isdisjoint(makers(node)):
                found.add(node)
        return found
