"""Choosing steps of sequences. `first`, `last`, `slice`, `gather` and `scatter` are all blocks of these."""

from __future__ import annotations

import numpy as np

from frontends.cntk.dictionary import StoredAxis
from frontends.cntk.dynamic_axes import DynamicAxes
from frontends.cntk.ops.registry import translator
from frontends.cntk.sequences import Sequences, checked
from frontends.cntk.variable import Variable, widest
from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT64, INT64
from ngcore.support.errors import ShapeError


def _numbers(x: Variable) -> Value:
    """[count, steps], from a number for each sample. A plain batch has one step, and the padding is 0."""
    if not x.batched or any(differ(length, 1) for length in x.shape):
        raise ShapeError(f"its input {x} must have a batch axis and one number in each sample")
    count, steps = (x.sequences.count, x.sequences.steps) if x.sequences else (ops.length(x.value, 0), 1)
    return ops.reshape(x.padded_with(0).value, [count, steps])


def _emitted(repeats: Value) -> Value:
    """How many steps have been emitted after each: enough to reach the running total, give or take its rounding."""
    wanted = ops.accumulate(ops.cast(repeats, FLOAT64), 1) * (1 - float(np.finfo(repeats.dtype).eps))
    counts = ops.cast(ops.where(wanted > 0, ops.ceil(wanted), 0), INT64)
    return ops.accumulate(checked(counts, wanted > 2**31, "{} of its counts are too large"), 1, "maximum")


# The two factors only serve CNTK to name the new axis.
@translator("Where", ignore=["newSequenceAxisLengthScalingFactor", "newSequenceAxisLengthAdditiveFactor"])
def where(condition: Variable, *, newDynamicAxes: list[StoredAxis]) -> Variable:
    """The numbers of the steps, each as often as `condition` says."""
    count, dtype = condition.timeline.count, condition.value.dtype
    emitted = _emitted(_numbers(condition))
    lengths = ops.max(emitted, 1)
    if DynamicAxes.of(newDynamicAxes).sequence is None:
        emitted = checked(emitted, lengths != 1, "it must select one step of each sequence, and does not for {}")
        return Variable.folded(ops.cast(ops.sum(ops.cast(emitted == 0, INT64), 1), dtype), 1)
    lengths = checked(lengths, lengths < 1, "it selects no step of {} sequences, and a sequence cannot be empty")
    steps = ops.maximum(ops.max(lengths), 0)
    # Place j holds the first step that takes the count past j, which is the number of steps that do not.
    tally = ops.full([count, steps + 1], 0, INT64)
    tally = ops.scatter(tally, [ops.indices_along(emitted, 0), emitted], ops.full_like(emitted, 1), "add")
    return Variable.along(Sequences(count, steps, lengths), ops.cast(ops.accumulate(tally[:, :-1], 1), dtype))


@translator("PackedIndex")
def packed_index(source: Variable, times: Variable) -> Variable:
    """CNTK turns steps into places in its own packing of `source`. Here the two readers of those take steps."""
    return times


def _times_within(times: Variable, sequences: Sequences) -> Value:
    steps = ops.cast(_numbers(times), INT64)
    outside = (steps < 0) | (steps >= sequences.lengths[:, None])
    return checked(steps, outside, "{} of its indices lie outside their sequences")


@translator("GatherPacked")
def gather_packed(x: Variable, times: Variable) -> Variable:
    return times.holding(ops.merge_axes(x.at(_times_within(times, x.timeline)), 0, 2))


@translator("ScatterPacked")
def scatter_packed(x: Variable, times: Variable, like: Variable) -> Variable:
    """Zeros as long as `like`, with each step of `x` added where `times` says."""
    times = widest([times, x])
    rows = ops.merge_axes(like.timeline.rows(_times_within(times, like.timeline)), 0, 2)
    zeros = ops.full([ops.length(like.value, 0), *x.sizes], 0, x.value.dtype)
    return like.holding(ops.scatter(zeros, [rows], x.padded_with(0).value, "add"))
