"""Reading rows by index."""

from __future__ import annotations

from frontends.caffe2.ops.base import flat, not_negative, translator
from ngcore import ops
from ngcore.axes import position
from ngcore.graph import Value


@translator("Gather")
def gather(x: Value, indices: Value, *, axis: int = 0, match_outer: bool = False) -> Value:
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
    return ops.one_hot(ops.with_rank(indices, "its indices", 1), ops.reshape(depth, []))


@translator("BooleanMask")
def boolean_mask(x: Value, mask: Value) -> list[Value]:
    """The kept rows, and their indices."""
    kept = flat(ops.argwhere(mask))
    return [ops.take(x, kept), kept]
