"""Pools, and the reductions that are pools over a whole image."""

from __future__ import annotations

import math

from ngcore import ops
from ngcore.ir.assumptions import at_least, pinned
from ngcore.ir.graph import Node, Primitive
from ngcore.ir.lengths import Length
from ngcore.kernels import Geometry, Pooling
from ngcore.ops.pooling import AVERAGE_POOL, MAX_POOL, SUM_POOL, divisors
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall, Stage
from ngcore.runtime.native.lowering.windows import KERNEL_RANKS, describe, geometry, in_rows_of, paddings
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import FLOAT32, Array, Ints

REDUCTION_POOLS: dict[Primitive, Primitive] = {ops.mean: AVERAGE_POOL, ops.sum: SUM_POOL, ops.max: MAX_POOL}

# The pooling kernel sums in float32, so more cells go to NumPy, which sums in float64. Along one axis it takes
# subtotals, and can go much further.
_LONGEST_SUM, _LONGEST_ROW = 2**12, 2**18


def pool(node: Node, schedule: Schedule) -> bool:
    (x,), window = node.inputs, node.attributes["window"]
    if window.rank not in KERNEL_RANKS or not (span := _span(node.attributes["axes"], x.rank)):
        return False
    if node.primitive is not MAX_POOL and math.prod(window.size) > _LONGEST_SUM:
        return False
    image, counts = x.shape[span], _divisor(node.primitive, math.prod(window.size))
    if (
        node.primitive is AVERAGE_POOL
        and node.attributes["counted"] != "window"
        and any(map(any, paddings(image, window)))
    ):
        counts = divisors(window, list(map(pinned, image)), node.attributes["counted"]).astype(FLOAT32)
    windows = geometry(math.prod(x.shape[: span.start]), image, window)
    _add_call(node, schedule, node.primitive, windows, span, counts, describe(windows, window))
    return True


def reduction(node: Node, schedule: Schedule) -> bool:
    (x,), kind = node.inputs, REDUCTION_POOLS[node.primitive]
    span = _span(tuple(sorted(node.attributes["axes"])), x.rank)
    if not span or not at_least(_LONGEST_ROW, cells := math.prod(x.shape[span])):
        return False
    windows = Geometry(math.prod(x.shape[: span.start]), (cells,), (1,), (cells,), (1,), (1,), (0,))
    _add_call(node, schedule, kind, windows, span, _divisor(kind, cells), f"size={cells}")
    return True


def _divisor(kind: Primitive, cells: Length) -> Array | Length | None:
    return cells if kind is AVERAGE_POOL else 1 if kind is SUM_POOL else None


def _span(axes: Ints, rank: int) -> slice | None:
    """The range of `axes`, if they are side by side, in order, and leave a last axis for the vectors to run along."""
    start, stop = axes[0], axes[0] + len(axes)
    return slice(start, stop) if axes == tuple(range(start, stop)) and stop < rank else None


def _add_call(
    node: Node,
    schedule: Schedule,
    kind: Primitive,
    windows: Geometry,
    span: slice,
    counts: Array | Length | None,
    detail: str,
) -> None:
    """Pool the axes of `span`; all after them are channels."""
    (x,), (y,) = node.inputs, node.outputs
    channels = math.prod(x.shape[span.stop :])
    source, target = schedule.operand(x, in_rows_of(channels)), schedule.target(y, in_rows_of(channels))
    pooling = Pooling(windows, channels, counts, node.attributes.get("floor"))

    def emit(assembler: Assembler) -> None:
        x, y = (assembler.region(view, channels) for view in (source, target))
        assembler.program.windows(x, y, pooling)

    is_on_images = (x.rank, span, len(windows.size)) == (4, slice(1, 3), 2)
    stage = Stage(lambda assembler: pooling, 0) if is_on_images else None
    schedule.work.append(KernelCall(Task.of(kind.name, y, detail), node.origin, [source], [target], emit, stage=stage))
