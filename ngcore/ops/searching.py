"""Where values belong among sorted ones."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError


def buckets(x: Value, boundaries: ArrayLike, after_equals: bool) -> Value:
    """How many of a few fixed boundaries go before each value, as int64. As in C++, NaN ties with them all."""
    edges = np.asarray(boundaries, x.dtype)
    if (edges[1:] < edges[:-1]).any():
        raise ShapeError("its boundaries are not in order")
    x, table = x[..., None], ops.constant(edges)
    return ops.sum(ops.cast(~(x < table) if after_equals else table < x, INT64), -1)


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
