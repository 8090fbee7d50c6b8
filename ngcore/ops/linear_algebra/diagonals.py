"""Bands of diagonals, packed as the rows of a matrix with the highest diagonal first."""

from __future__ import annotations

from dataclasses import dataclass

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64


@dataclass(frozen=True)
class Band:
    """Diagonal 0 is the main one, and those above it are positive."""

    lowest: int
    highest: int
    # Whether a diagonal that is shorter than the longest lies at the right end of its row.
    right_aligned_above: bool = True
    right_aligned_below: bool = False

    @property
    def count(self) -> int:
        return self.highest - self.lowest + 1

    def longest(self, rows: ops.Size, columns: ops.Size) -> Value:
        return ops.minimum(ops.cast(rows + min(self.highest, 0), INT64), columns - max(self.lowest, 0))

    def padding_before(self, diagonal: Value, rows: ops.Size, columns: ops.Size) -> Value:
        length = ops.minimum(rows + ops.minimum(diagonal, 0), columns - ops.maximum(diagonal, 0))
        is_right = ((diagonal >= 0) & self.right_aligned_above) | ((diagonal <= 0) & self.right_aligned_below)
        return ops.where(is_right, self.longest(rows, columns) - length, 0)


def _read(x: Value, rows: Value, columns: Value, is_read: Value, otherwise: Value) -> Value:
    """Cells of each matrix. One more is appended for the places that read none, since a matrix may be empty."""
    cells = ops.pad(ops.merge_axes(x, x.rank - 2, x.rank), [0], [1], axes=[-1])
    return ops.where(
        is_read, ops.take(cells, ops.where(is_read, rows * ops.length(x, -1) + columns, -1), -1), otherwise
    )


def packed_band(x: Value, band: Band, fill: Value) -> Value:
    rows, columns = ops.lengths(x)[-2:]
    diagonal = ops.arange(band.highest, band.lowest - 1, -1)[:, None]
    along = ops.arange(0, band.longest(rows, columns)) - band.padding_before(diagonal, rows, columns)
    row, column = along - ops.minimum(diagonal, 0), along + ops.maximum(diagonal, 0)
    return _read(x, row, column, (along >= 0) & (row < rows) & (column < columns), fill)


def with_band(x: Value, band: Band, packed: Value) -> Value:
    """`x` with these diagonals in place of its own."""
    rows, columns = ops.lengths(x)[-2:]
    packed = ops.with_length(packed, -2, band.count, "there are {} diagonals for a band of {}")
    packed = ops.with_length(packed, -1, band.longest(rows, columns), "a diagonal has length {}, not {}")
    row, column = ops.arange(0, rows)[:, None], ops.arange(0, columns)
    diagonal = column - row
    along = ops.minimum(row, column) + band.padding_before(diagonal, rows, columns)
    return _read(packed, band.highest - diagonal, along, (diagonal >= band.lowest) & (diagonal <= band.highest), x)
