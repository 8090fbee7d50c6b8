"""Counting how often each integer occurs, in a vector or in each row of a dense, sparse or ragged matrix."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from frontends.tensorflow.ops.operands import not_negative, size
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import Sparse
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.ragged import count_in_rows, longest, sizes_of
from ngcore.ops.segments import lengths_to_ids, segment_reduce
from ngcore.ops.sets import unique
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError


class _Counted(NamedTuple):
    # These two have one shape.
    rows: Value
    numbers: Value
    # Empty for a vector, and else the number of rows.
    batch: list[ops.Size]


def _dense(x: Value) -> _Counted:
    if ops.with_rank(x, "its input", 0, 1, 2).rank < 2:
        return _Counted(ops.full_like(x, 0, INT64), x, [])
    return _Counted(ops.broadcast_to(ops.indices_along(x, 0), ops.lengths(x)), x, [ops.length(x, 0)])


def _sparse(indices: Value, values: Value, shape: Value) -> _Counted:
    x = Sparse.of(indices, values, shape)
    if not x.shape:
        raise ShapeError("its input must not be a scalar")
    return _dense(x.values) if len(x.shape) == 1 else _Counted(x.in_bounds().indices[:, 0], x.values, x.shape[:1])


def _ragged(splits: Value, values: Value) -> _Counted:
    counts = sizes_of(splits, ops.length(ops.with_rank(values, "its values", 1), 0))
    return _Counted(lengths_to_ids(counts), values, [ops.length(counts, 0)])


def _flat(x: Value) -> Value:
    return ops.merge_axes(x, 0, x.rank)


def _weights(weights: Value, numbers: Value) -> Value:
    """A vector with one for each number. An empty tensor stands for ones."""
    if 0 in weights.shape:
        return ops.full_like(_flat(numbers), 1, weights.dtype)
    own, wanted = ops.shape_of(weights), ops.shape_of(numbers)
    are_none = ops.prod(own) == 0
    alike = ops.min(own == wanted) if weights.rank == numbers.rank else ops.constant(False)
    fit = ops.check(are_none | alike, "its weights have the shape {}, and its values {}", own, wanted)
    places = ops.where(are_none, -1, ops.indices_along(_flat(numbers), 0))
    return ops.take(ops.concatenate([ops.after(_flat(weights), fit), ops.full([1], 1, weights.dtype)]), places)


def _bins(x: _Counted, count: Value, weights: Value, binary: bool) -> Value:
    width = size(not_negative(ops.with_rank(count, "its size", 0), "its size"))
    each = _weights(weights, x.numbers)
    each = ops.full_like(each, 1) if binary else each
    totals = count_in_rows(_flat(x.rows), _flat(x.numbers), each, [ops.product(x.batch), width])
    return ops.reshape(ops.minimum(totals, 1) if binary else totals, [*x.batch, width])


@translator("Bincount")
def bincount(x: Value, count: Value, weights: Value) -> Value:
    return _bins(_Counted(ops.full_like(x, 0, INT64), x, []), count, weights, binary=False)


def _into_dense(read: Callable[..., _Counted]) -> Callable[..., Value]:
    def translate(*operands: Value, binary_output: bool = False) -> Value:
        *parts, count, weights = operands
        return _bins(read(*parts), count, weights, binary_output)

    return translate


def _into_sparse(read: Callable[..., _Counted]) -> Callable[..., Sequence[Value]]:
    def translate(*operands: Value, binary_output: bool, minlength: int = -1, maxlength: int = -1) -> Sequence[Value]:
        x = read(*operands[:-1])
        numbers = not_negative(ops.cast(_flat(x.numbers), INT64), "a value to count")
        cells = ops.stack([_flat(x.rows), numbers] if x.batch else [numbers], 1)
        counted = Sparse(cells, _weights(operands[-1], x.numbers), [])
        counted = counted if maxlength < 0 else counted.where(numbers < maxlength)
        bins = unique(counted.indices, 0)
        totals = segment_reduce(counted.values, bins.inverse, "sum", ops.length(bins.first, 0))
        width = ops.maximum(longest(numbers) + 1, minlength) if maxlength < 0 else maxlength
        return Sparse(bins.values, ops.full_like(totals, 1) if binary_output else totals, [*x.batch, width]).results()

    return translate


_READERS: dict[str, Callable[..., _Counted]] = {"Dense": _dense, "Sparse": _sparse, "Ragged": _ragged}
for _name, _read in _READERS.items():
    translator(f"{_name}Bincount")(_into_dense(_read))
    translator(f"{_name}CountSparseOutput", ignore=["output_type"])(_into_sparse(_read))
