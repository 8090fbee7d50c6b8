"""Operators that join, cut and rearrange tensors, or tell their shapes."""

from __future__ import annotations

import numpy as np

from frontends.caffe2.ops.base import Order, flat, layout_of, translator
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.entries import entries
from ngcore.support.dtypes import INT64, Ints
from ngcore.support.errors import Error, ShapeError

# Concat and Split take the order to be about images, whatever their inputs' rank.
_CHANNEL_AXES = {"NCHW": 1, "NHWC": 3}


def _sizes(vector: Value) -> list[ops.Size]:
    """An integer vector's elements, as plain integers where they are known."""
    vector = ops.int_vector(vector)
    return [entry if isinstance(entry, int) else vector[i] for i, entry in enumerate(entries(vector))]


@translator("Concat", "DepthConcat")
def concat(*parts: Value, axis: int | None = None, order: Order = "NCHW", add_axis: bool = False) -> list[Value]:
    """The second output is each part's length. `add_axis` counts only beside `axis`."""
    # Caffe2 compares only the axes that the first part has.
    parts = tuple(ops.squeeze(part, range(parts[0].rank, part.rank)) for part in parts)
    if axis is None:
        axis = _CHANNEL_AXES[order]
    elif add_axis:
        parts = tuple(ops.expand_dims(part, axis) for part in parts)
    return [ops.concatenate(parts, axis), ops.cast(ops.int_vector([ops.length(x, axis) for x in parts]), np.int32)]


@translator("Split", "DepthSplit")
def split(
    x: Value,
    split: Value | None = None,
    *,
    axis: int | None = None,
    order: Order = "NCHW",
    add_axis: bool = False,
    node: SourceNode,
) -> list[Value]:
    if axis is not None and add_axis:
        return [ops.squeeze(part, axis) for part in ops.split(x, [1] * node.output_count, axis)]
    sizes = [] if split is None else _sizes(split)
    if sizes and len(sizes) != node.output_count:
        raise ShapeError(f"it has {len(sizes)} lengths for {node.output_count} outputs")
    return ops.split(x, sizes or node.output_count, _CHANNEL_AXES[order] if axis is None else axis)


@translator("Reshape")
def reshape(x: Value, shape: Value) -> list[Value]:
    """A length of 0 keeps the input's, but for an empty input 0 and -1 both mean 0. The old shape comes second."""
    sizes, old, wanted = _sizes(shape), ops.lengths(x), entries(ops.int_vector(shape))
    # Where every other length is a positive number, the core's rule for -1 is Caffe2's.
    if not all(isinstance(size, int) and size for size in sizes):
        empty = is_empty(x)
        for axis, size in enumerate(sizes):
            if isinstance(size, int) and size > 0:
                continue
            if axis < x.rank and (wanted[axis] == x.shape[axis] or (wanted[axis] == 0 and _decides_emptiness(x, axis))):
                sizes[axis] = old[axis]
                continue
            size = ops.cast(size, INT64)
            usual = ops.where(size == 0, old[axis], size) if axis < x.rank else size
            sizes[axis] = ops.where(empty & (size >= -1), ops.maximum(size, 0), usual)
    return [ops.reshape(x, sizes), ops.cast(ops.shape_of(x), shape.dtype)]


def _decides_emptiness(x: Value, axis: int) -> bool:
    return all(isinstance(size, int) and size for i, size in enumerate(x.shape) if i != axis)


@translator("ResizeLike")
def resize_like(x: Value, like: Value) -> Value:
    return ops.reshape(x, ops.lengths(like))


