"""Putting strings together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType, positions
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.segments import lengths_to_ids, places_in_segments, segment_starts
from ngcore.ops.text.primitives import NO_DERIVATIVE, on_arrays, require_room, require_text
from ngcore.support.dtypes import INT64, STRING, Array
from ngcore.support.errors import Error
from ngcore.support.strings import mapped


def _join_pairs(left: Array, right: Array) -> Any:
    require_room(int((mapped(len, left, INT64) + mapped(len, right, INT64)).sum()))
    return left + right


# As `+`, but within the limits: a few joins of a string with itself would fill any memory.
JOIN_PAIRS = on_arrays("join_pairs", _join_pairs)


def join(parts: Sequence[Value], separator: bytes = b"") -> Value:
    """Element by element, with broadcasting."""
    between = ops.constant(separator, STRING)
    first, *others = map(require_text, parts)
    return reduce(JOIN_PAIRS, [each for part in others for each in [between, part][not separator :]], first)


def _join_segments(pieces: Array, counts: Array, *, separator: bytes) -> Array:
    if counts.min(initial=0) < 0 or counts.sum() != len(pieces):
        raise Error(f"there are {len(pieces)} strings, which the rows' lengths do not add up to")
    items, ends = pieces.tolist(), np.cumsum(counts).tolist()
    require_room(sum(map(len, items)) + len(separator) * len(items))
    rows = (separator.join(items[start:end]) for start, end in zip([0, *ends], ends, strict=False))
    return np.fromiter(rows, STRING, counts.size).reshape(counts.shape)


JOIN_SEGMENTS = Primitive(
    "join_segments",
    lambda pieces, counts, *, separator: TensorType(require_text(pieces).dtype, counts.axes),
    _join_segments,
    derivative=NO_DERIVATIVE,
)


def join_segments(pieces: Value, counts: Value, separator: bytes = b"") -> Value:
    """For each of the `counts`, one string from that many consecutive elements of the vector `pieces`."""
    return JOIN_SEGMENTS(ops.with_rank(pieces, "its strings", 1), ops.cast(counts, INT64), separator=separator)


def join_along(x: Value, axes: Sequence[int], separator: bytes = b"", keepdims: bool = False) -> Value:
    """Reduce these axes, the last of which varies fastest within a result."""
    joined = list(positions(axes, x.rank))
    kept = [axis for axis in range(x.rank) if axis not in joined]
    counts = ops.full([ops.length(x, i) for i in kept], ops.product(ops.length(x, i) for i in joined), INT64)
    result = join_segments(ops.merge_axes(ops.transpose(x, kept + joined), 0, x.rank), counts, separator)
    return ops.expand_dims(result, sorted(joined)) if keepdims else result


def ngrams(
    tokens: Value,
    counts: Value,
    widths: Sequence[int],
    separator: bytes = b" ",
    padding: int = 0,
    pads: tuple[bytes, bytes] = (b"", b""),
    keep_short: bool = False,
) -> tuple[Value, Value]:
    """For rows of `counts` tokens each: each row's n-grams, width by width, and how many the row has.

    A row gets `padding` of the `pads` at either end, but fewer than the width; -1 is the most. With `keep_short`, a
    row that has tokens and no n-gram is one n-gram itself.
    """
    if min(widths, default=1) < 1:
        raise Error(f"an n-gram cannot have the width {min(widths)}")
    counts = ops.cast(counts, INT64)
    own = counts[:, None]
    # These have a column for each width.
    margins = [width - 1 if padding < 0 else min(padding, width - 1) for width in widths]
    sizes = ops.broadcast_to(ops.int_vector(widths), [ops.length(counts, 0), len(widths)])
    numbers = ops.maximum(own + 2 * ops.int_vector(margins) - sizes + 1, 0)
    if keep_short:
        margins.append(max(padding, 0))
        is_short = (ops.sum(numbers, 1, keepdims=True) == 0) & (own > 0)
        sizes = ops.concatenate([sizes, own + 2 * margins[-1]], 1)
        numbers = ops.concatenate([numbers, ops.cast(is_short, INT64)], 1)
    # These have an element for each n-gram.
    cells = lengths_to_ids(flat := ops.merge_axes(numbers, 0, 2))
    rows, columns = ops.divide(cells, len(margins) or 1), ops.mod(cells, len(margins) or 1)
    firsts = places_in_segments(flat) - ops.take(ops.int_vector(margins), columns)
    sizes = ops.take(ops.merge_axes(sizes, 0, 2), cells)
    # And these for each token of an n-gram.
    grams = lengths_to_ids(sizes)
    places, rows = ops.take(firsts, grams) + places_in_segments(sizes), ops.take(rows, grams)
    inside = ops.take(segment_starts(counts), rows) + places
    sources = ops.where(places < 0, -2, ops.where(places < ops.take(counts, rows), inside, -1))
    pieces = ops.take(ops.concatenate([require_text(tokens), ops.constant(pads, STRING)]), sources)
    return join_segments(pieces, sizes, separator), ops.sum(numbers, 1)
