"""The reference backend: each primitive by its own NumPy rule, with nothing fused or reordered."""

from __future__ import annotations

from ngcore.ir.graph import Graph
from ngcore.passes.simplification import expand_composites
from ngcore.runtime.plan import Plan, PlanBuilder, PlanContext


class NumpyBackend:
    def prepare(self, graph: Graph) -> Graph:
        return expand_composites(graph)

    def plan(self, graph: Graph, context: PlanContext) -> Plan:
        builder = PlanBuilder(graph, context)
        for node in graph.nodes:
            if not node.is_static:
                builder.add_numpy_step(node)
        return builder.finish()
