"""Ranks, bins and distinct values."""

from __future__ import annotations

from collections.abc import Callable

from frontends.common.nodes import SourceNode
from frontends.common.translators import Floats
from frontends.tensorflow.ops.operands import INT32, not_negative, size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import sets
from ngcore.ops.searching import buckets, insertion_points
from ngcore.ops.segments import ids_to_lengths
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, DType, Ints, is_integer
from ngcore.support.errors import ShapeError


@translator("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(x: Value, axis: Ints = (), *, out_idx: DType = INT32, node: SourceNode) -> list[Value]:
    """The distinct slices in order of first appearance, each slice's place among them, and how often each occurs."""
    if len(axis) > 1 or (not axis and x.rank != 1):
        raise ShapeError(f"expected a vector or one axis, not {x.type} and the axes {list(axis)}")
    found = sets.unique(x, axis[0] if axis else 0, sort=False)
    return [found.values, ops.cast(found.inverse, out_idx), ops.cast(found.counts, out_idx)][: node.output_count]


@translator("NthElement")
def nth_element(x: Value, n: Value, *, reverse: bool = False) -> Value:
    place = not_negative(ops.with_rank(n, "n", 0), "n")
    return ops.take_along_axis(x, ops.take(ops.argsort(x, descending=reverse), place[None], -1), -1)[..., 0]


def _bound(after_equals: bool) -> Callable[..., Value]:
    def translate(rows: Value, queries: Value, *, out_type: DType = INT32) -> Value:
        rows, queries = (ops.with_rank(x, "each input", 2) for x in (rows, queries))
        return ops.cast(insertion_points(rows, queries, after_equals), out_type)

    return translate


translator("LowerBound")(_bound(after_equals=False))
translator("UpperBound")(_bound(after_equals=True))


@translator("Bucketize")
def bucketize(x: Value, *, boundaries: Floats) -> Value:
    return ops.cast(buckets(ops.cast(x, FLOAT32) if is_integer(x.dtype) else x, boundaries, after_equals=True), INT32)


@translator("HistogramFixedWidth")
def histogram(x: Value, value_range: Value, nbins: Value, *, dtype: DType = INT32) -> Value:
    """The first and the last bin also count all that lies beyond them."""
    ends = ops.with_length(ops.with_rank(value_range, "the range", 1), 0, 2, "the range has {} ends, not {}")
    low, high, count = ends[0], ends[1], size(ops.with_rank(nbins, "the number of bins", 0))
    checks = [
        ops.check(low < high, "the range from {} to {} is empty", low, high),
        ops.at_least(count, 1, "it has {} bins, and needs {}"),
        ops.check(~ops.is_nan(x), "a histogram has no bin for NaN"),
    ]
    bins = ops.cast(count, FLOAT64)
    width = ops.cast(high, FLOAT64) / bins - ops.cast(low, FLOAT64) / bins
    places = ops.minimum((ops.cast(ops.maximum(x, low), FLOAT64) - ops.cast(low, FLOAT64)) / width, bins - 1)
    return ops.cast(ids_to_lengths(ops.after(ops.cast(places, INT64), *checks), count), dtype)
