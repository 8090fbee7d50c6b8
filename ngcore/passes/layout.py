"""Choosing the order of axes in memory.

The kernels want channels last. Each value is therefore kept in whatever order its producer left it, and
transposed only when a reader insists on another. Most readers do not: they renumber their axes instead.
So a network saved channels-first is transposed once, on the way in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Primitive, Value, originating
from ngcore.ir.rewriting import rebuild, replay_nodes
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.gathering import TAKE
from ngcore.ops.pooling import POOLS
from ngcore.ops.reductions import Reduction
from ngcore.ops.shapes import (
    CONCATENATE,
    EXPAND_DIMS,
    LABEL,
    LENGTH,
    RESHAPE,
    SQUEEZE,
    TRANSPOSE,
    WITH_LENGTH,
    unchanged_ends,
)
from ngcore.ops.slicing import PAD, SLICE
from ngcore.support.dtypes import Ints


@cache
def _in_order(rank: int) -> Ints:
    return tuple(range(rank))


class Stored(NamedTuple):
    """A value of the old graph as the new one holds it: axis i of `value` is the old axis `order[i]`."""

    value: Value
    order: Ints

    @staticmethod
    def plain(value: Value) -> Stored:
        return Stored(value, _in_order(value.rank))

    @property
    def is_plain(self) -> bool:
        return self.order == _in_order(len(self.order))

    def places(self, axes: Iterable[int]) -> Ints:
        """Where these old axes now are."""
        return tuple(map(self.order.index, axes))

    def arranged(self, order: Iterable[int]) -> Value:
        return ops.transpose(self.value, self.places(order))

    def restored(self) -> Value:
        return self.value if self.is_plain else self.arranged(range(len(self.order)))


def choose_layouts(graph: Graph, overrides: Mapping[Primitive, Callable[..., Stored]] | None = None) -> Graph:
    """`overrides` has other rules, for a target that wants another order than the kernels."""
    rules = {**_RULES, **(overrides or {})}

    def laid_out(node: Node, operands: list[Stored]) -> Stored:
        if not operands:
            return Stored.plain(node.outputs[0])
        rule = as_written if node.is_static else rules.get(node.primitive) or _by_property(node.primitive)
        new, name = rule(node, *operands), node.outputs[0].name
        new.value.name = new.value.name or (name if new.is_plain else reordered_name(name, new.order))
        return new

    stored = replay_nodes(graph.nodes, laid_out, {value: Stored.plain(value) for value in graph.inputs})
    outputs = []
    for value in graph.outputs:
        with originating(value.node.origin):
            outputs.append(stored[value].restored())
    return Graph(graph.inputs, outputs)


def reordered_name(name: str, order: Ints) -> str:
    """In another order of axes it is another tensor, which must not pass for the source's in an exported file."""
    return name and f"{name}/axes_{''.join(map(str, order))}"


def as_written(node: Node, *operands: Stored) -> Stored:
    return Stored.plain(rebuild(node, [operand.restored() for operand in operands]))


def _transpose(node: Node, x: Stored) -> Stored:
    return Stored(x.value, tuple(map(node.attributes["order"].index, x.order)))


def with_channels_last(node: Node, x: Stored, w: Stored, *zero_points: Stored) -> Stored:
    layout, filter = node.attributes["layout"], node.attributes["filter"]
    last = ops.Layout.channels_last(x.value.rank)
    attributes = {**node.attributes, "layout": last, "filter": last}
    operands = x.arranged(layout.order), w.arranged(filter.order), *(each.value for each in zero_points)
    return Stored(node.primitive(*operands, **attributes), layout.order)


def _pool(node: Node, x: Stored) -> Stored:
    axes = node.attributes["axes"]
    others = [axis for axis in x.order if axis not in axes]
    # A window along the channels alone is cheaper to leave where it is than to transpose around.
    if len(others) == 2 or (len(others) > 2 and len(axes) > 1):
        order = (*others[:-1], *axes, others[-1])
        x = Stored(x.arranged(order), order)
    return renumbered(node, x)


