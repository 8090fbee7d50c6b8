"""Levenshtein's distance."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64


def edit_distance(first: Value, first_lengths: Value, second: Value, second_lengths: Value) -> Value:
    """The fewest insertions, deletions and substitutions between each pair of padded rows, as int64."""
    places = ops.arange(0, ops.length(second, 1) + 1)
    shape = [ops.length(second, 0), ops.length(places, 0)]

    def step(distances: Value, element: Value, is_running: Value) -> list[Value]:
        """From the distances to each prefix of `second`, to those after one more element of `first`."""
        replaced = distances[:, :-1] + ops.cast(second != element[:, None], INT64)
        nearest = ops.concatenate([distances[:, :1] + 1, ops.minimum(replaced, distances[:, 1:] + 1)], 1)
        # Each insertion costs 1, so the best run of them is a running extreme.
        inserted = places - ops.accumulate(places - ops.reshape(nearest, shape), 1, "maximum")
        return [ops.where(is_running[:, None], inserted, distances)]

    elements = [ops.transpose(first), ops.sequence_mask(first_lengths, ops.length(first, 1))]
    (distances,) = ops.scan(step, [ops.broadcast_to(places, shape)], elements)
    return ops.take_along_axis(distances, second_lengths[:, None], 1)[:, 0]
