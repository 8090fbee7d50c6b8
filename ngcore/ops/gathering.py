"""Reading and writing cells by index. Negative indices count from the end; others out of range are errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from ngcore.ir.axes import Axis, TensorType, broadcast_axes, position
from ngcore.ir.constraints import conflict, falls_short, is_sought
from ngcore.ir.graph import Primitive, Value, constant, static_value
from ngcore.ir.lengths import Symbol
from ngcore.ops.creation import arange, full, full_like, indices_along
from ngcore.ops.elementwise import Operand, cast, common_dtype, maximum, where
from ngcore.ops.entries import moving
from ngcore.ops.shapes import (
    Size,
    align,
    expand_dims,
    known_indices,
    length,
    lengths,
    moveaxis,
    product,
    reshape,
    transpose,
    with_length,
)
from ngcore.support.dtypes import INT64, Array, is_integer
from ngcore.support.errors import Error, ShapeError

Combine: TypeAlias = Literal["replace", "add", "multiply", "maximum", "minimum"]


def _check_integer(*indices: Value) -> None:
    for index in indices:
        if not is_integer(index.dtype):
            raise ShapeError(f"indices must be integers, not {index.dtype}")


def _in_range(indices: Array, size: int) -> Array:
    if indices.size and not -size <= int(indices.min()) <= int(indices.max()) < size:
        worst = indices.max() if int(indices.max()) >= size else indices.min()
        raise Error(f"index {worst} is out of range for an axis of length {size}")
    return indices.astype(np.intp, copy=False)


def _take_type(x: Value, indices: Value, *, axis: int) -> TensorType:
    _check_integer(indices)
    if is_sought(x.shape[axis]) and indices.is_static:
        falls_short(x.shape[axis], int(static_value(indices).max(initial=0)) + 1)
    return TensorType(x.dtype, x.axes[:axis] + indices.axes + x.axes[axis + 1 :])


def _take(x: Array, indices: Array, *, axis: int) -> Any:
    return x.take(_in_range(indices, x.shape[axis]), axis)


def put_back(taken: Value, indices: Value, axis: int, size: Size) -> Value:
    """The transpose of `take`: add up the cells of `taken` where they came from, on an axis of length `size`."""
    end = axis + indices.rank
    rows = transpose(taken, [*range(axis, end), *range(axis), *range(end, taken.rank)])
    zeros = full([size, *lengths(rows)[indices.rank :]], 0, taken.dtype)
    return moveaxis(scatter(zeros, [indices], rows, "add"), 0, axis)


TAKE = Primitive(
    "take",
    _take_type,
    _take,
    track=moving(_take),
    derivative=lambda grad, y, x, indices, *, axis: [put_back(grad, indices, axis, length(x, axis))],
)


def _paired(indices: Value, x: Value, batch_axes: int) -> Value:
    for axis in range(batch_axes):
        indices = with_length(indices, axis, length(x, axis), "there are indices for a batch of {}, and it has {}")
    return indices


def take(x: Value, indices: Value, axis: int = 0, batch_axes: int = 0) -> Value:
    """Replace `axis` by the axes of `indices`. The first `batch_axes` of the two are paired, not crossed."""
    axis = position(axis, x.rank)
    if not batch_axes:
        return TAKE(x, indices, axis=axis)
    if not 0 < batch_axes <= min(axis, indices.rank):
        raise ShapeError(f"{batch_axes} batch axes do not fit axis {axis} and indices of rank {indices.rank}")
    indices = expand_dims(_paired(indices, x, batch_axes), range(batch_axes, axis))
    return pick(x, [*(align(arange(0, length(x, i)), i, indices.rank) for i in range(axis)), indices])


def _picked_axes(x: Value, indices: Sequence[Value]) -> tuple[Axis, ...]:
    _check_integer(*indices)
    if len(indices) > x.rank:
        raise ShapeError(f"{len(indices)} indices do not fit a tensor of rank {x.rank}")
    return broadcast_axes(*(index.axes for index in indices)) + x.axes[len(indices) :]


def _key(x: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
    return tuple(map(_in_range, indices, x.shape))


def _scatter_type(x: Value, updates: Value, *indices: Value, combine: Combine) -> TensorType:
    wanted = _picked_axes(x, indices)
    if len(wanted) != updates.rank or any(map(conflict, (axis.length for axis in wanted), updates.shape)):
        raise ShapeError(f"the indices select {list(wanted)}, but the updates are {list(updates.axes)}")
    return TensorType(common_dtype("scatter", x, updates), x.axes)


def _scatter(x: Array, updates: Array, *indices: Array, combine: Combine) -> Array:
    result = x.copy()
    if combine == "replace":
        result[_key(x, indices)] = updates
    else:
        getattr(np, combine).at(result, _key(x, indices), updates)
    return result


def last_writes(updates: Value, indices: Sequence[Value], sizes: Sequence[Size]) -> Value:
    """Whether no later update replaces each one, shaped to broadcast against them. `sizes` bound the indices."""
    leading = lengths(updates)[: max(index.rank for index in indices)]
    turns = reshape(arange(0, product(leading)), leading)
    latest = scatter(full(sizes, -1, INT64), indices, turns, "maximum")
    return align(pick(latest, indices) == turns, 0, updates.rank) if updates.rank else constant(True)


def _other_factors(x: Value, updates: Value, indices: Sequence[Value]) -> Value:
    """For each update, the product of the others that go to its cell. Zeros are counted, and never divided by."""

    def others_sum(terms: Value) -> Value:
        return pick(scatter(full_like(x, 0), indices, terms, "add"), indices) - terms

    is_zero = updates == 0
    factors, zeros = where(is_zero, 1, updates), others_sum(cast(is_zero, x.dtype))
    nonzero = pick(scatter(full_like(x, 1), indices, factors, "multiply"), indices) / factors
    # A lone zero stays in the product as a value, since the next derivative depends on it.
    return nonzero * where(zeros == 0, 1, where(zeros == 1, others_sum(where(is_zero, updates, 0)), 0))


def scatter_derivative(
    grad: Value, y: Value, x: Value, updates: Value, *indices: Value, combine: Combine
) -> list[Value]:
    if combine == "add":
        return [grad, pick(grad, indices)]
    if combine == "replace":
        is_kept = last_writes(updates, indices, lengths(x)[: len(indices)])
        return [scatter(grad, indices, full_like(updates, 0)), where(is_kept, pick(grad, indices), 0)]
    if combine == "multiply":
        by_updates = pick(grad * x, indices) * _other_factors(x, updates, indices)
        return [scatter(grad, indices, updates, "multiply"), by_updates]
    stayed, won = x == y, updates == pick(y, indices)
    share = grad / maximum(scatter(cast(stayed, x.dtype), indices, cast(won, x.dtype), "add"), 1)
    return [where(stayed, share, 0), where(won, pick(share, indices), 0)]


PICK = Primitive(
    "pick",
    lambda x, *indices: TensorType(x.dtype, _picked_axes(x, indices)),
    lambda x, *indices: x[_key(x, indices)],
    derivative=lambda grad, y, x, *indices: [scatter(full_like(x, 0), indices, grad, "add")],
)
SCATTER = Primitive("scatter", _scatter_type, _scatter, derivative=scatter_derivative)


def pick(x: Value, indices: Sequence[Value]) -> Value:
    """NumPy's `x[i, j, ...]` with an index array for each leading axis."""
    return PICK(x, *indices)