def renumbered(node: Node, x: Stored, *settings: Stored) -> Stored:
    """For a primitive that works along the `axes` of its first operand, and may drop them."""
    axes = node.attributes["axes"]
    attributes = {**node.attributes, "axes": x.places(axes)}
    y = node.primitive(x.value, *(setting.restored() for setting in settings), **attributes)
    if y.rank == x.value.rank:
        return Stored(y, x.order)
    kept = [axis for axis in x.order if axis not in axes]
    return Stored(y, tuple(map(sorted(kept).index, kept)))


def _shared_order(node: Node, operands: Iterable[Stored]) -> Ints | None:
    plain = _in_order(node.outputs[0].rank)
    for _, order in operands:
        if len(order) == len(plain) and order != plain:
            return order
    return None


def by_position(node: Node, *operands: Stored) -> Stored:
    if (order := _shared_order(node, operands)) is None:
        return as_written(node, *operands)

    def arranged(x: Stored) -> Value:
        if 0 < x.value.rank < len(order):
            x = Stored.plain(ops.expand_dims(x.restored(), range(len(order) - x.value.rank)))
        return x.arranged(order) if x.value.rank else x.value

    return Stored(node.primitive(*map(arranged, operands), **node.attributes), order)


def _concatenate(node: Node, *parts: Stored) -> Stored:
    order = _shared_order(node, parts)
    # Where rows stay rows, joining puts them in order at no cost. A cache then need not be transposed twice.
    if order is None or (order[-1] == len(order) - 1 and any(x.is_plain for x in parts)):
        return as_written(node, *parts)
    return Stored(ops.concatenate([x.arranged(order) for x in parts], order.index(node.attributes["axis"])), order)


def _replacing(x: Stored, start: int, stop: int, count: int) -> tuple[Value, int, Ints]:
    """Prepare to turn the old axes `start` to `stop - 1` into `count` new ones.

    Gives the value with those axes side by side, where they begin in it, and the order of the result.
    """
    span = range(start, stop)
    rest = [axis for axis in x.order if axis not in span]
    at = max(x.places(span)) + 1 - len(span) if span else min(start, len(rest) - 1)
    moved = [axis if axis < start else axis + count - len(span) for axis in rest]
    return x.arranged([*rest[:at], *span, *rest[at:]]), at, (*moved[:at], *range(start, start + count), *moved[at:])


def _reshape(node: Node, x: Stored, shape: Stored) -> Stored:
    if x.is_plain:
        return as_written(node, x, shape)
    old, new = node.inputs[0].shape, node.outputs[0].shape
    front, back = unchanged_ends(old, new)
    value, _, order = _replacing(x, front, len(old) - back, len(new) - back - front)
    return Stored(ops.reshape(value, ops.take(shape.value, ops.int_vector(order))), order)


def _expand_dims(node: Node, x: Stored) -> Stored:
    if x.is_plain:
        return as_written(node, x)
    for axis in node.attributes["axes"]:
        value, at, order = _replacing(x, axis, axis, 1)
        x = Stored(ops.expand_dims(value, at), order)
    return x


def _take(node: Node, x: Stored, indices: Stored) -> Stored:
    axis = node.attributes["axis"]
    value, at, order = _replacing(x, axis, axis + 1, indices.value.rank)
    return Stored(ops.take(value, indices.restored(), at), order)


def _length(node: Node, x: Stored) -> Stored:
    return Stored.plain(LENGTH(x.value, axis=x.order.index(node.attributes["axis"])))


_RULES: dict[Primitive, Callable[..., Stored]] = {
    CONVOLUTION: with_channels_last,
    TRANSPOSE: _transpose,
    LABEL: lambda node, x: x,
    LENGTH: _length,
    RESHAPE: _reshape,
    EXPAND_DIMS: _expand_dims,
    CONCATENATE: _concatenate,
    TAKE: _take,
    **dict.fromkeys(POOLS, _pool),
    **dict.fromkeys([SQUEEZE, SLICE, PAD, WITH_LENGTH], renumbered),
}


def _by_property(primitive: Primitive) -> Callable[..., Stored]:
    if primitive.elementwise:
        return by_position
    return renumbered if isinstance(primitive, Reduction) else as_written
