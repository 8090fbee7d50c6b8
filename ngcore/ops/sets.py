"""Telling equal elements from different ones: distinct values, and tables of keys. Strings work throughout."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.creation import full, indices_along
from ngcore.ops.elementwise import Operand, common_dtype
from ngcore.ops.gathering import take
from ngcore.ops.reductions import argsort
from ngcore.ops.segments import ids_to_lengths, segment_reduce
from ngcore.ops.shapes import as_matrix, concatenate, length, lengths, merge_axes, moveaxis, with_length
from ngcore.support.dtypes import INT64, Array, is_float, working_dtype
from ngcore.support.errors import ShapeError


def _dense_ranks(rows: Array) -> Any:
    # NumPy cannot compare rows of strings, but it can compare rows of their ranks.
    elements = rows.astype(working_dtype(rows.dtype), copy=False).ravel()
    ranks = np.unique(elements, return_inverse=True, equal_nan=False)[1]
    return ranks if rows.shape[1] == 1 else np.unique(ranks.reshape(rows.shape), return_inverse=True, axis=0)[1]


# For each row of a matrix, how many distinct rows sort before it.
DENSE_RANKS = Primitive("dense_ranks", lambda rows: TensorType(INT64, rows.axes[:1]), _dense_ranks)


class Unique(NamedTuple):
    values: Value
    # These three are int64 vectors: where each value first occurs, which value each element is, and how often.
    first: Value
    inverse: Value
    counts: Value


def unique(x: Value, axis: int | None = None, sort: bool = True) -> Unique:
    """The distinct slices of `x` along `axis`, or its distinct elements: ascending, or else as they first appear.

    No NaN equals another.
    """
    if axis is None:
        x, axis = merge_axes(x, 0, x.rank), 0
    inverse = DENSE_RANKS(as_matrix(moveaxis(x, axis, 0), 1))
    first = segment_reduce(indices_along(inverse, 0), inverse, "min")
    if not sort:
        by_appearance = argsort(first)
        first, inverse = take(first, by_appearance), take(argsort(by_appearance), inverse)
    return Unique(take(x, first, axis), first, inverse, ids_to_lengths(inverse))


def _find_sorted_type(keys: Value, queries: Value) -> TensorType:
    common_dtype("a table lookup", keys, queries)
    return TensorType(INT64, queries.axes)


def _find_sorted(keys: Array, queries: Array) -> Array:
    if not keys.size:
        return np.full(queries.shape, -1)
    wanted = queries.ravel()
    places = np.searchsorted(keys, wanted, "right") - 1
    found = keys[places] == wanted
    if is_float(keys.dtype):
        found |= np.isnan(keys[places]) & np.isnan(wanted)
    return np.where(found, places, -1).reshape(queries.shape)


# The last place of each query among ascending keys, or -1.
FIND_SORTED = Primitive("find_sorted", _find_sorted_type, _find_sorted)


def lookup(queries: Value, keys: Value, values: Value, default: Operand) -> Value:
    """For each query, `values[i]` where `keys[i]` equals it, or else `default`: [queries..., value...].

    The last of equal keys counts, and NaN finds NaN. A static table is sorted only once.
    """
    if keys.rank != 1 or not values.rank:
        raise ShapeError(f"a table needs a vector of keys and a value for each, not {keys.type} and {values.type}")
    values = with_length(values, 0, length(keys, 0), "a table has {} values for {} keys")
    order = argsort(keys)
    answers = concatenate([take(values, order), full([1, *lengths(values)[1:]], default, values.dtype)])
    return take(answers, FIND_SORTED(take(keys, order), queries))
