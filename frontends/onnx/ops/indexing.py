"""Reading and writing cells by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from frontends.onnx.ops.operands import is_length_of, scalar, size_in
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops import segments
from ngcore.support.dtypes import FLOAT64, INT64, is_integer
from ngcore.support.errors import ShapeError

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]

_COMBINE: dict[str, ops.Combine] = {
    "none": "replace",
    "add": "add",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
}


@translator("Gather")
def gather(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return ops.take(x, indices, axis)


@translator("GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return ops.take_along_axis(x, indices, axis)


@translator("GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    return ops.gather_nd(x, indices, batch_dims)


@translator("Scatter", "ScatterElements")
def scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: Reduction = "none"
) -> Value:
    return _scatter(x, ops.indices_with(x, indices, axis), updates, reduction)


@translator("ScatterND")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: Reduction = "none") -> Value:
    if columns := ops.index_columns(indices):
        return _scatter(x, columns, updates, reduction)
    # An empty tuple addresses the whole tensor.
    return _scatter(x[None], [ops.full(ops.lengths(indices)[:-1], 0, INT64)], updates, reduction)[0]


def _scatter(x: Value, indices: Sequence[Value], updates: Value, reduction: Reduction) -> Value:
    if reduction != "mean":
        return ops.scatter(x, indices, updates, _COMBINE[reduction])
    counts = ops.scatter(ops.full_like(x, 1, INT64), indices, ops.full_like(updates, 1, INT64), "add")
    if not is_integer(x.dtype):
        total = ops.scatter(ops.cast(x, FLOAT64), indices, ops.cast(updates, FLOAT64), "add")
        return ops.cast(total / ops.cast(counts, FLOAT64), x.dtype)
    # Summing the quotients and the remainders apart gives the exact floor where the plain sum would overflow.
    wide = "uint64" if x.dtype.kind == "u" else INT64
    first, rest, counts = ops.cast(x, wide), ops.cast(updates, wide), ops.cast(counts, wide)
    shares = ops.pick(counts, indices)
    quotients = ops.scatter(first // counts, indices, rest // shares, "add")
    remainders = ops.scatter(first % counts, indices, rest % shares, "add")
    return ops.cast(quotients + remainders // counts, x.dtype)


@translator("TensorScatter")
def tensor_scatter(
    cache: Value,
    update: Value,
    write_indices: Value | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Value:
    if (axis := position(axis, cache.rank)) == 0:
        raise ShapeError("its axis cannot be the batch")
    *leading, places = (ops.align(ops.arange(0, ops.length(update, i)), i, axis + 1) for i in range(axis + 1))
    if write_indices is not None:
        places = places + ops.align(write_indices, 0, axis + 1)
    return ops.scatter(cache, [*leading, places % ops.length(cache, axis) if mode == "circular" else places], update)


@translator("OneHot")
def one_hot(indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    indices, classes = ops.cast(indices, INT64), size_in(ops.cast(depth, INT64))
    # The specification allows a negative index since opset 11, and onnxruntime in all.
    indices = ops.where(indices < 0, indices + classes, indices)
    has_classes = ops.at_least(classes, 1, "its depth is {}, and must be at least {}")
    return ops.after(ops.one_hot(indices, classes, axis, on=values[1], off=values[0]), has_classes)


@translator("Compress")
def compress(x: Value, condition: Value, *, axis: int | None = None) -> Value:
    """A condition of another length than the axis counts as far as both go."""
    x, axis = (ops.reshape(x, [-1]), 0) if axis is None else (x, axis)
    size = ops.length(x, axis)
    return ops.compress(x, condition if is_length_of(size, condition, 0) else condition[:size], axis)


@translator("NonZero")
def non_zero(x: Value) -> Value:
    return ops.transpose(ops.argwhere(x))


@translator("Trilu")
def trilu(x: Value, k: Value | None = None, *, upper: bool = True) -> Value:
    diagonal = 0 if k is None else scalar(k)
    return ops.band(x, diagonal, None) if upper else ops.band(x, None, diagonal)


@translator("ReverseSequence")
def reverse_sequence(
    x: Value, sequence_lens: Value, *, batch_axis: Literal[0, 1] = 1, time_axis: Literal[0, 1] = 0
) -> Value:
    return segments.reverse_sequence(x, sequence_lens, time_axis, batch_axis)
