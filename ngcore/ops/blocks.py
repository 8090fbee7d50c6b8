"""Moving blocks of cells between the spatial axes and the channels or the batch."""

from __future__ import annotations

from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.shapes import inverse, length, lengths, merge_axes, reshape, split_axis, swapaxes, transpose
from ngcore.ops.windows import Layout
from ngcore.support.dtypes import Ints


def depth_to_space(x: Value, block: int, layout: Layout, channel_major: bool = False) -> Value:
    """Read the channels as (cell of the block, channel), or the other way round if `channel_major`."""
    rank, x = len(layout.spatial), transpose(x, layout.order)
    batch, *spatial, _ = lengths(x)
    x = split_axis(x, -1, [-1, *[block] * rank] if channel_major else [*[block] * rank, -1])
    first_cell, channel = (rank + 2, rank + 1) if channel_major else (rank + 1, 2 * rank + 1)
    x = transpose(x, [0, *(axis for i in range(rank) for axis in (1 + i, first_cell + i)), channel])
    return transpose(reshape(x, [batch, *(size * block for size in spatial), length(x, -1)]), inverse(layout.order))


def space_to_depth(x: Value, block: int, layout: Layout, channel_major: bool = False) -> Value:
    """The inverse of `depth_to_space`."""
    rank, x = len(layout.spatial), transpose(x, layout.order)
    for axis in range(rank, 0, -1):
        x = split_axis(x, axis, [-1, block])
    cells, channel = list(range(2, 2 * rank + 1, 2)), [2 * rank + 1]
    x = transpose(x, [0, *range(1, 2 * rank, 2), *(channel + cells if channel_major else cells + channel)])
    return transpose(merge_axes(x, rank + 1, x.rank), inverse(layout.order))


def shuffle_channels(x: Value, groups: int, axis: int) -> Value:
    """Deal the groups' channels out in turn."""
    axis = position(axis, x.rank)
    return merge_axes(swapaxes(split_axis(x, axis, [groups, -1]), axis, axis + 1), axis, axis + 2)


def _blocks_first(count: int, rank: int) -> list[int]:
    """The order that takes [batch, (place, offset)..., rest...] to [offsets..., batch, places..., rest...]."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, rank)]


def space_to_batch(x: Value, block: Ints) -> Value:
    """Each cell of a block, over the axes that follow the batch, goes to a batch of its own."""
    for axis in range(len(block), 0, -1):
        x = split_axis(x, axis, [-1, block[axis - 1]])
    return merge_axes(transpose(x, _blocks_first(len(block), x.rank)), 0, len(block) + 1)


def batch_to_space(x: Value, block: Ints) -> Value:
    x = split_axis(x, 0, [*block, -1])
    x = transpose(x, inverse(_blocks_first(len(block), x.rank)))
    for axis in range(1, len(block) + 1):
        x = merge_axes(x, axis, axis + 2)
    return x