def scatter(x: Value, indices: Sequence[Value], updates: Value, combine: Combine = "replace") -> Value:
    """`x` with `updates` combined into the cells that `pick` would read. Repeated indices all count."""
    return SCATTER(x, updates, *indices, combine=combine)


def index_columns(indices: Value) -> list[Value]:
    """From index tuples along the last axis to an index array for each axis."""
    return [take(indices, constant(i), -1) for i in known_indices(indices, -1)]


def gather_nd(x: Value, indices: Value, batch_axes: int = 0) -> Value:
    """Read the index tuples along the last axis of `indices`, pairing the first `batch_axes` of the two."""
    batches = [align(arange(0, length(x, i)), i, indices.rank - 1) for i in range(batch_axes)]
    columns = [*batches, *index_columns(_paired(indices, x, batch_axes))]
    if not columns:
        raise ShapeError("the index tuples are empty")
    return pick(x, columns)


def indices_with(x: Value, indices: Value, axis: int) -> list[Value]:
    """Index arrays for `pick` or `scatter` that follow `indices` on `axis` and stay in place on the others."""
    if indices.rank != x.rank:
        raise ShapeError(f"indices of rank {indices.rank} do not fit a tensor of rank {x.rank}")
    return [indices if i == position(axis, x.rank) else indices_along(indices, i) for i in range(x.rank)]


def take_along_axis(x: Value, indices: Value, axis: int) -> Value:
    return pick(x, indices_with(x, indices, axis))


def one_hot(indices: Value, depth: Size, axis: int = -1, on: Operand = 1.0, off: Operand = 0.0) -> Value:
    """Insert an axis of length `depth`. An index outside `0..depth-1` gives `off` all along it."""
    axis = position(axis, indices.rank + 1)
    classes = align(arange(0, cast(depth, INT64)), axis, indices.rank + 1)
    return where(expand_dims(cast(indices, INT64), axis) == classes, on, off)


def _nonzero_type(x: Value) -> TensorType:
    return TensorType(INT64, (Axis(length=Symbol()), Axis(length=x.rank)))


NONZERO = Primitive("nonzero", _nonzero_type, np.argwhere)


def argwhere(x: Value) -> Value:
    """A row of indices for each non-zero element, in row-major order."""
    return NONZERO(x)


def compress(x: Value, mask: Value, axis: int = 0) -> Value:
    """The cells of `axis` where the vector `mask` is true."""
    return take(x, transpose(argwhere(mask))[0], axis)
