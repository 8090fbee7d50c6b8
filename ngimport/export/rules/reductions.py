"""Reductions, running totals and orderings."""

from __future__ import annotations

import math

from ngcore import ops
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.activations import SOFTMAX
from ngcore.ops.elementwise import CAST
from ngcore.ops.entries import entries, entry
from ngcore.ops.reductions import ACCUMULATE, ARGMAX, ARGMIN, ARGSORT, COMBINING
from ngcore.ops.slicing import SLICE
from ngcore.support.dtypes import BOOL, INT64, Ints, extremes, is_float, is_integer
from ngimport.export.selection.dtypes import working
from ngimport.export.selection.loops import counted_loop
from ngimport.export.selection.operators import results, tensor
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()

_OPERATORS: dict[Primitive, str] = {
    ops.sum: "ReduceSum",
    ops.prod: "ReduceProd",
    ops.mean: "ReduceMean",
    ops.mean_or_zero: "ReduceMean",
    ops.max: "ReduceMax",
    ops.min: "ReduceMin",
}
_GLOBAL_POOLS: dict[Primitive, str] = {ops.mean: "GlobalAveragePool", ops.max: "GlobalMaxPool"}


@rule(*_GLOBAL_POOLS)
def global_pool(site: Site, x: Value, *, axes: Ints, keepdims: bool) -> Value | None:
    name = _GLOBAL_POOLS[site.node.primitive]
    is_image = x.rank in (4, 5) and sorted(axes) == list(range(2, x.rank)) and 0 not in x.shape
    if not is_image or not site.can_run(name):
        return None
    pooled = emit(name, [x], tensor(x.dtype, *x.shape[:2], *[1] * len(axes)))
    return pooled if keepdims else site.emit("Flatten", pooled)


@rule(ops.mean)
def mean_by_division(site: Site, x: Value, *, axes: Ints, keepdims: bool) -> Value | None:
    """onnxruntime's mean of nothing is 0, so ReduceMean serves only where there is sure to be something."""
    count = ops.product(ops.length(x, axis) for axis in axes)
    if is_integer(x.dtype):
        return ops.cast(
            ops.divide(ops.sum(ops.cast(x, INT64), axes, keepdims), ops.maximum(ops.cast(count, INT64), 1)), x.dtype
        )
    if isinstance(count, int) and count:
        return None
    wide = ops.widened(x)
    return ops.cast(ops.sum(wide, axes, keepdims) / ops.cast(count, wide.dtype), x.dtype)


@rule(ops.max, ops.min)
def any_or_all(site: Site, x: Value, *, axes: Ints, keepdims: bool) -> Value | None:
    """By counting, which is right for an empty axis too."""
    if x.dtype != BOOL:
        return None
    is_any = site.node.primitive is ops.max
    count = ops.sum(ops.cast(x if is_any else ~x, INT64), axes, keepdims)
    return count > 0 if is_any else count == 0


@rule(ops.sum)
def sum_of_large_integers(site: Site, x: Value, *, axes: Ints, keepdims: bool) -> Value | None:
    """As a product, since onnxruntime's ReduceSum rounds beyond 2^53."""
    source = x.node.inputs[0] if x.node.primitive is CAST else x
    if not is_integer(x.dtype) or min(x.dtype.itemsize, source.dtype.itemsize) < 8:
        return None
    kept = [axis for axis in range(x.rank) if axis not in axes]
    rows = ops.merge_axes(ops.transpose(x, [*kept, *axes]), len(kept), x.rank)
    total = ops.matmul(rows, ops.full([ops.length(rows, -1)], 1, x.dtype))
    return ops.expand_dims(total, axes) if keepdims else total


@rule(*_OPERATORS)
def reduction(site: Site, x: Value, *, axes: Ints, keepdims: bool) -> Value:
    name = _OPERATORS[site.node.primitive]
    y = _reduce(site, name, x, axes, keepdims)
    if name in ("ReduceMax", "ReduceMin") and is_float(x.dtype):
        # These may skip a NaN. The sum of the sizes is NaN exactly where there is one.
        total = _reduce(site, "ReduceL1", x, axes, keepdims)
        return ops.where(ops.is_nan(total), total, y)
    return y


