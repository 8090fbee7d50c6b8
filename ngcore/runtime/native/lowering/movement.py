"""Nodes that only move elements. Most then move none."""

from __future__ import annotations

from ngcore.graph import Node
from ngcore.ops.shapes import RESHAPES, TRANSPOSE
from ngcore.runtime.native.schedule import Schedule, is_joined_by_kernels
from ngcore.runtime.native.views import STRIDED_RANK, VIEWS, View


def take_view(node: Node, schedule: Schedule) -> bool:
    (x, *settings), (y,), rule = node.inputs, node.outputs, VIEWS[node.primitive]
    if not all(setting.is_static for setting in settings):
        return False
    if node.primitive in RESHAPES:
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
    if not is_joined_by_kernels(node):
        return False
    for part, place in zip(node.inputs, schedule.parts(node), strict=True):
        if (view := schedule.view(part)).base is not place.base:
            schedule.copy(part, view, place)
    schedule.views[node.outputs[0]] = schedule.joined(node)
    return True
