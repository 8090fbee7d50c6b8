"""Sorting rows into groups, reducing each group, and merging groups again."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.operands import at_most, not_negative, size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.segments import SegmentReduction, ids_to_lengths, segment_count, segment_reduce
from ngcore.support.dtypes import INT64, limits
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts

REDUCTIONS: dict[str, SegmentReduction] = {"Sum": "sum", "Prod": "prod", "Max": "max", "Min": "min", "Mean": "mean"}


def _count_needed(ids: Value) -> ops.Size:
    return size(segment_count(ids))


def _sorted_ids(ids: Value) -> Value:
    return ops.in_order(not_negative(ids, "a segment id"))


def _unsorted(reduction: SegmentReduction) -> Callable[..., Value]:
    def translate(rows: Value, ids: Value, num_segments: Value) -> Value:
        empty = int(reduction == "prod")
        if reduction in ("max", "min"):
            # TensorFlow starts from these in place of the infinities.
            empty = limits(rows.dtype).min if reduction == "max" else limits(rows.dtype).max
            rows = (ops.maximum if reduction == "max" else ops.minimum)(rows, ops.constant(empty, rows.dtype))
        return segment_reduce(rows, ids, reduction, size(num_segments), ops.constant(empty, rows.dtype))

    return translate


def _sorted(reduction: SegmentReduction) -> Callable[..., Value]:
    def translate(rows: Value, ids: Value) -> Value:
        return segment_reduce(rows, _sorted_ids(ids), reduction, empty=int(reduction == "prod"))

    return translate


for _name, _reduction in REDUCTIONS.items():
    translator(f"Segment{_name}")(_sorted(_reduction))
    if _reduction != "mean":
        translator(f"UnsortedSegment{_name}")(_unsorted(_reduction))


def _sparse(reduction: SegmentReduction, by_root_of_size: bool = False) -> Callable[..., Value]:
    def translate(table: Value, indices: Value, ids: Value, num_segments: Value | None = None) -> Value:
        count = _count_needed(ids) if num_segments is None else size(num_segments)
        reduced = segment_reduce(ops.take(table, not_negative(indices)), _sorted_ids(ids), reduction, count)
        if not by_root_of_size:
            return reduced
        sizes = ops.cast(ops.maximum(ids_to_lengths(ids, count), 1), table.dtype)
        return reduced / ops.align(ops.sqrt(sizes), 0, table.rank)

    return translate


for _name, _translate in {"Sum": _sparse("sum"), "Mean": _sparse("mean"), "SqrtN": _sparse("sum", True)}.items():
    translator(f"SparseSegment{_name}", f"SparseSegment{_name}WithNumSegments", ignore=["sparse_gradient"])(_translate)


def _rows_for(indices: Value, x: Value) -> Value:
    for axis, count in enumerate(ops.lengths(indices)):
        x = ops.with_length(x, axis, count, "there are {} rows and {} indices")
    return ops.merge_axes(x, 0, indices.rank)


@translator("DynamicPartition")
def dynamic_partition(x: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    require_parts(num_partitions)
    rows, ids = _rows_for(partitions, x), ops.reshape(not_negative(partitions), [-1])
    needed = at_most(_count_needed(ids), num_partitions, "the indices require {} partitions, and there are {}")
    # The bound holds for every index. It is here so that the check above runs.
    ids = ops.minimum(ops.cast(ids, INT64), needed)
    return [ops.compress(rows, ids == part) for part in range(num_partitions)]


@translator("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(*operands: Value) -> Value:
    """The first half of the operands are indices, and the second the rows that go there."""
    if not operands or len(operands) % 2:
        raise ShapeError(f"{len(operands)} inputs are not pairs of indices and rows")
    indices, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    rows = ops.concatenate(list(map(_rows_for, indices, parts)))
    ids = not_negative(ops.concatenate([ops.merge_axes(index, 0, index.rank) for index in indices]))
    return ops.scatter(ops.full([_count_needed(ids), *ops.lengths(rows)[1:]], 0, rows.dtype), [ids], rows)