def _reduce(site: Site, name: str, x: Value, axes: Ints, keepdims: bool) -> Value:
    if site.opset >= (13 if name == "ReduceSum" else 18):
        return site.emit(name, x, ops.int_vector(axes), keepdims=keepdims)
    return site.emit(name, x, axes=axes, keepdims=keepdims)


@rule(ARGMAX, ARGMIN)
def arg_extreme(site: Site, x: Value, *, axis: int, keepdims: bool, nan_wins: ops.NanWins) -> Value:
    """onnxruntime takes a NaN for the extreme only in the first place."""
    name, best = ("ArgMax", math.inf) if site.node.primitive is ARGMAX else ("ArgMin", -math.inf)
    if nan_wins != "if_first" and is_float(x.dtype) and not _is_nan_by_rows(x, axis):
        x = ops.where(ops.is_nan(x), best if nan_wins == "always" else -best, x)
    return site.emit(name, x, axis=axis, keepdims=keepdims)


def _is_nan_by_rows(x: Value, axis: int) -> bool:
    """Whether all of a row is NaN if any of it is, so that every rule finds its first element."""
    return x.node.primitive is SOFTMAX and axis in x.node.attributes["axes"]


@rule(ACCUMULATE)
def accumulate(site: Site, x: Value, *, axis: int, combine: str) -> Value:
    if combine == "add":
        return site.emit("CumSum", x, ops.constant(axis))
    rows = ops.moveaxis(ops.widened(x), axis, 0)

    def step(number: Value, total: Value) -> list[Value]:
        return [COMBINING[combine](total, rows[number])] * 2

    start = ops.full(ops.lengths(rows)[1:], 1 if combine == "multiply" else extremes(rows.dtype)[0], rows.dtype)
    totals = counted_loop(ops.length(rows, 0), step, [start])[1]
    return ops.cast(ops.moveaxis(ops.reshape(totals, ops.lengths(rows)), 0, axis), x.dtype)


def _best(x: Value, count: ops.Size, axis: int, descending: bool) -> Value:
    """The indices of the first `count` elements in order."""
    shape = [entry(count) if i == axis else size for i, size in enumerate(x.shape)]
    if shape[axis] == 0:
        return ops.full_like(ops.slice_axis(x, axis, 0, 0), 0, INT64)
    if x.dtype.hasobject:
        x = ops.reshape(dense_ranks(ops.merge_axes(x, 0, x.rank)), ops.lengths(x))
    x = ops.cast(x, working("TopK", x.dtype))
    types = [tensor(x.dtype, *shape), tensor(INT64, *shape)]
    return results("TopK", [x, ops.int_vector([count])], types, axis=axis, largest=descending)[1]


def dense_ranks(vector: Value) -> Value:
    """For each element, how many distinct ones sort before it."""
    vector = ops.cast(vector, working("Unique", vector.dtype))
    types = [tensor(vector.dtype, None), tensor(INT64, None), tensor(INT64, *vector.shape)]
    return results("Unique", [vector], types)[2]


@rule(ARGSORT)
def argsort(site: Site, x: Value, *, axis: int, descending: bool) -> Value:
    return _best(x, ops.length(x, axis), axis, descending)


@rule(SLICE)
def top_k(site: Site, order: Value, starts: Value, stops: Value, steps: Value, *, axes: Ints) -> Value | None:
    if not site.absorbs(order, ARGSORT) or axes != (order.node.attributes["axis"],):
        return None
    (count,) = entries(stops)
    if (entries(starts), entries(steps)) != ([0], [1]) or not isinstance(count, int) or count < 0:
        return None
    return _best(
        order.node.inputs[0],
        ops.minimum(count, ops.cast(ops.length(order.node.inputs[0], axes[0]), INT64)),
        **order.node.attributes,
    )