@translator("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Value:
    return ops.as_matrix(x, axis)


@translator("FlattenToVec")
def flatten_to_vec(x: Value) -> Value:
    return flat(x)


@translator("MergeDim")
def merge_dim(x: Value) -> Value:
    return ops.merge_axes(x, 0, position(1, x.rank) + 1)


@translator("PrependDim")
def prepend_dim(x: Value, *, dim_size: int) -> Value:
    return ops.split_axis(x, 0, [dim_size, -1])


@translator("Squeeze")
def squeeze(x: Value, *, dims: Ints) -> Value:
    return ops.squeeze(x, set(dims))


@translator("ExpandDims")
def expand_dims(x: Value, *, dims: Ints) -> Value:
    return ops.expand_dims(x, set(dims))


@translator("Transpose")
def transpose(x: Value, *, axes: Ints = ()) -> Value:
    return ops.transpose(x, axes or None)


@translator("NCHW2NHWC")
def nchw_to_nhwc(x: Value) -> Value:
    return ops.transpose(x, layout_of(x, "NCHW").order)


@translator("NHWC2NCHW")
def nhwc_to_nchw(x: Value) -> Value:
    return ops.transpose(x, ops.inverse(layout_of(x, "NCHW").order))


def _fits_any_length(start: ops.Size, end: ops.Size) -> bool:
    return isinstance(start, int) and isinstance(end, int) and start >= 0 and (end == -1 or end >= start)


def _fits(size: ops.Size, start: ops.Size, end: ops.Size) -> Value:
    """Caffe2 passes the bounds of an empty axis over."""
    size, start, end = (ops.cast(each, INT64) for each in (size, start, end))
    first, last = (ops.minimum(ops.where(each < 0, each + size + 1, each), size) for each in (start, end))
    fits = (size == 0) | ((first >= 0) & (last >= first))
    return ops.check(fits, "an axis of length {} has no slice from {} to {}", size, start, end)


@translator("Slice")
def slice_(x: Value, starts: Value, ends: Value) -> Value:
    """A negative bound counts from one past the end, so -1 is the end itself. One beyond the end is the end too."""
    bounds = zip(ops.lengths(x), _sizes(starts), _sizes(ends), strict=False)
    fitting = [_fits(*each) for each in bounds if not _fits_any_length(*each[1:])]

    def pythonic(bounds: Value) -> Value:
        bounds = ops.int_vector(bounds)
        return ops.where(bounds == -1, ops.END, ops.where(bounds < 0, bounds + 1, bounds))

    return ops.after(ops.strided_slice(x, pythonic(starts), pythonic(ends)), *fitting)


@translator("Tile")
def tile(x: Value, tiles: Value, axis: int | None = None, *, node: SourceNode) -> Value:
    if axis is None:
        raise Error("it has no 'axis', as an argument or as an input")
    # Caffe2 forgets the argument when the count alone is an input, and is int64.
    axis = 0 if len(node.inputs) == 2 and tiles.dtype == INT64 else position(axis, x.rank)
    (count,) = _sizes(tiles)
    return ops.tile(x, [count if i == axis else 1 for i in range(x.rank)])


@translator("NumpyTile")
def numpy_tile(x: Value, repeats: Value) -> Value:
    return ops.tile(x, repeats)


@translator("Expand")
def expand(x: Value, shape: Value) -> Value:
    """Both sides broadcast, and a length below 1 keeps the input's."""
    old, new = ops.lengths(x), _sizes(shape)
    rank = max(len(old), len(new))
    pairs = zip([1] * (rank - len(old)) + old, [1] * (rank - len(new)) + new, strict=True)
    return ops.broadcast_to(x, [_stretched(*pair) for pair in pairs])


def _stretched(old: ops.Size, new: ops.Size) -> ops.Size:
    if isinstance(new, int):
        return new if new > 1 else old
    return ops.where(new > 1, new, old)


@translator("Shape")
def shape(x: Value, *, axes: Ints = ()) -> Value:
    return ops.int_vector([ops.length(x, axis) for axis in axes or range(x.rank)])


@translator("Size")
def size(x: Value) -> Value:
    return ops.cast(ops.product(ops.lengths(x)), INT64)


@translator("IsEmpty")
def is_empty(x: Value) -> Value:
    return size(x) == 0


@translator("HasElements")
def has_elements(*tensors: Value) -> Value:
    return ops.max(ops.stack([size(x) for x in tensors])) > 0
