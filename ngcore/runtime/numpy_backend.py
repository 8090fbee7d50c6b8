"""The reference backend: each primitive by its own NumPy rule, with nothing fused or reordered."""

from __future__ import annotations

from ngcore.ir.graph import Graph
from ngcore.passes.simplification import expand_composites
from ngcore.runtime.plan import Plan, PlanBuilder, SharedConstants


class NumpyBackend:
    def prepare(self, graph: Graph) -> Graph:
        return expand_composites(graph)

    def plan(self, graph: Graph, shared: SharedConstants) -> Plan:
        builder = PlanBuilder(graph, shared)
        for node in graph.nodes:
            if not node.is_static:
                builder.add_numpy_step(node)
        return builder.finish()
