"""Nodes that only move elements. Most then move none."""

from __future__ import annotations

from collections.abc import Sequence

from ngcore.ir.graph import Node, Value, static_value
from ngcore.ops.shapes import TRANSPOSE
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import STRIDED_RANK, VIEWS, View, fixed


def _reshaped(node: Node, x: View) -> View | None:
    return x.reshaped(fixed(node.outputs[0]))


def take_view(node: Node, schedule: Schedule) -> bool:
    (x, *settings), (y,), rule = (
        node.inputs,
        node.outputs,
        _reshaped if node.primitive.reshapes else VIEWS[node.primitive],
    )
    if not all(setting.is_static for setting in settings):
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


def concatenate(node: Node, schedule: Schedule) -> bool:
    if not (join := schedule.join(node)):
        return False
    for part, place in zip(node.inputs, join.parts, strict=True):
        if (view := schedule.view(part)).base is not place.base:
            schedule.copy(part, view, place)
    schedule.views[node.outputs[0]] = join.whole
    return True


def pad(node: Node, schedule: Schedule) -> bool:
    x, before, after, fill = node.inputs
    if node.attributes["mode"] != "constant" or x.rank > STRIDED_RANK or not (before.is_static and after.is_static):
        return False
    pairs = zip(static_value(before).tolist(), static_value(after).tolist(), strict=True)
    by_axis = dict(zip(node.attributes["axes"], pairs, strict=True))
    schedule.views[node.outputs[0]] = padded(schedule, x, [by_axis.get(axis, (0, 0)) for axis in range(x.rank)], fill)
    return True


def padded(schedule: Schedule, x: Value, widths: Sequence[tuple[int, int]], fill: Value) -> View:
    """A copy of `x` with a border of the scalar `fill`. A negative width crops."""
    source, filling = schedule.view(x), schedule.view(fill)
    whole = inside = View.fresh(tuple(n + front + back for n, (front, back) in zip(source.shape, widths, strict=True)))
    for axis, (front, _) in enumerate(widths):
        cells = range(inside.shape[axis])
        start, stop = max(front, 0), max(front + source.shape[axis], 0)
        for border in filter(None, [cells[:start], cells[stop:]]):
            place = inside.sliced(axis, border)
            schedule.copy(x, filling.broadcast(place.shape), place)
        if not (kept := cells[start:stop]):
            return whole
        inside, source = inside.sliced(axis, kept), source.sliced(axis, range(kept.start - front, kept.stop - front))
    schedule.copy(x, source, inside)
    return whole
