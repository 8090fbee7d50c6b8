"""Operators that add or remove dynamic axes."""

from __future__ import annotations

from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable
from ngcore import ops
from ngcore.errors import ShapeError


@translator("UnpackBatch")
def unpack_batch(x: Variable) -> Variable:
    if not x.batched or x.sequences:
        raise ShapeError("its input must have a batch axis and no sequence axis")
    return Variable.folded(x.value, 0)


@translator("ToBatch")
def to_batch(x: Variable) -> Variable:
    if x.batched or not x.rank:
        raise ShapeError("its input must have a static axis and no batch axis")
    return Variable.folded(x.value, 1)


@translator("ReconcileDynamicAxis")
def reconcile_dynamic_axis(x: Variable, like: Variable) -> Variable:
    """`x` on the dynamic axes of `like`."""
    if not like.batched:
        raise ShapeError("its second input must have a batch axis")
    if like.sequences and not x.sequences:
        # One sample for each sequence, or one for all, is repeated at every step.
        sizes = [like.sequences.count, like.sequences.steps, *x.sizes]
        return Variable.folded(ops.broadcast_to(ops.expand_dims(x.samples, 1), sizes), 2)
    count = ops.length(like.value, 0)
    if x.batched:
        count = ops.require_equal(ops.length(x.value, 0), count, "its inputs have {} and {} samples")
    return like.holding(ops.broadcast_to(x.samples, [count, *x.sizes]))
