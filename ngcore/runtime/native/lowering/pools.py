"""Pools, and the reductions that are pools over a whole image."""

from __future__ import annotations

import math

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Node, Primitive
from ngcore.kernels import Pooling
from ngcore.ops.pooling import AVERAGE_POOL, MAX_POOL, SUM_POOL, divisors
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall, Stage
from ngcore.runtime.native.lowering.windows import KERNEL_RANKS, describe, geometry, in_rows_of
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import fixed
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import FLOAT32, Ints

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
    _add_call(node, schedule, node.primitive, window, fixed(x)[span], span)
    return True


def reduction(node: Node, schedule: Schedule) -> bool:
    (x,) = node.inputs
    span = _span(tuple(sorted(node.attributes["axes"])), x.rank)
    if not span or (cells := math.prod(fixed(x)[span])) > _LONGEST_ROW:
        return False
    _add_call(node, schedule, REDUCTION_POOLS[node.primitive], ops.window([cells]), (cells,), span)
    return True


def _span(axes: Ints, rank: int) -> slice | None:
    """The range of `axes`, if they are side by side, in order, and leave a last axis for the vectors to run along."""
    start, stop = axes[0], axes[0] + len(axes)
    return slice(start, stop) if axes == tuple(range(start, stop)) and stop < rank else None


def _add_call(node: Node, schedule: Schedule, kind: Primitive, window: ops.Window, image: Ints, span: slice) -> None:
    """Pool the axes of `span`, seen as an `image` of that shape; all after them are channels."""
    (x,), (y,) = node.inputs, node.outputs
    windows, channels = geometry(math.prod(fixed(x)[: span.start]), image, window), math.prod(fixed(x)[span.stop :])
    source, target = schedule.operand(x, in_rows_of(channels)), schedule.target(y, in_rows_of(channels))

    def build(assembler: Assembler) -> Pooling:
        if kind is AVERAGE_POOL:
            counts = divisors(window, image, node.attributes.get("counted", "input"))
            return Pooling(windows, channels, counts.astype(FLOAT32))
        if kind is SUM_POOL:
            return Pooling(windows, channels, np.ones(windows.target, FLOAT32))
        return Pooling(windows, channels, floor=node.attributes.get("floor"))

    def emit(assembler: Assembler) -> None:
        x, y = (assembler.region(view, channels) for view in (source, target))
        assembler.program.windows(x, y, build(assembler))

    stage = Stage(build, 0) if (x.rank, span) == (4, slice(1, 3)) and window.rank == 2 else None
    task = Task.of(kind.name, y, describe(windows, window))
    schedule.work.append(KernelCall(task, node.origin, [source], [target], emit, stage=stage))
