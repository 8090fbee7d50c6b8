"""Which nodes the kernels take, and in what form. All the rest stays with NumPy."""

from __future__ import annotations

from collections.abc import Callable

from ngcore.ir.graph import Graph, Node, Primitive
from ngcore.ops.convolutions import CONVOLUTION, FILTER_GRADIENT
from ngcore.ops.gathering import PICK, TAKE
from ngcore.ops.pooling import POOLS, SPREAD_EVENLY, SPREAD_TO_MAXIMUM
from ngcore.ops.products import MATMUL
from ngcore.ops.quantization.block_weights import BLOCK_QUANTIZED_MATMUL
from ngcore.ops.quantization.products import INTEGER_CONVOLUTION, INTEGER_MATMUL
from ngcore.ops.quantization.requantization import REQUANTIZE
from ngcore.ops.shapes import CONCATENATE
from ngcore.ops.slicing import PAD
from ngcore.ops.window_cells import OVERLAP_ADD
from ngcore.passes.attention import ATTENTION
from ngcore.runtime.native.lowering.attention import attention
from ngcore.runtime.native.lowering.formulas import join_formula
from ngcore.runtime.native.lowering.gradients import filter_gradient, spread
from ngcore.runtime.native.lowering.integer_layers import ends_a_layer, integer_layer, suits_integer_kernels
from ngcore.runtime.native.lowering.movement import concatenate, pad, pick, take, take_view
from ngcore.runtime.native.lowering.narrow_weights import block_product, half_product, suits_block_kernel
from ngcore.runtime.native.lowering.pools import REDUCTION_POOLS, pool, reduction
from ngcore.runtime.native.lowering.products import convolution, matmul
from ngcore.runtime.native.schedule import Permits, Schedule
from ngcore.runtime.native.views import VIEWS, is_held
from ngcore.support.dtypes import FLOAT32

# Each says whether it took the node.
_Rule = Callable[[Node, Schedule], bool]
_OF_FLOATS: dict[Primitive, _Rule] = {
    CONVOLUTION: convolution,
    MATMUL: lambda node, schedule: half_product(node, schedule) or matmul(node, schedule),
    BLOCK_QUANTIZED_MATMUL: block_product,
    ATTENTION: attention,
    FILTER_GRADIENT: filter_gradient,
    **dict.fromkeys([OVERLAP_ADD, SPREAD_EVENLY, SPREAD_TO_MAXIMUM], spread),
    **dict.fromkeys(POOLS, pool),
    **dict.fromkeys(REDUCTION_POOLS, reduction),
}
_OF_ANY_DTYPE: dict[Primitive, _Rule] = {
    **dict.fromkeys(VIEWS, take_view),
    TAKE: lambda node, schedule: take_view(node, schedule) or take(node, schedule),
    PICK: pick,
    PAD: pad,
    INTEGER_CONVOLUTION: integer_layer,
    INTEGER_MATMUL: integer_layer,
}
# A composite that has a rule is not expanded. For these, that depends on the node.
_WHOLE: dict[Primitive, Callable[[Node], bool]] = {
    BLOCK_QUANTIZED_MATMUL: suits_block_kernel,
    INTEGER_CONVOLUTION: suits_integer_kernels,
    INTEGER_MATMUL: suits_integer_kernels,
    REQUANTIZE: ends_a_layer,
}


def takes_whole(composite: Node) -> bool:
    primitive = composite.primitive
    return _WHOLE[primitive](composite) if primitive in _WHOLE else primitive in _OF_FLOATS


def lower(graph: Graph, instruction_set: str, permits: Permits) -> Schedule:
    """The schedule that computes the graph's outputs, wherever those then lie."""
    schedule = Schedule(graph, instruction_set, permits)
    for node in graph.nodes:
        if node.is_static:
            continue
        if node not in schedule.claimed and not join_formula(node, schedule) and not _by_rule(node, schedule):
            schedule.add_numpy_step(node)
        if add_call := schedule.claimed.get(node):
            add_call()
    return schedule


def _by_rule(node: Node, schedule: Schedule) -> bool:
    primitive, (y,) = node.primitive, node.outputs
    if primitive is CONCATENATE:
        return concatenate(node, schedule)
    rule = take_view if primitive.reshapes else _OF_ANY_DTYPE.get(primitive)
    rule = rule or (_OF_FLOATS.get(primitive) if y.dtype == FLOAT32 else None)
    return rule is not None and is_held(node.inputs[0]) and is_held(y) and rule(node, schedule)
