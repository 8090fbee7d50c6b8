"""Sorting rows into groups, reducing each group, and merging groups again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from frontends.tensorflow.ops.operands import at_most, finite_limits, not_negative, size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.dtypes import INT64, DType
from ngcore.errors import ShapeError
from ngcore.graph import Value

COMBINATIONS: dict[str, ops.Combine] = {"Sum": "add", "Prod": "multiply", "Max": "maximum", "Min": "minimum"}


def _identity(combine: ops.Combine, dtype: DType) -> Any:
    if combine in ("add", "multiply"):
        return int(combine == "multiply")
    limits = finite_limits(dtype)
    return limits.min if combine == "maximum" else limits.max


def _combined(rows: Value, ids: Value, count: ops.Size, combine: ops.Combine) -> Value:
    start = ops.full([count, *ops.lengths(rows)[ids.rank :]], _identity(combine, rows.dtype), rows.dtype)
    return ops.scatter(start, [ids], rows, combine)


def _count_needed(ids: Value) -> ops.Size:
    return size(ops.maximum(ops.cast(ops.max(ids), INT64), -1) + 1)


def _members(rows: Value, ids: Value, count: ops.Size) -> Value:
    """How many rows each segment has, shaped to broadcast against the result."""
    return ops.align(_combined(ops.full_like(ids, 1, rows.dtype), ids, count, "add"), 0, rows.rank)


def _unsorted(combine: ops.Combine) -> Callable[..., Value]:
    def translate(rows: Value, ids: Value, num_segments: Value) -> Value:
        # Rows with a negative id are dropped: they go to a spare first segment.
        return _combined(rows, ops.maximum(ops.cast(ids, INT64) + 1, 0), size(num_segments) + 1, combine)[1:]

    return translate


def _sorted(combine: ops.Combine) -> Callable[..., Value]:
    def translate(rows: Value, ids: Value) -> Value:
        count = _count_needed(ids)
        result = _combined(rows, not_negative(ids), count, combine)
        return result if combine in ("add", "multiply") else ops.where(_members(rows, ids, count) == 0, 0, result)

    return translate


for _name, _combine in COMBINATIONS.items():
    translator(f"UnsortedSegment{_name}")(_unsorted(_combine))
    translator(f"Segment{_name}")(_sorted(_combine))


def _scaled_sum(rows: Value, ids: Value, count: ops.Size, divisor: Callable[[Value], Value] | None) -> Value:
    total = _combined(rows, not_negative(ids), count, "add")
    return total / divisor(ops.maximum(_members(rows, ids, count), 1)) if divisor else total


@translator("SegmentMean")
def segment_mean(rows: Value, ids: Value) -> Value:
    return _scaled_sum(rows, ids, _count_needed(ids), lambda members: members)


def _sparse(divisor: Callable[[Value], Value] | None) -> Callable[..., Value]:
    def translate(table: Value, indices: Value, ids: Value, num_segments: Value | None = None) -> Value:
        count = _count_needed(ids) if num_segments is None else size(num_segments)
        return _scaled_sum(ops.take(table, not_negative(indices)), ids, count, divisor)

    return translate


DIVISORS: dict[str, Callable[[Value], Value] | None] = {"Sum": None, "Mean": lambda n: n, "SqrtN": ops.sqrt}
for _name, _divisor in DIVISORS.items():
    _ops = (f"SparseSegment{_name}", f"SparseSegment{_name}WithNumSegments")
    translator(*_ops, ignore=["sparse_gradient"])(_sparse(_divisor))


@translator("DynamicPartition")
def dynamic_partition(x: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    rows, ids = ops.merge_axes(x, 0, partitions.rank), ops.reshape(not_negative(partitions), [-1])
    needed = at_most(_count_needed(ids), num_partitions, "the indices call for {} partitions, and there are {}")
    # The bound holds for every index. It is here so that the check above runs.
    ids = ops.minimum(ops.cast(ids, INT64), needed)
    return [ops.compress(rows, ids == part) for part in range(num_partitions)]


@translator("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(*operands: Value) -> Value:
    """The first half of the operands are indices, and the second the rows that go there."""
    if not operands or len(operands) % 2:
        raise ShapeError(f"{len(operands)} inputs are not pairs of indices and rows")
    indices, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    rows = ops.concatenate([ops.merge_axes(part, 0, index.rank) for index, part in zip(indices, parts, strict=True)])
    ids = not_negative(ops.concatenate([ops.merge_axes(index, 0, index.rank) for index in indices]))
    return ops.scatter(ops.full([_count_needed(ids), *ops.lengths(rows)[1:]], 0, rows.dtype), [ids], rows)
