"""Reading rows by index."""

from __future__ import annotations

from frontends.caffe2.ops.base import flat, not_negative, translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value


@translator("Gather")
def gather(
    x: Value, indices: Value, *, axis: int = 0, match_outer: bool = False, wrap_indices: bool | None = None
) -> Value:
    """By default a negative index counts from the end only where `axis` is 0, and is not spelled another way."""
    if not (axis == 0 if wrap_indices is None else wrap_indices):
        indices = not_negative(indices)
    return ops.take(x, indices, axis, batch_axes=position(axis, x.rank) if match_outer else 0)


@translator("BatchGather")
def batch_gather(x: Value, indices: Value, *, match_outer: bool = False) -> Value:
    return gather(x, indices, axis=1, match_outer=match_outer)


@translator("BatchPermutation")
def batch_permutation(x: Value, indices: Value) -> Value:
    indices = ops.with_length(indices, 0, ops.length(x, 0), "there are {} indices for {} rows")
    return ops.take(x, not_negative(indices))


@translator("OneHot")
def one_hot(indices: Value, depth: Value) -> Value:
    """Caffe2 writes to stray memory for an index out of range."""
    depth = ops.not_negative(ops.reshape(depth, []), "its depth is {}")
    indices = ops.within(ops.with_rank(indices, "its indices", 1), depth - 1, "{} of its indices are out of range")
    return ops.one_hot(indices, depth)


@translator("BooleanMask")
def boolean_mask(x: Value, mask: Value) -> list[Value]:
    """The kept rows, and their indices."""
    kept = flat(ops.argwhere(ops.with_length(mask, 0, ops.length(x, 0), "the mask is for {} rows, and there are {}")))
    return [ops.take(x, kept), kept]
