"""Rows that belong to numbered segments. Segments are given by an id for each row, or by their lengths in order."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from ngcore.ir.axes import Axis, TensorType, positions, unnamed
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ops import reductions
from ngcore.ops.creation import arange, full, full_like, indices_along
from ngcore.ops.elementwise import Operand, cast, common_dtype, maximum, where
from ngcore.ops.entries import entries
from ngcore.ops.gathering import Combine, compress, pick, scatter, scatter_derivative, take
from ngcore.ops.shapes import (
    Size,
    align,
    concatenate,
    int_vector,
    inverse,
    label,
    length,
    lengths,
    merge_axes,
    reshape,
    transpose,
    with_length,
)
from ngcore.ops.slicing import pad
from ngcore.support.dtypes import INT64, Array, is_integer
from ngcore.support.errors import Error, ShapeError
from ngcore.support.limits import require_tensor
from ngcore.support.strings import zero_of

SegmentReduction: TypeAlias = Literal["sum", "mean", "prod", "max", "min"]


def _check_vector(what: str, vector: Value) -> None:
    if not is_integer(vector.dtype) or vector.rank != 1:
        raise ShapeError(f"{what} must be a vector of integers, not {vector.type}")


def _reduce_type(rows: Value, ids: Value, count: Value, empty: Value, *, reduction: SegmentReduction) -> TensorType:
    _check_vector("segment ids", ids)
    return TensorType(common_dtype("segment_reduce", rows, empty), unnamed(entries(count)) + rows.axes[1:])


def _reduce(rows: Array, ids: Array, count: Array, empty: Array, *, reduction: SegmentReduction) -> Array:
    if ids.size and ids.max() >= count.item():
        raise Error(f"segment id {ids.max()} is out of range for {count.item()} segments")
    order = np.argsort(ids, stable=True)[np.count_nonzero(ids < 0) :]
    sizes = np.bincount(ids[order].astype(np.intp), minlength=count.item())
    starts = np.cumsum(sizes) - sizes
    result = np.full((len(sizes), *rows.shape[1:]), empty, rows.dtype)
    reduce = getattr(reductions, reduction).evaluate
    # Segments of one size make a dense block, and n rows allow fewer than sqrt(2n) different sizes.
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        block = rows.take(order[starts[alike, None] + np.arange(size)], 0)
        result[alike] = reduce(block, axes=(1,), keepdims=False)
    return result


_AS_SCATTER: dict[SegmentReduction, tuple[Combine, float]] = {
    "sum": ("add", 0),
    "mean": ("add", 0),
    "prod": ("multiply", 1),
    "max": ("maximum", -np.inf),
    "min": ("minimum", np.inf),
}


def _reduce_derivative(
    grad: Value, y: Value, rows: Value, ids: Value, count: Value, empty: Value, *, reduction: SegmentReduction
) -> list[Value | None]:
    ids = cast(ids, INT64)
    sizes = align(ids_to_lengths(ids, length(y, 0)), 0, y.rank)
    shares = grad / cast(maximum(sizes, 1), y.dtype) if reduction == "mean" else grad
    # The dropped rows go to one more segment at the end, which nothing depends on.
    shares, places = pad(shares, [0], [1], axes=[0]), maximum(ids, -1)
    combine, neutral = _AS_SCATTER[reduction]
    start = full_like(shares, neutral)
    _, by_rows = scatter_derivative(
        shares, scatter(start, [places], rows, combine), start, rows, places, combine=combine
    )
    return [where(align(ids >= 0, 0, rows.rank), by_rows, 0), None, None, reductions.sum(where(sizes == 0, grad, 0))]


SEGMENT_REDUCE = Primitive("segment_reduce", _reduce_type, _reduce, derivative=_reduce_derivative)


def segment_count(ids: Value) -> Value:
    """The fewest segments that hold these ids."""
    return maximum(reductions.max(cast(ids, INT64)), -1) + 1


def segment_reduce(
    rows: Value, ids: Value, reduction: SegmentReduction, count: Size | None = None, empty: Operand = 0
) -> Value:
    """Reduce the rows of each segment, giving [count, row...]. The shape of `ids` begins that of `rows`.

    Ids come in any order. Rows with a negative id are dropped, and a segment without rows gets the scalar
    `empty`. `count` is `segment_count(ids)` by default. A mean of integers is rounded towards zero.
    """
    if ids.rank > rows.rank or any(map(conflict, ids.shape, rows.shape)):
        raise ShapeError(f"the segment ids {list(ids.axes)} do not fit the rows {list(rows.axes)}")
    for axis in range(ids.rank):
        rows = with_length(rows, axis, length(ids, axis), "there are {} rows and {} segment ids")
    counts = int_vector([segment_count(ids) if count is None else count])
    rows, ids = merge_axes(rows, 0, ids.rank), merge_axes(ids, 0, ids.rank)
    return SEGMENT_REDUCE(rows, ids, counts, reshape(cast(empty, rows.dtype), []), reduction=reduction)


def ids_to_lengths(ids: Value, count: Size | None = None) -> Value:
    """How many times each id occurs, as int64. Negative ids are dropped."""
    return segment_reduce(full_like(ids, 1, INT64), ids, "sum", count)


def _ids_type(sizes: Value) -> TensorType:
    _check_vector("segment lengths", sizes)
    return TensorType(INT64, (Axis(),))


def _check_not_negative(sizes: Array) -> None:
    if sizes.size and sizes.min() < 0:
        raise Error(f"a length cannot be {sizes.min()}")


def _lengths_to_ids(sizes: Array) -> Array:
    _check_not_negative(sizes)
    require_tensor([int(sizes.sum(dtype=np.float64))], INT64.itemsize)
    return np.repeat(np.arange(len(sizes)), sizes.astype(np.intp))


LENGTHS_TO_IDS = Primitive("lengths_to_ids", _ids_type, _lengths_to_ids)


def lengths_to_ids(sizes: Value) -> Value:
    """[2, 0, 1] gives [0, 0, 2], as int64. Taking these from a tensor repeats its rows."""
    return LENGTHS_TO_IDS(sizes)


def segment_starts(sizes: Value) -> Value:
    """[2, 0, 1] gives [0, 2, 2], as int64."""
    sizes = cast(sizes, INT64)
    return reductions.accumulate(sizes, 0) - sizes


def places_in_segments(sizes: Value) -> Value:
    """Each row's index within its segment: [2, 0, 1] gives [0, 1, 0], as int64."""
    ids = lengths_to_ids(sizes)
    return indices_along(ids, 0) - take(segment_starts(sizes), ids)


