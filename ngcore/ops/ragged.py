"""Rows of different lengths, held as their elements in one tensor and a count for each row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.segments import ids_to_lengths, lengths_to_ids, places_in_segments, segment_reduce, segment_starts
from ngcore.support.dtypes import INT64


class Ragged(NamedTuple):
    values: Value
    # An int64 vector.
    sizes: Value

    @staticmethod
    def of_matrix(x: Value) -> Ragged:
        return Ragged(ops.merge_axes(x, 0, 2), ops.full([ops.length(x, 0)], ops.length(x, 1), INT64))

    def where(self, is_kept: Value) -> Ragged:
        """Without the elements for which the vector `is_kept` is false."""
        rows = ops.compress(lengths_to_ids(self.sizes), is_kept)
        return Ragged(ops.compress(self.values, is_kept), ids_to_lengths(rows, ops.length(self.sizes, 0)))

    def coordinates(self) -> Value:
        """Each element's row and its place in that, as the indices of a sparse matrix."""
        return ops.stack([lengths_to_ids(self.sizes), places_in_segments(self.sizes)], 1)


def longest(sizes: Value) -> Value:
    """0 if there are none."""
    return ops.max(ops.concatenate([sizes, ops.int_vector([0])]))


def splits_of(sizes: Value) -> Value:
    """[2, 0, 1] gives [0, 2, 2, 3], where the rows start and the last one ends."""
    return ops.accumulate(ops.concatenate([ops.int_vector([0]), sizes]), 0)


def sizes_of(splits: Value, total: ops.Size) -> Value:
    """The inverse of `splits_of`, checked to cover `total` elements."""
    splits = ops.cast(ops.with_rank(splits, "the row splits", 1), INT64)
    sizes, total = splits[1:] - splits[:-1], ops.cast(total, INT64)
    is_sound = ops.concatenate([splits[0][None] == 0, sizes >= 0, splits[-1][None] == total])
    return ops.after(sizes, ops.check(is_sound, "the row splits must rise from 0 to {}, and are {}", total, splits))


def spans(starts: Value, sizes: Value) -> Value:
    """The indices from each start on: [5, 1] and [2, 3] give [5, 6, 1, 2, 3]."""
    return ops.take(starts, lengths_to_ids(sizes)) + places_in_segments(sizes)


def crossed(features: Sequence[Ragged]) -> tuple[list[Value], Value]:
    """Within each row, all ways to take one element of each feature, with the last feature varying fastest.

    It gives a vector of the chosen elements for each feature, and the number of ways for each row.
    """
    totals = reduce(ops.multiply, ops.of_one_shape([each.sizes for each in features], "the features' batches"))
    rows, rest, chosen = lengths_to_ids(totals), places_in_segments(totals), []
    for values, sizes in reversed(features):
        own = ops.take(sizes, rows)
        chosen.append(ops.take(values, ops.take(segment_starts(sizes), rows) + ops.mod(rest, own)))
        rest = ops.divide(rest, own)
    return chosen[::-1], totals


def count_in_rows(rows: Value, bins: Value, weights: Value, shape: Sequence[ops.Size]) -> Value:
    """A matrix of `shape` with each weight added to the cell of its row and bin. Bins beyond the last are dropped."""
    width = ops.cast(shape[1], INT64)
    bins = ops.not_negative(ops.cast(bins, INT64), "a value to count is {}, and must be at least 0")
    cells = ops.where(bins < width, rows * width + bins, -1)
    return ops.reshape(segment_reduce(weights, cells, "sum", ops.product(shape)), shape)
