"""Binary search in sorted rows."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64


def insertion_points(rows: Value, queries: Value, after_equals: bool) -> Value:
    """For each query of a row, how many elements of that ascending row go before it, as int64."""
    queries = ops.with_length(queries, 0, ops.length(rows, 0), "there are queries for {} rows, and {} rows")
    size = ops.cast(ops.length(rows, 1), INT64)
    # A search that has ended may look one place beyond the row.
    padded = ops.pad(rows, [0], [1], axes=[1])

    def halve(first: Value, count: Value, _: Value) -> list[Value]:
        half = count // 2
        middle = ops.take_along_axis(padded, first + half, 1)
        goes_before = (~(queries < middle) if after_equals else middle < queries) & (count > 0)
        return [ops.where(goes_before, first + half + 1, first), ops.where(goes_before, count - half - 1, half)]

    halvings = ops.sum(ops.cast(size >= ops.constant([1 << bit for bit in range(63)], INT64), INT64))
    start = [ops.full_like(queries, 0, INT64), ops.full_like(queries, size, INT64)]
    return ops.scan(halve, start, [ops.arange(0, halvings)])[0]