def _checked_lengths_type(sizes: Value, longest: Value) -> TensorType:
    _check_vector("lengths", sizes)
    return TensorType(INT64, sizes.axes)


def _checked_lengths(sizes: Array, longest: Array) -> Array:
    _check_not_negative(sizes)
    if sizes.size and sizes.max() > longest:
        raise Error(f"a length of {sizes.max()} does not fit an axis of length {longest}")
    return sizes


CHECKED_LENGTHS = Primitive("checked_lengths", _checked_lengths_type, _checked_lengths)


def pack_segments(rows: Value, sizes: Value, width: Size | None = None, fill: Operand | None = None) -> Value:
    """From consecutive segments of these lengths to [segments, width, row...], filled out with `fill`.

    Longer segments are cut to `width`, which is the longest length by default. `fill` is zero or "" by default.
    """
    sizes = CHECKED_LENGTHS(sizes, cast(length(rows, 0), INT64))
    rows = with_length(rows, 0, reductions.sum(sizes), "there are {} rows, but the lengths add up to {}")
    places = arange(0, maximum(reductions.max(sizes), 0) if width is None else cast(width, INT64))
    if fill is None:
        fill = zero_of(rows.dtype)
    with_filler = concatenate([rows, full([1, *lengths(rows)[1:]], fill, rows.dtype)])
    return take(with_filler, where(places < sizes[:, None], segment_starts(sizes)[:, None] + places, -1))


def _lengths_within(x: Value, sizes: Value, axis: int, batch_axis: int) -> Value:
    sizes = CHECKED_LENGTHS(sizes, cast(length(x, axis), INT64))
    return with_length(sizes, 0, length(x, batch_axis), "there are {} lengths for {} sequences")


def unpack_segments(packed: Value, sizes: Value) -> Value:
    """The first `sizes[i]` rows of each `packed[i]`, one after another."""
    sizes = _lengths_within(packed, sizes, 1, 0)
    return pick(packed, [lengths_to_ids(sizes), places_in_segments(sizes)])


def reverse_sequence(x: Value, sizes: Value, axis: int, batch_axis: int) -> Value:
    """Reverse the first `sizes[i]` steps of sequence i along `axis`. The steps after them stay in place."""
    leading = positions([batch_axis, axis], x.rank)
    order = [*leading, *(i for i in range(x.rank) if i not in leading)]
    ends, steps = _lengths_within(x, sizes, axis, batch_axis)[:, None], arange(0, length(x, axis))
    sources = [arange(0, length(x, batch_axis))[:, None], where(steps < ends, ends - 1 - steps, steps)]
    return label(transpose(pick(transpose(x, order), sources), inverse(order)), x.axes)


def best_in_segments(scores: Value, ids: Value, limit: Size) -> Value:
    """The indices of each segment's `limit` highest scores: by id, then by falling score, ties in order.

    The ids come in any order and are not negative. `ops.take(kept, ops.argsort(kept))` restores the rows' order.
    """
    by_score = reductions.argsort(scores, descending=True)
    order = take(by_score, reductions.argsort(take(ids, by_score)))
    return compress(order, places_in_segments(ids_to_lengths(ids)) < cast(limit, INT64))
