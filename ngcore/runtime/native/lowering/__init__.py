"""Which nodes the kernels take, and in what form. All the rest stays with NumPy."""

from __future__ import annotations

from collections.abc import Callable

from ngcore.ir.graph import Graph, Node, Primitive
from ngcore.ops.convolutions import CONVOLUTION, FILTER_GRADIENT
from ngcore.ops.pooling import POOLS, SPREAD_EVENLY, SPREAD_TO_MAXIMUM
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import CONCATENATE
from ngcore.ops.slicing import PAD
from ngcore.ops.window_cells import OVERLAP_ADD
from ngcore.runtime.native.lowering.formulas import join_formula
from ngcore.runtime.native.lowering.gradients import filter_gradient, spread
from ngcore.runtime.native.lowering.movement import concatenate, pad, take_view
from ngcore.runtime.native.lowering.pools import REDUCTION_POOLS, pool, reduction
from ngcore.runtime.native.lowering.products import convolution, matmul
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import VIEWS, is_dense

# Each says whether it took the node. A composite that has a rule here is not expanded.
RULES: dict[Primitive, Callable[[Node, Schedule], bool]] = {
    CONVOLUTION: convolution,
    MATMUL: matmul,
    CONCATENATE: concatenate,
    PAD: pad,
    FILTER_GRADIENT: filter_gradient,
    **dict.fromkeys([OVERLAP_ADD, SPREAD_EVENLY, SPREAD_TO_MAXIMUM], spread),
    **dict.fromkeys(VIEWS, take_view),
    **dict.fromkeys(POOLS, pool),
    **dict.fromkeys(REDUCTION_POOLS, reduction),
}


def lower(graph: Graph, instruction_set: str, winograd: bool) -> Schedule:
    """The schedule that computes the graph's outputs, wherever those then lie."""
    schedule = Schedule(graph, instruction_set, winograd)
    for node in graph.nodes:
        if node.is_static:
            continue
        if node not in schedule.claimed and not join_formula(node, schedule) and not _by_rule(node, schedule):
            schedule.add_numpy_step(node)
        if add_call := schedule.claimed.get(node):
            add_call()
    return schedule


def _by_rule(node: Node, schedule: Schedule) -> bool:
    rule = take_view if node.primitive.reshapes else RULES.get(node.primitive)
    return rule is not None and is_dense(node.inputs[0]) and is_dense(node.outputs[0]) and rule(node, schedule)
