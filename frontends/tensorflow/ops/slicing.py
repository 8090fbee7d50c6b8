"""Slicing, reversing and padding."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from frontends.tensorflow.ops.operands import at_most, before_and_after, not_negative, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import segments
from ngcore.support.dtypes import INT64, Ints
from ngcore.support.errors import ShapeError

Mirror: TypeAlias = Literal["REFLECT", "SYMMETRIC"]


@translator("Slice")
def slice_(x: Value, begin: Value, size: Value) -> Value:
    starts, counts = sizes(not_negative(begin, "a start")), sizes(size)
    if not len(starts) == len(counts) == x.rank:
        raise ShapeError(f"{len(starts)} starts and {len(counts)} sizes do not fit {list(x.axes)}")
    stops = [_stop(*each) for each in zip(starts, counts, ops.lengths(x), strict=True)]
    inside = [
        ops.at_least(length, start, "an axis of length {} has no element {} to start from")
        for start, count, length in zip(starts, counts, ops.lengths(x), strict=True)
        if isinstance(count, int) and count == -1
    ]
    return ops.after(ops.strided_slice(x, starts, stops), *inside)


def _stop(start: ops.Size, count: ops.Size, length: ops.Size) -> ops.Size:
    """A count of -1 takes the rest. Unlike a strided slice, this one may not overhang."""
    if isinstance(count, Value):
        count = ops.after(count, ops.at_least(count, -1, "a slice cannot have size {}"))
        stop: ops.Size = ops.where(count == -1, ops.maximum(ops.cast(length, INT64), start), start + count)
    elif count == -1:
        return ops.END
    elif count < 0:
        raise ShapeError(f"a slice cannot have size {count}")
    else:
        stop = start + count
    return at_most(stop, length, "the slice ends at {}, beyond an axis of length {}")


@translator("StridedSlice")
def strided_slice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Ints,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    """A Python subscript. Bit i of each mask belongs to its entry i, which need not be for axis i."""
    key: list[Any] = []
    for i, (start, stop, step) in enumerate(zip(sizes(begin), sizes(end), strides, strict=True)):
        if ellipsis_mask >> i & 1:
            key.append(...)
        elif new_axis_mask >> i & 1:
            key.append(None)
        elif shrink_axis_mask >> i & 1:
            if step <= 0:
                raise ShapeError(f"a single index cannot have the stride {step}")
            key.append(start)
        else:
            first, last = None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop
            key.append(slice(first, last, None if step == 1 else step))
    return x[tuple(key)]


@translator("ReverseV2")
def reverse_v2(x: Value, axes: Ints) -> Value:
    return ops.flip(x, axes)


@translator("Reverse")
def reverse(x: Value, flags: Ints) -> Value:
    return ops.flip(x, [axis for axis, flag in enumerate(flags) if flag])


@translator("ReverseSequence")
def reverse_sequence(x: Value, seq_lengths: Value, *, seq_dim: int, batch_dim: int = 0) -> Value:
    return segments.reverse_sequence(x, seq_lengths, seq_dim, batch_dim)


@translator("Roll")
def roll(x: Value, shifts: Value, axes: Ints) -> Value:
    for shift, axis in zip(sizes(shifts), axes, strict=True):
        count = ops.cast(ops.length(x, axis), INT64)
        x = ops.take(x, (ops.arange(0, count) - shift) % ops.maximum(count, 1), axis)
    return x


@translator("Pad", "PadV2")
def pad(x: Value, paddings: Value, fill: Value | None = None) -> Value:
    return ops.pad(x, *before_and_after(paddings), fill=fill)


@translator("MirrorPad")
def mirror_pad(x: Value, paddings: Value, *, mode: Mirror) -> Value:
    return ops.pad(x, *before_and_after(paddings), "reflect" if mode == "REFLECT" else "symmetric", mirror_once=True)
