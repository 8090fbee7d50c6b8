"""Preparing the columns of a ranking model's input: buckets, one-hot codes, quantiles, hashes and sparse forms.

Where each column has a table of its own, the tables come end to end, with their lengths.
"""

from __future__ import annotations

import numpy as np

from frontends.caffe2.ops.base import flat, not_negative, translator
from frontends.common.translators import Floats
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import searching
from ngcore.ops.segments import lengths_to_ids, pack_segments, places_in_segments
from ngcore.ops.sets import lookup
from ngcore.support.dtypes import BOOL, FLOAT32, INT64, Ints
from ngcore.support.errors import ShapeError

_INT32 = np.dtype(np.int32)


def _count(flags: Value) -> Value:
    return ops.sum(ops.cast(flags, INT64), -1)


def _columns(x: Value, count: ops.Size) -> Value:
    if x.rank != 2:
        raise ShapeError(f"it takes a matrix, not {list(x.axes)}")
    return ops.with_length(x, 1, count, "it has {} columns, and tables for {}")


def _by_column(table: Value, lengths: Value) -> Value:
    """[columns, entries], filled out with NaN, which no comparison counts."""
    return pack_segments(flat(table), lengths, fill=np.nan)


@translator("Bucketize")
def bucketize(x: Value, *, boundaries: Floats = ()) -> Value:
    return ops.cast(searching.buckets(ops.cast(x, FLOAT32), boundaries, after_equals=False), _INT32)


@translator("BatchBucketize")
def batch_bucketize(x: Value, columns: Value, boundaries: Value, lengths: Value) -> Value:
    chosen = _columns(ops.take(x, not_negative(columns), 1), ops.length(lengths, 0))
    return ops.cast(ops.cast(lengths, INT64) - _count(chosen[..., None] <= _by_column(boundaries, lengths)), _INT32)


@translator("BatchBucketOneHot")
def batch_bucket_one_hot(x: Value, lengths: Value, boundaries: Value) -> Value:
    """A value that equals several boundaries goes in the middle one of the buckets between them."""
    x, table = _columns(x, ops.length(lengths, 0))[..., None], _by_column(boundaries, lengths)
    buckets = (_count(table < x) + ops.cast(lengths, INT64) - _count(x < table)) // 2
    return ops.cast(ops.take(buckets, lengths_to_ids(lengths + 1), 1) == places_in_segments(lengths + 1), x.dtype)


@translator("BatchOneHot")
def batch_one_hot(x: Value, lengths: Value, values: Value) -> Value:
    spread = ops.take(_columns(x, ops.length(lengths, 0)), lengths_to_ids(lengths), 1)
    return ops.cast(_columns(spread, ops.length(flat(values), 0)) == flat(values), x.dtype)


@translator("BatchBoxCox")
def batch_box_cox(x: Value, powers: Value, shifts: Value) -> Value:
    powers, shifts = ops.of_one_shape([flat(powers), flat(shifts)], "its parameters")
    shifted = ops.maximum(_columns(ops.as_matrix(x, 1), ops.length(powers, 0)) + shifts, 1e-6)
    # The divisor keeps the branch that is not chosen finite, for the derivative's sake.
    y = ops.where(powers == 0, ops.log(shifted), (shifted**powers - 1) / ops.where(powers == 0, 1, powers))
    return ops.reshape(y, ops.lengths(x))


@translator("StumpFunc")
def stump(x: Value, *, threshold: float = 0.0, low_value: float = 0.0, high_value: float = 0.0) -> Value:
    return ops.cast(ops.where(x <= threshold, low_value, high_value), x.dtype)


def _entries(table: Value, places: Value) -> Value:
    """For places[rows, columns], the entries of table[columns, entries]."""
    return ops.pick(table, [ops.arange(0, ops.length(table, 0)), places])


@translator("PiecewiseLinearTransform")
def piecewise_linear_transform(
    x: Value, bounds: Value, slopes: Value, intercepts: Value, *, binary: bool = False
) -> Value:
    """With `binary`, one function maps the last of one or two columns, and the other is what that leaves of 1."""
    matrix = ops.as_matrix(x, 1)
    given = matrix[:, -1:] if binary else matrix
    bounds, slopes, intercepts = (
        ops.reshape(each, [ops.length(given, 1), -1]) for each in (bounds, slopes, intercepts)
    )
    slopes = ops.with_length(slopes, 1, ops.length(bounds, 1) - 1, "it has {} slopes for {} pieces")
    given = ops.clip(given, bounds[:, 0], bounds[:, -1])
    pieces = _count(bounds[:, 1:-1] < given[..., None])
    y = _entries(slopes, pieces) * given + _entries(intercepts, pieces)
    if binary:
        y = ops.concatenate([1 - y, y], 1)[:, -ops.length(matrix, 1) :]
    return ops.reshape(y, ops.lengths(x))


