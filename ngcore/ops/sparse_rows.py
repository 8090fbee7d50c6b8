"""A matrix that is given by the nonzeros of each row."""

from __future__ import annotations

from typing import NamedTuple

from ngcore import ops
from ngcore.ir.graph import Value


class SparseRows(NamedTuple):
    # [rows, entries]. A row with fewer is filled out with values of 0.
    indices: Value
    values: Value
    # [rows, width], which is computed only if something reads it.
    dense: Value

    @staticmethod
    def of(indices: Value, values: Value, width: int) -> SparseRows:
        count = ops.length(values, 0)
        places = [ops.arange(0, count)[:, None], indices]
        return SparseRows(
            indices, values, ops.scatter(ops.full([count, width], 0, values.dtype), places, values, "add")
        )

    def times(self, table: Value) -> Value:
        """The product with table[width, ...], from the rows of it that are needed."""
        table = ops.with_length(table, 0, ops.length(self.dense, 1), "its weights have {} rows for inputs of {}")
        rows = ops.take(table, self.indices)
        return ops.sum(rows * ops.expand_dims(self.values, range(2, rows.rank)), 1)
