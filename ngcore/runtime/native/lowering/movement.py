"""Nodes that only move elements. Most then move none."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ngcore.ir.assumptions import at_least
from ngcore.ir.constraints import larger
from ngcore.ir.graph import Node, Value
from ngcore.ir.lengths import Length
from ngcore.kernels import INDICES, MAX_INDICES
from ngcore.ops.entries import entries
from ngcore.ops.shapes import TRANSPOSE
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import STRIDED_RANK, VIEWS, View, is_held, is_known
from ngcore.runtime.plan import Task


def _reshaped(node: Node, x: View) -> View | None:
    return x.reshaped(node.outputs[0].shape)


def take_view(node: Node, schedule: Schedule) -> bool:
    (x, *settings), (y,) = node.inputs, node.outputs
    rule = _reshaped if node.primitive.reshapes else VIEWS[node.primitive]
    if not all(map(is_known, settings)):
        return False
    if node.primitive.reshapes:
        # Only the transposing kernel takes any rank, and it needs a source without gaps.
        accepts = View.is_contiguous if y.rank > STRIDED_RANK else lambda view: rule(node, view) is not None
        view = rule(node, schedule.operand(x, accepts))
    elif node.primitive is TRANSPOSE or max(x.rank, y.rank) <= STRIDED_RANK:
        view = rule(node, schedule.view(x))
    else:
        view = None
    if view is not None:
        schedule.views[y] = view
    return view is not None


def take(node: Node, schedule: Schedule) -> bool:
    return _by_index(node, schedule, node.attributes["axis"])


def pick(node: Node, schedule: Schedule) -> bool:
    return 1 < len(node.inputs) <= 1 + MAX_INDICES and _by_index(node, schedule, 0)


def _by_index(node: Node, schedule: Schedule, axis: int) -> bool:
    (x, *indices), (y,), end = node.inputs, node.outputs, axis + len(node.inputs) - 1
    places = y.shape[axis : y.rank - x.rank + end]
    if not schedule.permits.indices or len(places) > STRIDED_RANK:
        return False
    if not all(each.dtype in INDICES and is_held(each) for each in indices):
        return False
    source, vectors = schedule.operand(x, View.is_contiguous), []
    for each in indices:
        if not (view := schedule.view(each).broadcast(places)).is_contiguous():
            schedule.copy(each, view, view := View.fresh(places, each.dtype))
        vectors.append(view)
    target = schedule.target(y, View.is_contiguous)
    shape = (math.prod(x.shape[:axis]), *x.shape[axis:end], math.prod(x.shape[end:]))

    def emit(assembler: Assembler) -> None:
        # A table of embeddings may lie at any byte of its file, and is too large to copy for that.
        region, unit = (assembler.in_bytes, y.dtype.itemsize) if x.is_static else (assembler.dense, 1)
        given, cells = list(map(assembler.dense, vectors)), (*shape[:-1], shape[-1] * unit)
        assembler.program.take(region(source), given, region(target), cells, math.prod(places), assembler.alarm())

    schedule.work.append(KernelCall(Task.of("take", y), node.origin, [source, *vectors], [target], emit))
    return True


def concatenate(node: Node, schedule: Schedule) -> bool:
    if not (join := schedule.join(node)):
        return False
    for part, place in join.parts:
        if (view := schedule.view(part)).base is not place.base:
            schedule.copy(part, view, place)
    schedule.views[node.outputs[0]] = join.whole
    return True


def pad(node: Node, schedule: Schedule) -> bool:
    (x, before, after, fill), (y,) = node.inputs, node.outputs
    if node.attributes["mode"] != "constant" or x.rank > STRIDED_RANK or not (is_known(before) and is_known(after)):
        return False
    by_axis = dict(zip(node.attributes["axes"], zip(entries(before), entries(after), strict=True), strict=True))
    schedule.views[y] = padded(schedule, x, [by_axis.get(axis, (0, 0)) for axis in range(x.rank)], fill)
    return True


def padded(schedule: Schedule, x: Value, widths: Sequence[tuple[Length, Length]], fill: Value) -> View:
    """A copy of `x` with a border of the scalar `fill`. A negative width crops."""
    source, filling = schedule.view(x), schedule.view(fill)
    shape = tuple(n + front + back for n, (front, back) in zip(x.shape, widths, strict=True))
    whole = inside = View.fresh(shape, x.dtype)
    for axis, (front, back) in enumerate(widths):
        start, rest = larger(front, 0), larger(back, 0)
        if not at_least(kept := shape[axis] - start - rest, 1):
            schedule.copy(x, filling.broadcast(inside.shape), inside)
            return whole
        for border in (inside.sliced(axis, 0, start), inside.sliced(axis, start + kept, rest)):
            if border.shape[axis] != 0:
                schedule.copy(x, filling.broadcast(border.shape), border)
        inside, source = inside.sliced(axis, start, kept), source.sliced(axis, start - front, kept)
    schedule.copy(x, source, inside)
    return whole
