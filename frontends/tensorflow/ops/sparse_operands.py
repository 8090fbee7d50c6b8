"""A sparse tensor, which an operator takes and gives as three dense ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from frontends.tensorflow.ops.operands import sizes
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.ragged import Ragged, longest
from ngcore.ops.segments import ids_to_lengths
from ngcore.ops.sets import DENSE_RANKS
from ngcore.support.dtypes import INT64


class Sparse(NamedTuple):
    # int64, with a row for each value and a column for each axis.
    indices: Value
    values: Value
    shape: list[ops.Size]

    @staticmethod
    def of(indices: Value, values: Value, shape: Value) -> Sparse:
        indices, lengths = coordinates(indices, shape)
        values = ops.with_rank(values, "its values", 1)
        values = ops.with_length(values, 0, ops.length(indices, 0), "there are {} values for {} indices")
        return Sparse(indices, values, lengths)

    @staticmethod
    def of_rows(rows: Ragged) -> Sparse:
        return Sparse(rows.coordinates(), rows.values, [ops.length(rows.sizes, 0), longest(rows.sizes)])

    def results(self) -> list[Value]:
        return [self.indices, self.values, ops.int_vector(self.shape)]

    def columns(self) -> list[Value]:
        return ops.index_columns(self.indices)

    def rows(self) -> Ragged:
        """Its values by their first index, in whose order they must be."""
        first = ops.in_order(within(self.indices[:, 0], self.shape[0]))
        return Ragged(self.values, ids_to_lengths(first, self.shape[0]))

    def at(self, places: Value) -> Sparse:
        return Sparse(ops.take(self.indices, places), ops.take(self.values, places), self.shape)

    def where(self, is_kept: Value) -> Sparse:
        return self.at(ops.argwhere(is_kept)[:, 0])

    def sorted(self) -> Sparse:
        return self.at(ops.argsort(DENSE_RANKS(self.indices)))

    def in_bounds(self) -> Sparse:
        return self._replace(indices=within(self.indices, ops.int_vector(self.shape)))

    def in_order(self) -> Sparse:
        ranks = DENSE_RANKS(self.indices)
        is_ordered = ops.check(ranks == ops.indices_along(ranks, 0), "its indices are out of order, or repeat")
        return self._replace(indices=ops.after(self.indices, is_ordered))


def coordinates(indices: Value, shape: Value) -> tuple[Value, list[ops.Size]]:
    """The indices and the lengths, checked to have one rank."""
    indices, shape = ops.with_rank(indices, "its indices", 2), ops.with_rank(shape, "its shape", 1)
    # Often only one of the two states the rank.
    rank = indices.shape[1] if isinstance(indices.shape[1], int) else ops.known_length(shape, 0)
    shape = ops.with_length(shape, 0, rank, "its shape has {} axes, and its indices {}")
    indices = ops.with_length(indices, 1, rank, "its indices have {} axes, and its shape {}")
    return ops.cast(indices, INT64), sizes(ops.not_negative(shape, "its shape has the length {}"))


def within(indices: Value, limits: ops.Size) -> Value:
    limits = ops.cast(limits, INT64)
    return ops.after(indices, ops.check((indices >= 0) & (indices < limits), "an index is outside {}", limits))


def flat_indices(indices: Value, shape: Sequence[ops.Size], axes: Sequence[int]) -> Value:
    """Each row's place among the cells of these axes, in row-major order."""
    flat = ops.full([ops.length(indices, 0)], 0, INT64)
    for place, axis in enumerate(axes):
        flat = flat * shape[axis] + indices[:, axis] if place else indices[:, axis]
    return flat


def unflattened(flat: Value, shape: Sequence[ops.Size]) -> list[Value]:
    """The inverse, as a column for each axis."""
    columns = []
    for size in reversed(shape[1:]):
        divisor = ops.maximum(ops.cast(size, INT64), 1)
        columns.append(ops.mod(flat, divisor))
        flat = ops.divide(flat, divisor)
    return [flat, *reversed(columns)][: len(shape)]


def as_indices(columns: Sequence[Value], count: ops.Size) -> Value:
    return ops.stack(columns, 1) if columns else ops.full([count, 0], 0, INT64)


def of_one_shape(a: Sparse, b: Sparse) -> list[ops.Size]:
    left, right = ops.of_one_shape([ops.int_vector(a.shape), ops.int_vector(b.shape)], "the inputs' shapes")
    return sizes(ops.after(left, ops.check(left == right, "its inputs have the shapes {} and {}", left, right)))


def thirds(operands: Sequence[Value]) -> list[Sparse]:
    """From a list of indices, then one of values, then one of shapes."""
    count = len(operands) // 3
    parts = (operands[:count], operands[count : 2 * count], operands[2 * count :])
    return [Sparse.of(*each) for each in zip(*parts, strict=True)]
