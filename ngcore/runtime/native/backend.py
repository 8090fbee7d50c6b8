"""From a graph to a plan whose consecutive kernels run in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from ngcore.ir.graph import Graph, Node
from ngcore.kernels import default_threads, instruction_sets
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.products import MATMUL
from ngcore.ops.quantization.block_weights import BLOCK_QUANTIZED_MATMUL
from ngcore.ops.quantization.products import INTEGER_CONVOLUTION, INTEGER_MATMUL
from ngcore.ops.quantization.requantization import REQUANTIZE
from ngcore.passes.attention import ATTENTION, fuse_attention, share_key_heads
from ngcore.passes.early_strides import push_strides_up
from ngcore.passes.integer_products import use_integer_products
from ngcore.passes.layout import by_position, choose_layouts, with_channels_last
from ngcore.passes.loop_hoisting import capture_invariants, hoist_from_scans
from ngcore.passes.restating import AFTER_LAYOUT, BEFORE_LAYOUT, restate
from ngcore.passes.simplification import expand_composites, merge_common_subexpressions, share_lengths
from ngcore.passes.staging import remainder
from ngcore.passes.weight_folding import fold_scales_and_biases, fold_zero_padding
from ngcore.passes.while_to_scan import counted_loops_as_scans
from ngcore.passes.widening import compute_in_float32
from ngcore.runtime.native.assembly import Machine
from ngcore.runtime.native.lowering import takes_whole
from ngcore.runtime.native.planning import Planner
from ngcore.runtime.native.routines import ROUTINES
from ngcore.runtime.plan import Plan, PlanContext


def _is_kept(node: Node) -> bool:
    return node.primitive in ROUTINES or takes_whole(node)


_PASSES: Sequence[Callable[[Graph], Graph]] = (
    share_lengths,
    capture_invariants,
    fuse_attention,
    use_integer_products,
    partial(restate, forms=BEFORE_LAYOUT),
    partial(expand_composites, is_kept=_is_kept),
    compute_in_float32,
    partial(choose_layouts, overrides={INTEGER_CONVOLUTION: with_channels_last, REQUANTIZE: by_position}),
    partial(restate, forms=AFTER_LAYOUT),
    merge_common_subexpressions,
    fold_zero_padding,
    fold_scales_and_biases,
)
_HEAVY = {CONVOLUTION, MATMUL, ATTENTION, INTEGER_CONVOLUTION, INTEGER_MATMUL, BLOCK_QUANTIZED_MATMUL}
# Each stage runs the type rules of all that is left again.
_MOST_STAGES = 8


class NativeBackend:
    takes_free_lengths = True

    def __init__(self, threads: int | None = None, instruction_set: str | None = None, winograd: bool = True) -> None:
        self.machine = Machine(instruction_set or instruction_sets()[0], threads or default_threads())
        self.winograd = winograd

    def prepare(self, graph: Graph) -> Graph:
        for rewrite in _PASSES:
            graph = rewrite(graph)
        return graph

    def plan(self, graph: Graph, context: PlanContext, is_careful: bool = False, stage: int = 0) -> Plan:
        # These passes need the lengths.
        graph = push_strides_up(hoist_from_scans(counted_loops_as_scans(graph, context.max_iterations)))
        graph = share_key_heads(graph)
        planner = Planner(self.machine, context, self.prepare, self.winograd and not is_careful, not is_careful)
        return planner.plan(graph, remainder(graph, _HEAVY) if stage < _MOST_STAGES else None, stage)
