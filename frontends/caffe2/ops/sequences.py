"""Ragged sequences: their lengths in other forms, and packing, padding, masking and reversing them."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.caffe2.ops.base import flat, not_negative, translator
from frontends.caffe2.ops.segments import looked_up
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops import segments
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import Error, ShapeError

_MASKED_DIAGONALS = {
    "upper": ops.greater,
    "upperdiag": ops.greater_equal,
    "lower": ops.less,
    "lowerdiag": ops.less_equal,
}


@translator("LengthsToSegmentIds")
def lengths_to_segment_ids(lengths: Value) -> Value:
    return ops.cast(segments.lengths_to_ids(lengths), np.int32)


@translator("LengthsRangeFill")
def lengths_range_fill(lengths: Value) -> Value:
    return ops.cast(segments.places_in_segments(lengths), np.int32)


@translator("LengthsToRanges")
def lengths_to_ranges(lengths: Value) -> Value:
    return ops.stack([ops.cast(segments.segment_starts(lengths), lengths.dtype), lengths], 1)


@translator("LengthsToOffsets")
def lengths_to_offsets(lengths: Value, *, include_last_offset: bool = False) -> Value:
    return ops.cast(segments.segment_starts(ops.pad(lengths, [0], [int(include_last_offset)])), np.int32)


@translator("LengthsToWeights")
def lengths_to_weights(lengths: Value, *, power: float = 0.5) -> Value:
    return ops.take(1 / ops.cast(lengths, FLOAT32) ** power, segments.lengths_to_ids(lengths))


@translator("SegmentIdsToLengths")
def segment_ids_to_lengths(ids: Value, like: Value | None = None, /) -> Value:
    """A second input has a row for each segment."""
    count = None if like is None else ops.length(like, 0)
    return ops.cast(segments.ids_to_lengths(ops.in_order(not_negative(flat(ids))), count), np.int32)


@translator("SegmentIdsToRanges")
def segment_ids_to_ranges(ids: Value, like: Value | None = None, /) -> Value:
    """The segments after the last id start at 0."""
    ranges = lengths_to_ranges(segment_ids_to_lengths(ids, like))
    return ops.where(ops.indices_along(ranges, 0) < segments.segment_count(ids), ranges, 0)


@translator("LengthsTile")
def lengths_tile(rows: Value, lengths: Value) -> Value:
    lengths = ops.with_length(lengths, 0, ops.length(rows, 0), "there are {} lengths for {} rows")
    return ops.take(rows, segments.lengths_to_ids(lengths))


def _runs(rows: Value, starts: Value, lengths: Value) -> Value:
    """The runs of rows with these starts and lengths, one after another."""
    firsts = ops.take(ops.cast(starts, INT64), segments.lengths_to_ids(lengths))
    return looked_up(rows, firsts + segments.places_in_segments(lengths))


@translator("LengthsGather")
def lengths_gather(rows: Value, lengths: Value, indices: Value) -> Value:
    rows = ops.with_length(rows, 0, ops.sum(lengths), "there are {} rows, and the lengths add up to {}")
    return _runs(rows, looked_up(segments.segment_starts(lengths), indices), looked_up(lengths, indices))


@translator("GatherRanges")
def gather_ranges(elements: Value, ranges: Value) -> list[Value]:
    """`ranges` is [examples, count, 2], of starts and lengths. The second output is each example's length."""
    ranges = ops.with_length(ranges, 2, 2, "a range has {} numbers, and needs {}")
    starts, lengths = ranges[:, :, 0], ranges[:, :, 1]
    ends = ops.cast(starts + lengths, INT64)
    starts = ops.after(starts, ops.check(ends <= ops.length(elements, 0), "a range ends beyond the elements"))
    return [_runs(elements, flat(starts), flat(lengths)), ops.cast(ops.sum(lengths, 1), np.int32)]


@translator("PackSegments")
def pack_segments(lengths: Value, rows: Value, *, max_length: int = -1, pad_minf: bool = False) -> list[Value]:
    """The segments side by side, cut or padded to one length, and which of the cells are real."""
    width = None if max_length == -1 else max_length
    packed = segments.pack_segments(rows, lengths, width, -np.inf if pad_minf else None)
    return [packed, ops.transpose(ops.sequence_mask(lengths, ops.length(packed, 1)))]


@translator("UnpackSegments")
def unpack_segments(lengths: Value, packed: Value, *, max_length: int = -1) -> Value:
    return segments.unpack_segments(packed, lengths if max_length == -1 else ops.minimum(lengths, max_length))


@translator("PackRNNSequence")
def pack_rnn_sequence(rows: Value, lengths: Value) -> Value:
    return ops.swapaxes(segments.pack_segments(rows, lengths), 0, 1)


@translator("UnpackRNNSequence")
def unpack_rnn_sequence(packed: Value, lengths: Value) -> Value:
    return segments.unpack_segments(ops.swapaxes(packed, 0, 1), lengths)


@translator("ReversePackedSegs")
def reverse_packed_segs(x: Value, lengths: Value) -> Value:
    return segments.reverse_sequence(x, lengths, axis=0, batch_axis=1)


@translator("VariableLengthSequencePadding")
def variable_length_sequence_padding(x: Value, lengths: Value) -> Value:
    lengths = ops.with_length(lengths, 0, ops.length(x, 1), "there are {} lengths for {} sequences")
    return ops.where(ops.sequence_mask(lengths, ops.length(x, 0))[:, :, None], x, 0)


@translator("SequenceMask")
def sequence_mask(
    x: Value,
    places: Value | None = None,
    /,
    *,
    mode: Literal["sequence", "window", "upper", "upperdiag", "lower", "lowerdiag"],
    axis: int = 1,
    radius: int = 10,
    grad: bool = False,
    fill_val: float = -np.inf,
    batch: int | None = None,
    repeat_from_axis: int | None = None,
) -> Value:
    """Fill cells of the matrices whose rows are the axes from `batch` + 1 to `axis`, and whose columns the rest.

    `places` has each row's length, or the centre of its window. Axes from `repeat_from_axis` on share a cell.
    """
    first = 0 if batch is None else position(batch, x.rank) + 1
    last = x.rank if repeat_from_axis is None or mode != "sequence" else position(repeat_from_axis, x.rank)
    if not first <= (axis := position(axis, x.rank)) <= last:
        raise ShapeError("its 'batch', 'axis' and 'repeat_from_axis' must come in that order")
    sizes = ops.lengths(x)
    rows, columns = ops.arange(0, ops.product(sizes[first:axis]))[:, None], ops.arange(0, ops.product(sizes[axis:last]))
    if mode in _MASKED_DIAGONALS:
        masked = _MASKED_DIAGONALS[mode](columns, rows)
    elif places is None:
        raise Error(f"mode {mode!r} needs a second input")
    else:
        own = ops.cast(ops.take(flat(places), rows), INT64)
        masked = columns >= own if mode == "sequence" else ops.absolute(columns - own) > radius
    return ops.where(ops.align(ops.reshape(masked, sizes[first:last]), first, x.rank), 0 if grad else fill_val, x)
