"""Taking the cells out of every window, and adding them back. Each is the other's adjoint."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ngcore.ir.axes import TensorType, positions, unnamed
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ops import reductions
from ngcore.ops.elementwise import cast
from ngcore.ops.entries import entries
from ngcore.ops.shapes import Sizes, int_vector, inverse, length, merge_axes, moveaxis, reshape, transpose
from ngcore.ops.slicing import pad_array
from ngcore.ops.windows import Window
from ngcore.support.dtypes import Array, Ints, working_dtype
from ngcore.support.errors import ShapeError


def windowed_type(x: Value, *, window: Window, axes: Ints, **others: Any) -> TensorType:
    if len(axes) != window.rank:
        raise ShapeError(f"a {window.rank}-D window does not fit {len(axes)} axes of {list(x.axes)}")
    counts = dict(zip(axes, window.counts([x.shape[axis] for axis in axes]), strict=True))
    return TensorType(x.dtype, tuple(axis.resized(counts.get(i, axis.length)) for i, axis in enumerate(x.axes)))


def as_images(x: Value, axes: Ints, cells: int = 0) -> Value:
    """[batch, *axes, cells..., channel], where the other axes make up the batch and the channel.

    `cells` is the number of last axes that count a window's cells.
    """
    rank = x.rank - cells
    others = [axis for axis in range(rank) if axis not in axes]
    x = transpose(x, [*others[:-1], *axes, *range(rank, x.rank), *others[-1:]])
    if len(others) == 2:
        return x
    x = merge_axes(x, 0, len(others[:-1]))
    return x if others else merge_axes(x, x.rank, x.rank)


def from_images(images: Value, like: Value, axes: Ints) -> Value:
    """Undo `as_images(like, axes)`."""
    others = [axis for axis in range(like.rank) if axis not in axes]
    order = [*others[:-1], *axes, *others[-1:]]
    images = images if len(others) == 2 else reshape(images, [length(like, axis) for axis in order])
    return transpose(images, inverse(order))


def lengths_on(x: Value, axes: Ints) -> Value:
    return int_vector([length(x, axis) for axis in axes])


def _patches_type(x: Value, fill: Value, *, window: Window, axes: Ints) -> TensorType:
    return TensorType(x.dtype, windowed_type(x, window=window, axes=axes).axes + unnamed(window.size))


def _patches_derivative(grad: Value, y: Value, x: Value, fill: Value, *, window: Window, axes: Ints) -> list[Value]:
    by_x = from_images(overlap_add(as_images(grad, axes, window.rank), lengths_on(x, axes), window), x, axes)
    return [by_x, reductions.sum(grad) - reductions.sum(by_x)]


PATCHES = Primitive(
    "patches",
    _patches_type,
    lambda x, fill, *, window, axes: window.slide(x, axes, fill),
    derivative=_patches_derivative,
)


def patches(x: Value, window: Window, axes: Iterable[int], fill: Any = 0) -> Value:
    """Every window's cells: `axes` come to count the windows, and new last axes their cells."""
    return PATCHES(x, cast(fill, x.dtype), window=window, axes=positions(axes, x.rank))


def image_patches(x: Value, window: Window) -> Value:
    """[batch, windows..., cells..., channel], from [batch, spatial..., channel] padded with zeros."""
    return moveaxis(patches(x, window, range(1, x.rank - 1)), x.rank - 1, -1)


def _overlap_add_type(patches: Value, spatial: Value, *, window: Window) -> TensorType:
    target = entries(spatial)
    if patches.rank != 2 * window.rank + 2 or len(target) != window.rank:
        raise ShapeError(f"{list(patches.axes)} are not {window.rank}-D windows on an image of {target}")
    axes, expected = unnamed(target), [*window.counts(target), *window.size]
    if any(map(conflict, patches.shape[1:-1], expected)):
        found, wanted = list(patches.shape[1 : window.rank + 1]), expected[: window.rank]
        raise ShapeError(f"an output of {target} has {wanted} windows, but the input has {found}")
    return TensorType(patches.dtype, (patches.axes[0], *axes, patches.axes[-1]))


def _overlap_add(patches: Array, spatial: Array, *, window: Window) -> Array:
    pads, counts = window.pads(spatial.tolist()), patches.shape[1 : window.rank + 1]
    padded = [size + before + after for size, (before, after) in zip(spatial.tolist(), pads, strict=True)]
    total = np.zeros((patches.shape[0], *padded, patches.shape[-1]), working_dtype(patches.dtype))
    for cell in np.ndindex(window.size):
        places = (
            slice(i * dilation, i * dilation + count * stride, stride)
            for i, dilation, stride, count in zip(cell, window.dilation, window.stride, counts, strict=True)
        )
        total[(slice(None), *places)] += patches[(..., *cell, slice(None))]
    return pad_array(total, [(0, 0), *((-before, -after) for before, after in pads), (0, 0)])


OVERLAP_ADD = Primitive(
    "overlap_add",
    _overlap_add_type,
    _overlap_add,
    derivative=lambda grad, y, *operands, window: [image_patches(grad, window)],
)


def overlap_add(patches: Value, spatial: Sizes, window: Window) -> Value:
    """Sum [batch, windows..., cells..., channel] into the image [batch, spatial..., channel] that they cover."""
    return OVERLAP_ADD(patches, int_vector(spatial), window=window)