def _share_below(x: Value, lengths: Value, samples: Value, at: Value, lower: Value, upper: Value) -> Value:
    """From 0 to 1. Between two samples it rises from the `upper` share of one to the `lower` share of the next."""
    x = _columns(x, ops.length(lengths, 0))
    samples, at, lower, upper = (_by_column(each, lengths) for each in (samples, at, lower, upper))
    samples = ops.after(samples, ops.check(~(samples[:, 1:] < samples[:, :-1]), "its samples are not in order"))
    last, passed = ops.cast(lengths, INT64) - 1, _count(samples < x[..., None])
    before, after = ops.maximum(passed - 1, 0), ops.minimum(passed, last)
    start, end = _entries(samples, before), _entries(samples, after)
    way = (x - start) / ops.where(end > start, end - start, 1)
    between = (1 - way) * _entries(upper, before) + way * _entries(lower, after)
    return ops.where(x == end, _entries(at, after), ops.where(x < start, 0, ops.where(x > end, 1, between)))


@translator("Percentile")
def percentile(x: Value, pairs: Value, lengths: Value) -> Value:
    samples, shares = pairs[:, 0], pairs[:, 1]
    return _share_below(x, lengths, samples, shares, shares, shares)


@translator("BisectPercentile")
def bisect_percentile(
    x: Value,
    *,
    lengths: Value,
    percentile_raw: Value,
    percentile_mapping: Value,
    percentile_lower: Value,
    percentile_upper: Value,
) -> Value:
    return _share_below(x, lengths, percentile_raw, percentile_mapping, percentile_lower, percentile_upper)


@translator("IndexHash")
def index_hash(ids: Value, *, modulo: int, seed: int = 0) -> Value:
    if modulo < 1:
        raise ShapeError(f"its modulo must be positive, and is {modulo}")
    hashed = ops.cast(ops.constant(seed * 0xDEADBEEF % 2**64, np.uint64), ids.dtype)
    for byte in range(ids.dtype.itemsize):
        hashed = hashed * 65537 + ((((ids // 256**byte) & 255) ^ 128) - 128)
    return ops.mod(hashed, modulo)


@translator("IsMemberOf")
def is_member_of(x: Value, *, value: Value) -> Value:
    return lookup(x, ops.cast(flat(value), x.dtype), ops.full_like(flat(value), True, BOOL), False)


@translator("NGramFromCategorical")
def ngram_from_categorical(x: Value, *, col_ids: Ints, categorical_limits: Ints, vals: Value) -> Value:
    """One number for each row, whose digits are the places of its columns' values. An unknown value counts as 0."""
    rows, total = ops.cast(ops.as_matrix(x, 1), INT64), ops.constant(0, INT64)
    columns = zip(col_ids, categorical_limits, ops.split(ops.cast(vals, INT64), list(categorical_limits)), strict=True)
    for column, limit, values in reversed(list(columns)):
        total = total * limit + lookup(rows[:, column], values, ops.arange(0, limit), 0)
    return total


@translator("SparseToDenseMask")
def sparse_to_dense_mask(
    ids: Value, values: Value, default: Value, lengths: Value | None = None, *, mask: Ints
) -> list[Value]:
    """A column for each id in `mask`, and then whether each was present. Other ids go to a spare column."""
    sizes = ops.int_vector([ops.length(ids, 0)]) if lengths is None else lengths
    shape = [ops.length(sizes, 0), len(mask) + 1]
    columns = lookup(ops.cast(ids, INT64), ops.constant(mask, INT64), ops.arange(0, len(mask)), len(mask))
    places = ops.of_one_shape([lengths_to_ids(sizes), columns], "its ids and their lengths")
    values = ops.with_length(values, 0, ops.length(ids, 0), "it has {} values for {} ids")
    dense = ops.scatter(ops.broadcast_to(default, [*shape, *ops.lengths(default)]), places, values)
    present = ops.scatter(ops.full(shape, False, BOOL), places, ops.full_like(columns, True, BOOL))
    return [each[0, :-1] if lengths is None else each[:, :-1] for each in (dense, present)]


@translator("SparseToDense")
def sparse_to_dense(ids: Value, values: Value, like: Value | None = None, *, output_first_dim: int = 0) -> Value:
    ids = not_negative(ids)
    rows = output_first_dim or (ops.maximum(ops.max(ids) + 1, 0) if like is None else ops.length(like, 0))
    values = ops.with_length(values, 0, ops.length(ids, 0), "it has {} values for {} ids")
    return ops.scatter(ops.full([rows, *ops.lengths(values)[1:]], 0, values.dtype), [ids], values, "add")


def _places(lengths: Value, columns: Value) -> list[Value]:
    return ops.of_one_shape([lengths_to_ids(lengths), not_negative(columns)], "its indices and their lengths")


@translator("BatchSparseToDense")
def batch_sparse_to_dense(
    lengths: Value,
    columns: Value,
    values: Value,
    like: Value | None = None,
    *,
    dense_last_dim: int = -1,
    default_value: float = 0.0,
) -> Value:
    width = dense_last_dim if like is None else ops.length(like, 1)
    values = ops.with_length(values, 0, ops.length(columns, 0), "it has {} values for {} indices")
    return ops.scatter(
        ops.full([ops.length(lengths, 0), width], default_value, values.dtype), _places(lengths, columns), values
    )


@translator("BatchDenseToSparse")
def batch_dense_to_sparse(lengths: Value, columns: Value, dense: Value) -> Value:
    dense = ops.with_length(dense, 0, ops.length(lengths, 0), "it has {} rows and {} lengths")
    return ops.pick(dense, _places(lengths, columns))
