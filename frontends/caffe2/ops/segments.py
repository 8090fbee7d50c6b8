"""Combining rows by segment, as embedding bags do. Segments are given by their lengths or by an id for each row.

The family is a product: how segments are given, how rows are combined, and whether they are looked up first.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from frontends.caffe2.ops.base import not_negative, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.segments import lengths_to_ids, places_in_segments, segment_reduce
from ngcore.support.dtypes import limits
from ngcore.support.errors import Error

# From the rows, their ids and the number of segments, which is the fewest if None. An empty segment gives zeros.
Reducer: TypeAlias = Callable[[Value, Value, ops.Size | None], Value]

REDUCERS: dict[str, Reducer] = {
    "Sum": lambda rows, ids, count: segment_reduce(rows, ids, "sum", count),
    "Mean": lambda rows, ids, count: segment_reduce(rows, ids, "mean", count),
    "Max": lambda rows, ids, count: segment_reduce(rows, ids, "max", count),
}


def _maximum_of_numbers(rows: Value, ids: Value, count: ops.Size | None) -> Value:
    lowest = limits(rows.dtype).min
    return segment_reduce(ops.where(rows > lowest, rows, lowest), ids, "max", count)


def _log_of_exponentials(reducer: Reducer, rows: Value, ids: Value, count: ops.Size | None) -> Value:
    peaks = segment_reduce(rows, ids, "max", count)
    return ops.log(reducer(ops.exp(rows - ops.take(peaks, ids)), ids, count)) + peaks


def by_lengths(reducer: Reducer, rows: Value, lengths: Value) -> Value:
    ids = lengths_to_ids(lengths)
    rows = ops.with_length(rows, 0, ops.length(ids, 0), "there are {} rows, and the lengths add up to {}")
    return reducer(rows, ids, ops.length(lengths, 0))


def looked_up(table: Value, indices: Value) -> Value:
    return ops.take(table, not_negative(indices))


def weighted(rows: Value, weights: Value) -> Value:
    weights = ops.with_rank(weights, "its weights", 1)
    weights = ops.with_length(weights, 0, ops.length(rows, 0), "there are {} weights for {} rows")
    return ops.scale_and_shift(rows, weights, None, 0)


def _reduction(segments: str, reducer: Reducer, is_sparse: bool, is_weighted: bool) -> Callable[..., Value]:
    def translate(*operands: Value, num_segments: int = -1) -> Value:
        """The inputs are the rows or their table, any weights, any indices into the table, and the segments."""
        if len(operands) != (count := 2 + is_sparse + is_weighted):
            raise Error(f"it has {len(operands)} inputs, and takes {count}")
        rows = ops.widened(looked_up(operands[0], operands[-2])) if is_sparse else operands[0]
        rows = weighted(rows, operands[1]) if is_weighted else rows
        if segments == "Lengths":
            return by_lengths(reducer, rows, operands[-1])
        ids = not_negative(operands[-1])
        if segments == "SortedSegment":
            return reducer(rows, ops.in_order(ids, without_gaps=True), None)
        return reducer(rows, ids, None if num_segments == -1 else num_segments)

    return translate


for _segments in ("Lengths", "SortedSegment", "UnsortedSegment"):
    for _prefix in ("", "Sparse"):
        for _name in ("Sum", "Mean", "WeightedSum"):
            _reducer = REDUCERS[_name.removeprefix("Weighted")]
            translator(_prefix + _segments + _name)(_reduction(_segments, _reducer, bool(_prefix), "Weighted" in _name))
translator("LengthsMax")(_reduction("Lengths", REDUCERS["Max"], is_sparse=False, is_weighted=False))

_RANGE_REDUCERS = REDUCERS | {"Max": _maximum_of_numbers}
_RANGE_REDUCERS |= {f"Log{x}Exp": partial(_log_of_exponentials, REDUCERS[x]) for x in ("Sum", "Mean")}
for _name, _reducer in _RANGE_REDUCERS.items():
    translator(f"SortedSegmentRange{_name}")(_reduction("SortedSegment", _reducer, is_sparse=False, is_weighted=False))


@translator("SparseLengthsPositionalWeightedSum")
def sparse_lengths_positional_weighted_sum(table: Value, weights: Value, indices: Value, lengths: Value) -> Value:
    """A row's weight goes by its place in its segment."""
    rows = weighted(ops.widened(looked_up(table, indices)), ops.take(weights, places_in_segments(lengths)))
    return by_lengths(REDUCERS["Sum"], rows, lengths)
