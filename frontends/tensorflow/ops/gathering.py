"""Reading and writing cells by index, and finding indices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

from frontends.tensorflow.ops.operands import INT32, not_negative, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, DType

# On a CPU, all three make an index that is out of range an error.
IndexPolicy: TypeAlias = Literal["", "DEFAULT", "ERROR"]


@translator("Gather", "GatherV2", ignore=["validate_indices"])
def gather(x: Value, indices: Value, axis: int = 0, *, batch_dims: int = 0) -> Value:
    return ops.take(x, not_negative(indices), axis, batch_dims + indices.rank if batch_dims < 0 else batch_dims)


@translator("GatherNd")
@translator("ResourceGatherNd", ignore=["dtype"])
def gather_nd(x: Value, indices: Value, *, bad_indices_policy: IndexPolicy = "") -> Value:
    return ops.gather_nd(x, not_negative(indices))


def scatter_tuples(x: Value, indices: Value, updates: Value, combine: ops.Combine) -> Value:
    # A plain vector holds one index for each update, not one tuple.
    tuples = indices[:, None] if indices.rank == 1 else indices
    return ops.scatter(x, ops.index_columns(not_negative(tuples)), updates, combine)


@translator("ScatterNd")
def scatter_nd(indices: Value, updates: Value, shape: Value, *, bad_indices_policy: IndexPolicy = "") -> Value:
    return scatter_tuples(ops.full(shape, 0, updates.dtype), indices, updates, "add")


def _tensor_scatter(combine: ops.Combine, negated: bool = False) -> Callable[..., Value]:
    def translate(x: Value, indices: Value, updates: Value, *, bad_indices_policy: IndexPolicy = "") -> Value:
        return scatter_tuples(x, indices, -updates if negated else updates, combine)

    return translate


translator("TensorScatterUpdate")(_tensor_scatter("replace"))
translator("TensorScatterAdd", "ScatterNdNonAliasingAdd")(_tensor_scatter("add"))
translator("TensorScatterSub")(_tensor_scatter("add", negated=True))
translator("TensorScatterMax")(_tensor_scatter("maximum"))
translator("TensorScatterMin")(_tensor_scatter("minimum"))


def _rows_changed(combine: ops.Combine, negated: bool = False) -> Callable[..., Value]:
    def translate(x: Value, rows: Value, updates: Value) -> Value:
        """Any row number is taken modulo the number of rows."""
        places = ops.cast(ops.with_rank(rows, "the row numbers", 1), INT64) % ops.length(x, 0)
        return ops.scatter(x, [places], -updates if negated else updates, combine)

    return translate


translator("InplaceUpdate")(_rows_changed("replace"))
translator("InplaceAdd")(_rows_changed("add"))
translator("InplaceSub")(_rows_changed("add", negated=True))


@translator("SparseToDense")
def sparse_to_dense(
    indices: Value, shape: Value, values: Value, default: Value, *, validate_indices: bool = True
) -> Value:
    indices = indices if indices.rank > 1 else ops.reshape(indices, [-1, 1])
    if validate_indices:
        places = ops.constant(0)
        for length, column in zip(sizes(shape), ops.index_columns(ops.cast(indices, INT64)), strict=True):
            places = places * length + column
        indices = ops.after(indices, ops.check(places[1:] > places[:-1], "its indices are out of order, or repeat"))
    if values.rank:
        values = ops.with_length(values, 0, ops.length(indices, 0), "there are {} values for {} indices")
    return scatter_tuples(
        ops.full(shape, default), indices, ops.broadcast_to(values, [ops.length(indices, 0)]), "replace"
    )


@translator("Where")
def where(condition: Value) -> Value:
    return ops.argwhere(condition)


@translator("UnravelIndex")
def unravel_index(indices: Value, shape: Value) -> Value:
    """A row for each axis of `shape`."""
    ops.with_rank(indices, "the indices", 0, 1)
    lengths = ops.cast(ops.with_rank(shape, "the shape", 1), INT64)
    checks = [
        ops.check(lengths > 0, "the shape {} has no cells", shape),
        ops.check(
            ops.cast(indices, INT64) < ops.prod(lengths), "the indices {} do not fit the shape {}", indices, shape
        ),
    ]
    lengths = ops.maximum(lengths, 1)
    strides = ops.accumulate(lengths, 0, "multiply", exclusive=True, reverse=True)
    strides, lengths = (ops.align(each, 0, indices.rank + 1) for each in (strides, lengths))
    return ops.after(ops.cast(ops.cast(indices, INT64) // strides % lengths, indices.dtype), *checks)


@translator("ListDiff")
def list_diff(x: Value, removed: Value, *, out_idx: DType = INT32) -> tuple[Value, Value]:
    kept = ops.argwhere(ops.min(x[:, None] != removed, 1))[:, 0]
    return ops.take(x, kept), ops.cast(kept, out_idx)
