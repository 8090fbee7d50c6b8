"""Reading and writing cells by index."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ngcore import ops
from ngcore.ir.axes import broadcast_axes
from ngcore.ir.graph import Value
from ngcore.ops.creation import ARANGE, SUMMED_RANGE
from ngcore.ops.gathering import NONZERO, PICK, SCATTER, TAKE
from ngcore.support.dtypes import BOOL, INT64, extremes, is_float
from ngimport.export.selection.operators import operator, tensor
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()

# ScatterElements' name for each way to combine, and the opset that brought it.
_COMBINATIONS = {"add": ("add", 16), "multiply": ("mul", 16), "maximum": ("max", 18), "minimum": ("min", 18)}
_REDUCTIONS = {"add": ops.sum, "multiply": ops.prod, "maximum": ops.max, "minimum": ops.min}


@rule(ARANGE)
def arange(site: Site, start: Value, stop: Value, step: Value) -> Value:
    if not is_float(start.dtype):
        return site.emit("Range", start, stop, step)
    # Range adds the step up, which gathers rounding errors.
    start, stop, step = map(ops.widened, (start, stop, step))
    numbers = ops.arange(0, ops.cast(ops.ceil((stop - start) / step), INT64))
    return ops.cast(start + ops.cast(numbers, start.dtype) * step, site.type.dtype)


@rule(SUMMED_RANGE)
def summed_range(site: Site, start: Value, stop: Value, step: Value) -> Value:
    return site.emit("Range", start, stop, step)


@rule(TAKE)
def take(site: Site, x: Value, indices: Value, *, axis: int) -> Value:
    if x.dtype.hasobject and axis < x.rank - 1:
        # onnxruntime copies only the first string of each row, so these are gathered one by one.
        flat = ops.merge_axes(x, 0, x.rank)
        return ops.take(flat, ops.take(ops.reshape(ops.indices_along(flat, 0), ops.lengths(x)), indices, axis))
    return site.emit("Gather", x, indices if indices.dtype == np.int32 else ops.cast(indices, INT64), axis=axis or None)


def _tuples(indices: Sequence[Value]) -> Value:
    """The index arrays, broadcast and stacked along a last axis."""
    columns = [ops.cast(index, INT64) for index in indices]
    if (whole := _unstacked(indices)) is not None:
        return ops.cast(whole, INT64)
    if any(column.shape != columns[0].shape for column in columns):
        zeros = reduce(ops.add, (ops.full_like(column, 0) for column in columns))
        columns = [column + zeros for column in columns]
    return ops.stack(columns, -1)


def _unstacked(columns: Sequence[Value]) -> Value | None:
    """The tensor whose last axis these are, in order."""
    nodes = [column.node for column in columns]
    if any(node.primitive is not TAKE or not node.inputs[1].is_static or node.inputs[1].rank for node in nodes):
        return None
    whole = nodes[0].inputs[0]
    found = [(node.inputs[0] is whole, node.attributes["axis"], ops.known(node.inputs[1]).item()) for node in nodes]
    is_whole = whole.shape[-1] == len(nodes) and found == [(True, whole.rank - 1, i) for i in range(len(nodes))]
    return whole if is_whole else None


@rule(PICK)
def pick(site: Site, x: Value, *indices: Value) -> Value:
    return ops.take(x, indices[0]) if len(indices) == 1 else site.emit("GatherND", x, _tuples(indices))


@rule(SCATTER)
def scatter(site: Site, x: Value, updates: Value, *indices: Value, combine: ops.Combine) -> Value:
    # On one axis of rows, since onnxruntime's ScatterND lets repeated indices race.
    places = ops.constant(0)
    for axis, index in enumerate(indices):
        size, index = ops.cast(ops.length(x, axis), INT64), ops.cast(index, INT64)
        places = places * size + ops.where(index < 0, index + size, index)
    picked = len(broadcast_axes(*(index.axes for index in indices)))
    rows, updates = ops.merge_axes(x, 0, len(indices)), ops.merge_axes(updates, 0, picked)
    return ops.reshape(
        scatter_rows(rows, ops.merge_axes(places, 0, picked), updates, combine, site.opset), ops.lengths(x)
    )


def scatter_rows(rows: Value, places: Value, updates: Value, combine: ops.Combine, opset: int) -> Value:
    """`rows` with `updates[i]` combined into row `places[i]`, which is not negative."""
    name, since = _COMBINATIONS.get(combine, (None, 11))
    if opset >= since:
        spread = ops.broadcast_to(ops.align(places, 0, updates.rank), ops.lengths(updates))
        build = operator if name is None else emit
        return build("ScatterElements", [rows, spread, updates], rows.type, reduction=name)
    lowest, highest = extremes(rows.dtype)
    neutral = {"add": 0, "multiply": 1, "maximum": lowest, "minimum": highest}[combine]
    belongs = ops.align(ops.arange(0, ops.length(rows, 0))[:, None] == places, 0, rows.rank + 1)
    return _REDUCTIONS[combine](ops.concatenate([rows[:, None], ops.where(belongs, updates, neutral)], 1), 1)


@rule(NONZERO)
def nonzero(site: Site, x: Value) -> Value:
    flags = ops.cast(x, BOOL) if x.rank else ops.cast(x, BOOL)[None]
    found = operator("NonZero", [flags], tensor(INT64, flags.rank, site.type.shape[0]))
    return ops.transpose(found if x.rank else found[:0])
