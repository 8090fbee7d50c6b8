"""Operators that add or remove dynamic axes, and those that make them static ones and back."""

from __future__ import annotations

from frontends.cntk.ops.registry import translator
from frontends.cntk.sequences import checked
from frontends.cntk.variable import Variable
from ngcore import ops
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError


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


@translator("UnpackSequence", ignore=["sequenceUnpackSuppressMaskOutput"])
def unpack_sequence(x: Variable, *, sequenceUnpackPaddingValue: float) -> tuple[Variable, Variable]:
    """The steps as a first static axis, as long as the longest sequence; and which of them are real."""
    mask = ops.cast(x.timeline.mask, x.value.dtype)
    return Variable.folded(x.padded_with(sequenceUnpackPaddingValue).unfolded(), 1), Variable.folded(mask, 1)


def _require_steps(x: Variable) -> None:
    if not x.batched or x.sequences or not x.rank:
        raise ShapeError(f"its input {x} must have a batch axis, a static axis and no sequence axis")


# The attributes only name the new axis.
@translator("ToSequence", ignore=["sequenceAxis", "newDynamicAxes"])
def to_sequence(x: Variable, lengths: Variable | None = None) -> Variable:
    """The first static axis becomes the sequence axis. The longest sequence must fill it."""
    _require_steps(x)
    if lengths is None:
        return Variable.folded(x.value, 2)
    count, steps = ops.lengths(x.value)[:2]
    stated = ops.reshape(ops.cast(lengths.value, INT64), [count])
    stated = checked(stated, (stated < 1) | (stated > steps), "{} of its lengths are below 1 or exceed its steps")
    longest = ops.require_equal(ops.max(stated), steps, "its longest sequence has {} steps, and its input {}")
    return Variable.folded(x.value, 2, ops.minimum(stated, longest))


@translator("ToSequenceLike")
def to_sequence_like(x: Variable, like: Variable) -> Variable:
    _require_steps(x)
    steps = ops.with_length(x.value, 1, like.timeline.steps, "its input has {} steps, and the longest sequence {}")
    return Variable.along(like.timeline, steps)


@translator("ReconcileDynamicAxis")
def reconcile_dynamic_axis(x: Variable, like: Variable) -> Variable:
    """`x` on the dynamic axes of `like`. A constant takes its dtype too."""
    if not like.batched:
        raise ShapeError("its second input must have a batch axis")
    if x.is_constant:
        x = x.holding(ops.cast(x.value, like.value.dtype))
    if x.sequences and x.sequences is like.sequences:
        return x
    if own := like.sequences:
        # One sample for each sequence, or one for all, is repeated at every step.
        steps = x.unfolded() if x.sequences else ops.expand_dims(x.samples, 1)
        repeated = ops.broadcast_to(steps, [own.count, own.steps, *x.sizes])
        return Variable.along(own.matching(x.sequences, or_single_steps=True) if x.sequences else own, repeated)
    count = ops.length(like.value, 0)
    if x.batched:
        count = ops.require_equal(ops.length(x.value, 0), count, "its inputs have {} and {} samples")
    return like.holding(ops.broadcast_to(x.samples, [count, *x.sizes]))
