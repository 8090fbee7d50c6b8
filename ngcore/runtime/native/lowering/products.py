"""Convolutions and matrix products."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ngcore.ir.assumptions import pinned
from ngcore.ir.graph import Node, static_value
from ngcore.kernels import DIRECT, Convolution, Geometry, PackedFilter, filter_layout
from ngcore.ops.elementwise import CAST
from ngcore.passes.weight_folding import is_laid_out, without_scale
from ngcore.runtime.native.kernel_calls import Assembler, Filter, KernelCall, Stage
from ngcore.runtime.native.lowering.epilogues import FusedNodes
from ngcore.runtime.native.lowering.windows import KERNEL_RANKS, ONE_CELL, describe, geometry, in_rows_of
from ngcore.runtime.native.lowering.winograd import choose_tile
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import STRIDED_RANK, View, is_dense
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import Array, is_integer

# Enough to tell trained weights from made ones. To take the first for the second costs only time.
_SAMPLED_WEIGHTS = 61


def convolution(node: Node, schedule: Schedule) -> bool:
    (x, w), window, groups = node.inputs, node.attributes["window"], node.attributes["groups"]
    if not is_laid_out(node) or not is_dense(w) or window.rank not in KERNEL_RANKS:
        return False
    windows, tile = geometry(x.shape[0], x.shape[1:-1], window), DIRECT
    if schedule.permits.winograd and groups == 1:
        tile = choose_tile(windows, pinned(w.shape[-1]), pinned(w.shape[0]), schedule.instruction_set, w.is_static)
        tile = DIRECT if tile and _must_be_exact(node, schedule) else tile
    details = [describe(windows, window), f"groups={groups}" * (groups > 1), f"winograd={tile}x{tile}" * bool(tile)]
    _claim_layer(node, schedule, "convolution", details, windows, Filter(w, np.asarray, groups, tile))
    return True


def _must_be_exact(node: Node, schedule: Schedule) -> bool:
    """Only direct sums keep whole numbers whole. Quantised layers and filters that count rely on it."""
    readers, weights = schedule.consumers[node.outputs[0]], without_scale(node.inputs[1])[0]
    if any(each and each.primitive is CAST and is_integer(each.outputs[0].dtype) for each in readers):
        return True
    if not weights.is_static:
        return False
    array = static_value(weights)
    sample = array.flat[np.linspace(0, array.size - 1, _SAMPLED_WEIGHTS, dtype=np.intp)]
    # Not `np.unique`, which imports `numpy.ma`: that is slow, and a process forked in mid-import cannot finish it.
    return bool((sample == np.rint(sample)).all()) or len(set(sample.tolist()) - {0}) == 1


def matmul(node: Node, schedule: Schedule) -> bool:
    (a, b), (y,) = node.inputs, node.outputs
    if not is_dense(b):
        return False
    (*stack, rows, columns), inner = y.shape, a.shape[-1]
    if b.is_static and math.prod(b.shape[:-2]) == 1:
        # A product with weights is a 1x1 convolution along the rows.
        windows = geometry(1, (math.prod(stack) * rows,), ONE_CELL)
        _claim_layer(
            node, schedule, "dense", [f"inner={b.shape[-2]}"], windows, Filter(b, _columns_as_filter, 1, DIRECT)
        )
        return True
    if y.rank > STRIDED_RANK + 1:
        return False
    left = schedule.operand(a, View.has_dense_rows).broadcast((*stack, rows, inner))
    right = schedule.operand(b, _has_dense_rows_or_columns).broadcast((*stack, inner, columns))
    target = schedule.target(y, View.has_dense_rows)

    def emit(assembler: Assembler) -> None:
        a, b, y = map(assembler.strided, (left, right, target))
        assembler.program.matmul(a, b, y, tuple(stack), rows, inner, columns)

    task = Task.of("matmul", y, f"inner={inner}", 2 * inner * target.size)
    schedule.work.append(KernelCall(task, node.origin, [left, right], [target], emit))
    return True


def _has_dense_rows_or_columns(view: View) -> bool:
    return view.has_dense_rows() or view.shape[-2] == 1 or view.strides[-2] == 1


def _columns_as_filter(matrix: Array) -> Array:
    return matrix.reshape(matrix.shape[-2:]).T[:, None, :]


def _claim_layer(
    node: Node, schedule: Schedule, name: str, details: list[str], windows: Geometry, filter: Filter
) -> None:
    """A product with weights, and the bias, residual and clamp that follow it."""
    x, fused = node.inputs[0], FusedNodes(node.outputs[0]).grown(schedule.consumers, schedule.claimed)
    inputs, outputs, weights = x.shape[-1], fused.result.shape[-1], pinned(math.prod(filter.weights.shape))

    def add_call() -> None:
        source, residual = schedule.operand(x, in_rows_of(inputs)), fused.residual_view(schedule)
        panels = None if filter.weights.is_static else _pack(filter, node, schedule)
        target = schedule.target(fused.result, in_rows_of(outputs))

        def build(assembler: Assembler) -> Convolution:
            packed = _placed(filter, panels, schedule, assembler) if panels else assembler.packed(filter)
            return Convolution(windows, packed, fused.epilogue(assembler, residual))

        def emit(assembler: Assembler) -> None:
            x, y = assembler.region(source, inputs), assembler.region(target, outputs)
            assembler.program.windows(x, y, build(assembler), alarm=assembler.alarm() if filter.tile else None)

        detail = ", ".join(each for each in (*details, str(fused)) if each)
        task = Task.of(name, fused.result, detail, 2 * weights * windows.target_pixels)
        stage = Stage(build, weights) if len(windows.size) == 2 and not filter.tile and not panels else None
        reads = [view for view in (source, residual, panels) if view]
        schedule.work.append(KernelCall(task, node.origin, reads, [target], emit, residual, stage))

    schedule.claim([node, *fused.nodes], add_call)


def _layout(filter: Filter, schedule: Schedule) -> PackedFilter:
    return filter_layout(tuple(map(pinned, filter.weights.shape)), filter.groups, schedule.instruction_set, filter.tile)


def _placed(filter: Filter, panels: View, schedule: Schedule, assembler: Assembler) -> PackedFilter:
    return replace(_layout(filter, schedule), panels=assembler.dense(panels))


def _pack(filter: Filter, node: Node, schedule: Schedule) -> View:
    """Add the call that packs a filter on every run, as one that is being trained must be."""
    outputs, *size, inputs = filter.weights.shape
    shape = (outputs, math.prod(size), inputs)
    weights = schedule.operand(filter.weights, lambda view: view.reshaped(shape) is not None).reshaped(shape)
    assert weights
    panels = View.fresh((_layout(filter, schedule).floats,))

    def emit(assembler: Assembler) -> None:
        assembler.program.pack(assembler.strided(weights), _placed(filter, panels, schedule, assembler))

    schedule.work.append(KernelCall(Task.of("pack", filter.weights), node.origin, [weights], [panels], emit))
    return panels
