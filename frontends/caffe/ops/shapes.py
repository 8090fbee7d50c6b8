"""The layers that rearrange, join, cut or select."""

from __future__ import annotations

from itertools import pairwise

from frontends.caffe.ops.base import as_indices, translator
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.axes import position, positions
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error, ShapeError


def _axis(axis: int | None, old_spelling: int | None) -> int:
    if axis is not None and old_spelling is not None:
        raise Error("it gives its axis twice, in the old spelling and in the new")
    return next(each for each in (axis, old_spelling, 1) if each is not None)


@translator("Split")
def split(x: Value, /, *, node: SourceNode) -> list[Value]:
    return [x] * node.output_count


@translator("Concat")
def concat(*bottoms: Value, axis: int | None = None, concat_dim: int | None = None) -> Value:
    return ops.concatenate(bottoms, _axis(axis, concat_dim))


@translator("Slice")
def slice_(
    x: Value, /, *, axis: int | None = None, slice_dim: int | None = None, slice_point: Ints = (), node: SourceNode
) -> list[Value]:
    axis = _axis(axis, slice_dim)
    if not slice_point:
        return ops.split(x, node.output_count, axis)
    sizes = [stop - start for start, stop in pairwise([0, *slice_point])]
    if len(sizes) != node.output_count - 1 or min(sizes) < 1:
        raise Error(
            f"its {node.output_count} tops need a rising `slice_point` between each two, not {list(slice_point)}"
        )
    length = ops.length(x, axis)
    x = ops.after(x, ops.at_least(length, slice_point[-1], "an axis of length {} cannot be sliced at {}"))
    return [ops.slice_axis(x, axis, start, stop) for start, stop in pairwise([0, *slice_point, ops.END])]


@translator("Flatten")
def flatten(x: Value, /, *, axis: int = 1, end_axis: int = -1) -> Value:
    start, stop = position(axis, x.rank), position(end_axis, x.rank) + 1
    if start > stop:
        raise ShapeError(f"its `axis`, {axis}, lies beyond its `end_axis`, {end_axis}")
    return ops.merge_axes(x, start, stop)


@translator("Reshape")
def reshape(x: Value, /, *, shape: Ints = (), axis: int = 0, num_axes: int = -1) -> Value:
    """`shape` replaces `num_axes` axes from `axis` on. In it, 0 copies a length and -1 takes up the rest."""
    lengths, start = ops.lengths(x), position(axis, x.rank + 1)
    stop = x.rank if num_axes == -1 else start + num_axes
    if not start <= stop <= x.rank or 0 in shape[x.rank - start :]:
        raise ShapeError(f"its input {list(x.axes)} has too few axes for the shape {list(shape)} at axis {axis}")
    new = [length or lengths[place] for place, length in enumerate(shape, start)]
    return ops.reshape(x, [*lengths[:start], *new, *lengths[stop:]])


@translator("Crop")
def crop(x: Value, like: Value, /, *, axis: int = 2, offset: Ints = ()) -> Value:
    axes = range(position(axis, x.rank), x.rank)
    if len(offset) not in (0, 1, len(axes)) or min(offset, default=0) < 0:
        raise Error(f"it takes one `offset`, or one for each of the {len(axes)} axes that it crops, not {list(offset)}")
    for each, start in zip(axes, offset if len(offset) > 1 else (offset or (0,)) * len(axes), strict=True):
        size = ops.length(like, each)
        x = ops.slice_axis(x, each, start, start + size)
        x = ops.with_length(x, each, size, f"axis {each} has {{}} elements from the offset on, and the crop takes {{}}")
    return x


@translator("Tile")
def tile(x: Value, /, *, tiles: int, axis: int = 1) -> Value:
    if tiles < 1:
        raise Error(f"its `tiles` must be positive, not {tiles}")
    return ops.tile(x, [tiles if each == position(axis, x.rank) else 1 for each in range(x.rank)])


@translator("Permute")
def permute(x: Value, /, *, order: Ints = ()) -> Value:
    """The axes that `order` leaves out follow, as they were."""
    first = positions(order, x.rank)
    return ops.transpose(x, [*first, *(axis for axis in range(x.rank) if axis not in first)])


@translator("ShuffleChannel")
def shuffle_channel(x: Value, /, *, group: int = 1) -> Value:
    return ops.shuffle_channels(x, group, 1)


@translator("BatchReindex")
def batch_reindex(x: Value, items: Value, /) -> Value:
    return ops.take(x, as_indices(ops.with_rank(items, "its list of items", 1), ops.length(x, 0), "items"))


@translator("Filter")
def filter_(*bottoms: Value) -> list[Value]:
    """The last bottom has a number for each item, and keeps those for which it is not 0."""
    *given, selector = bottoms
    count = ops.length(selector, 0)
    kept = ops.not_equal(ops.reshape(selector, [count]), 0)
    return [
        ops.compress(ops.with_length(x, 0, count, "a bottom has {} items, and the selector {}"), kept) for x in given
    ]
