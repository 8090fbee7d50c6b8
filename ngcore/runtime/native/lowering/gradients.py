"""The derivatives of convolutions and pools, and the sum of overlapping windows that ends a transposed convolution."""

from __future__ import annotations

import math

from ngcore import ops
from ngcore.ir.assumptions import pinned
from ngcore.ir.graph import Node
from ngcore.ops.window_cells import OVERLAP_ADD
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.lowering.movement import padded
from ngcore.runtime.native.lowering.windows import KERNEL_RANKS, describe, geometry, in_rows_of, paddings
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import View, is_dense, is_known
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import FLOAT32


def filter_gradient(node: Node, schedule: Schedule) -> bool:
    (x, gradient), (y,), window, groups = (
        node.inputs,
        node.outputs,
        node.attributes["window"],
        node.attributes["groups"],
    )
    if window.rank not in KERNEL_RANKS or not is_dense(gradient):
        return False
    batch, inputs, outputs = x.shape[0], pinned(x.shape[-1]), pinned(gradient.shape[-1])
    pads = paddings(x.shape[1:-1], window)
    if any(map(any, pads)):
        source = padded(schedule, x, [(0, 0), *pads, (0, 0)], ops.cast(0, FLOAT32))
    else:
        source = schedule.operand(x, in_rows_of(inputs))
    given, target = schedule.operand(gradient, in_rows_of(outputs)), schedule.target(y, in_rows_of(outputs))
    windows = geometry(batch, source.shape[1:-1], ops.window(window.size, window.stride, window.dilation))

    def emit(assembler: Assembler) -> None:
        regions = assembler.region(source, inputs), assembler.region(given, outputs), assembler.region(target, outputs)
        assembler.program.filter_gradient(*regions, windows, inputs, outputs, groups)

    task = Task.of(node.primitive.name, y, str(window), 2 * target.size * windows.target_pixels)
    schedule.work.append(KernelCall(task, node.origin, [source, given], [target], emit))
    return True


def spread(node: Node, schedule: Schedule) -> bool:
    """The second operand is an image whose maxima get the values, or else only the result's lengths."""
    (x, second), (y,), window = node.inputs, node.outputs, node.attributes["window"]
    if window.rank not in KERNEL_RANKS or not (is_dense(second) or is_known(second)):
        return False
    (batch, *lengths, channels), by_cell = y.shape, node.primitive is OVERLAP_ADD
    windows, width = geometry(batch, tuple(lengths), window), channels * (math.prod(window.size) if by_cell else 1)
    source = schedule.operand(x, in_rows_of(width))
    image = schedule.operand(second, View.is_contiguous) if is_dense(second) else None
    target = schedule.target(y, View.is_contiguous)

    def emit(assembler: Assembler) -> None:
        x, y = assembler.region(source, width), assembler.region(target, channels)
        assembler.program.spread(x, y, windows, channels, by_cell, assembler.region(image, channels) if image else None)

    task = Task.of(node.primitive.name, y, describe(windows, window))
    schedule.work.append(KernelCall(task, node.origin, [source, image] if image else [source], [target], emit))
    return True
