"""Rearranging sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from frontends.tensorflow.ops.operands import not_negative, size, sizes
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import (
    Sparse,
    as_indices,
    coordinates,
    flat_indices,
    thirds,
    unflattened,
    within,
)
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.segments import ids_to_lengths
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts


@translator("SparseReorder")
def reorder(indices: Value, values: Value, shape: Value) -> list[Value]:
    return Sparse.of(indices, values, shape).sorted().results()[:2]


@translator("SparseReshape")
def reshape(indices: Value, shape: Value, wanted: Value) -> list[Value]:
    indices, old = coordinates(indices, shape)
    stated, total = ops.int_vector(wanted), ops.cast(ops.product(old), INT64)
    is_free = stated == -1
    rest = ops.prod(ops.where(is_free, 1, stated))
    new = ops.where(is_free, ops.divide(total, ops.maximum(rest, 1)), stated)
    free = ops.sum(ops.cast(is_free, INT64))
    fits = (new >= 0) & (ops.prod(new) == total) & (free <= ops.cast(rest > 0, INT64))
    check = ops.check(fits, "a sparse tensor of shape {} cannot take the shape {}", ops.int_vector(old), stated)
    columns = unflattened(flat_indices(indices, old, range(len(old))), sizes(new))
    return [ops.after(as_indices(columns, ops.length(indices, 0)), check), ops.after(new, check)]


@translator("SparseConcat")
def concat(*operands: Value, concat_dim: int) -> list[Value]:
    first, *others = thirds(operands)
    rank = len(first.shape)
    along = ops.constant([axis == position(concat_dim, rank) for axis in range(rank)])
    shape, indices = ops.int_vector(first.shape), [first.indices]
    for part in others:
        own = ops.with_length(ops.int_vector(part.shape), 0, rank, "its inputs have the ranks {} and {}")
        fits = ops.check(along | (own == shape), "the shapes {} and {} differ on another axis", shape, own)
        indices.append(ops.after(part.indices, fits) + ops.where(along, shape, 0))
        shape = ops.after(ops.where(along, shape + own, shape), fits)
    values = ops.concatenate([part.values for part in (first, *others)])
    return Sparse(ops.concatenate(indices), values, sizes(shape)).sorted().results()


def _window(x: Sparse, start: Value, extent: Value) -> Sparse:
    moved = x.indices - start
    shape = ops.maximum(ops.minimum(ops.int_vector(x.shape) - start, extent), 0)
    return Sparse(moved, x.values, sizes(shape)).where(ops.min((moved >= 0) & (moved < extent), 1))


@translator("SparseSlice")
def slice_(indices: Value, values: Value, shape: Value, start: Value, extent: Value) -> list[Value]:
    x = Sparse.of(indices, values, shape)
    start, extent = (
        not_negative(ops.with_length(each, 0, len(x.shape), "it has {} bounds for {} axes"), "a start or a size")
        for each in (start, extent)
    )
    return _window(x, start, extent).results()


@translator("SparseSplit")
def split(axis: int, indices: Value, values: Value, shape: Value, *, num_split: int) -> list[Value]:
    """The first parts are one longer where the length does not divide."""
    require_parts(num_split)
    x = Sparse.of(indices, values, shape)
    axis = position(axis, len(x.shape))
    along, whole = ops.constant([each == axis for each in range(len(x.shape))]), ops.cast(x.shape[axis], INT64)
    whole = ops.after(whole, ops.at_least(whole, num_split, "an axis of length {} cannot have {} parts"))
    edges = [ops.divide(whole, num_split) * i + ops.minimum(ops.mod(whole, num_split), i) for i in range(num_split + 1)]
    parts = [
        _window(x.in_bounds(), ops.where(along, start, 0), ops.where(along, stop - start, ops.int_vector(x.shape)))
        for start, stop in pairwise(edges)
    ]
    return [result for kind in zip(*(part.results() for part in parts), strict=True) for result in kind]


def _filled(indices: Value, values: Value, count: ops.Size, default: Value) -> Sequence[Value]:
    """The indices and values by row, with the default in each empty row; which those are; and where each value went."""
    is_empty = ids_to_lengths(within(indices[:, 0], count), count) == 0
    added = ops.pad(ops.argwhere(is_empty), [0], [ops.known_length(indices, 1) - 1], axes=[1])
    fillers = ops.full([ops.length(added, 0)], ops.with_rank(default, "its default value", 0))
    joined = ops.concatenate([indices, added])
    order = ops.argsort(joined[:, 0])
    places = ops.argsort(order)[: ops.length(indices, 0)]
    return [ops.take(joined, order), ops.take(ops.concatenate([values, fillers]), order), is_empty, places]


@translator("SparseFillEmptyRows")
def fill_empty_rows(indices: Value, values: Value, shape: Value, default: Value) -> Sequence[Value]:
    x = Sparse.of(indices, values, shape)
    if not x.shape:
        raise ShapeError("a scalar has no rows")
    return _filled(x.indices, x.values, x.shape[0], default)


@translator("RaggedFillEmptyRows")
def fill_empty_ragged_rows(rows: Value, values: Value, count: Value, default: Value) -> Sequence[Value]:
    x = Sparse.of(rows[:, None], values, count[None])
    indices, *others = _filled(x.indices, x.values, size(count), default)
    return [indices[:, 0], *others]
