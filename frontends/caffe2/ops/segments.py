"""Combining rows by segment, as embedding bags do. Segments are given by their lengths or by an id for each row."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from frontends.caffe2.ops.base import translator
from ngcore import ops
from ngcore.dtypes import INT64
from ngcore.graph import Value


def _segment_ids(lengths: Value, rows: Value | None = None) -> Value:
    """Each row's segment: the number of segments that have ended by its place."""
    lengths = ops.cast(lengths, INT64)
    ends = ops.accumulate(lengths, 0)
    total: ops.Size = ops.sum(lengths)
    if rows is not None:
        total = ops.require_equal(ops.length(rows, 0), total, "there are {} rows, and the lengths add up to {}")
    endings = ops.scatter(ops.full([total + 1], 0, INT64), [ends], ops.full_like(ends, 1), "add")
    return ops.accumulate(endings, 0)[:-1]


def _segment_count(ids: Value) -> Value:
    return ops.maximum(ops.max(ops.cast(ids, INT64)), -1) + 1


def _segment_sums(rows: Value, ids: Value, count: ops.Size) -> Value:
    return ops.scatter(ops.full([count, *ops.lengths(rows)[1:]], 0, rows.dtype), [ids], rows, "add")


def _segment_means(rows: Value, ids: Value, count: ops.Size) -> Value:
    """An empty segment gives zeros."""
    sizes = _segment_sums(ops.full_like(ids, 1, rows.dtype), ids, count)
    return _segment_sums(rows, ids, count) / ops.align(ops.maximum(sizes, 1), 0, rows.rank)


def _segment_maxima(rows: Value, ids: Value, count: ops.Size) -> Value:
    lowest = ops.full([count, *ops.lengths(rows)[1:]], -np.inf, rows.dtype)
    occupied = _segment_sums(ops.full_like(ids, 1), ids, count) > 0
    return ops.where(ops.align(occupied, 0, rows.rank), ops.scatter(lowest, [ids], rows, "maximum"), 0)


_Reducer = Callable[[Value, Value, ops.Size], Value]


def _by_lengths(reducer: _Reducer) -> Callable[..., Value]:
    def translate(rows: Value, lengths: Value) -> Value:
        return reducer(rows, _segment_ids(lengths, rows), ops.length(lengths, 0))

    return translate


def _by_ids(reducer: _Reducer) -> Callable[..., Value]:
    def translate(rows: Value, ids: Value, *, num_segments: int = -1) -> Value:
        return reducer(rows, ids, _segment_count(ids) if num_segments == -1 else num_segments)

    return translate


def _by_sorted_ids(reducer: _Reducer) -> Callable[..., Value]:
    def translate(rows: Value, ids: Value) -> Value:
        return reducer(rows, ids, _segment_count(ids))

    return translate


def _looked_up(reducer: _Reducer) -> Callable[..., Value]:
    def translate(table: Value, indices: Value, lengths: Value) -> Value:
        return _by_lengths(reducer)(ops.widened(ops.take(table, indices)), lengths)

    return translate


translator("LengthsMax")(_by_lengths(_segment_maxima))
for _name, _reducer in {"Sum": _segment_sums, "Mean": _segment_means}.items():
    translator(f"Lengths{_name}")(_by_lengths(_reducer))
    translator(f"SparseLengths{_name}")(_looked_up(_reducer))
    translator(f"UnsortedSegment{_name}")(_by_ids(_reducer))
    translator(f"SortedSegment{_name}")(_by_sorted_ids(_reducer))


@translator("LengthsWeightedSum")
def lengths_weighted_sum(rows: Value, weights: Value, lengths: Value) -> Value:
    return _by_lengths(_segment_sums)(ops.scale_and_shift(rows, weights, None, 0), lengths)


@translator("SparseLengthsWeightedSum")
def sparse_lengths_weighted_sum(table: Value, weights: Value, indices: Value, lengths: Value) -> Value:
    return lengths_weighted_sum(ops.widened(ops.take(table, indices)), weights, lengths)


@translator("LengthsToSegmentIds")
def lengths_to_segment_ids(lengths: Value) -> Value:
    return ops.cast(_segment_ids(lengths), np.int32)


@translator("PackSegments")
def pack_segments(lengths: Value, rows: Value, *, max_length: int = -1, pad_minf: bool = False) -> list[Value]:
    """The segments side by side, cut or padded to one length, and which of the cells are real."""
    lengths, ids = ops.cast(lengths, INT64), _segment_ids(lengths, rows)
    longest = ops.maximum(ops.max(lengths), 0)
    width = longest if max_length == -1 else ops.constant(max_length, INT64)
    places = ops.indices_along(ids, 0) - ops.take(ops.accumulate(lengths, 0, exclusive=True), ids)
    fill = -np.inf if pad_minf else 0
    blank = ops.full([ops.length(lengths, 0), ops.maximum(longest, width), *ops.lengths(rows)[1:]], fill, rows.dtype)
    return [ops.scatter(blank, [ids, places], rows)[:, :width], ops.arange(0, width) < lengths[:, None]]
