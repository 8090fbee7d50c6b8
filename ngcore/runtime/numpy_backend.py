"""The reference backend: each primitive by its own NumPy rule, with nothing fused or reordered."""

from __future__ import annotations

from ngcore.ir.graph import Graph
from ngcore.passes.simplification import expand_composites
from ngcore.runtime.plan import Plan, PlanBuilder, PlanContext


class NumpyBackend:
    takes_free_lengths = False

    def prepare(self, graph: Graph) -> Graph:
        return expand_composites(graph)

    def plan(self, graph: Graph, context: PlanContext, is_careful: bool = False, stage: int = 0) -> Plan:
        builder = PlanBuilder(graph, context)
        builder.steps += [builder.numpy_step(node) for node in graph.nodes if not node.is_static]
        return builder.finish(graph.outputs)
