"""Sampling an image at computed places: spatial transformers and deformable convolution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Literal

import numpy as np

from frontends.onnx.ops.operands import sizes_in
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import filter_size, spatial_axes, stated_pads, window
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Interpolation, Size
from ngcore.support.dtypes import INT64, DType, Ints, is_float
from ngcore.support.errors import ShapeError, Unsupported
from ngcore.support.limits import require_tensor

Padding = Literal["zeros", "border", "reflection"]

# Beyond the widest filter's.
_REACH = 4

# The second two are the names of opset 16.
_METHODS: dict[str, Literal["nearest", "linear", "cubic"]] = {
    "nearest": "nearest",
    "linear": "linear",
    "cubic": "cubic",
    "bilinear": "linear",
    "bicubic": "cubic",
}


@translator("AffineGrid")
def affine_grid(theta: Value, size: Value, *, align_corners: bool = False) -> Value:
    batch, _, *spatial = sizes_in(size)
    theta = ops.after(theta, ops.check(ops.int_vector(spatial) > 0, "its size {} must be positive", size))
    theta = ops.with_length(theta, 1, len(spatial), "its matrices have {} rows for {} axes")
    theta = ops.with_length(theta, 0, batch, "there are {} matrices for a batch of {}")
    rank, wide = len(spatial), ops.widened(theta)
    # A point is (x, y, z, 1): its coordinates run against the order of the axes.
    columns = [ops.align(_centres(n, align_corners, wide.dtype), axis, rank) for axis, n in enumerate(spatial)][::-1]
    points = ops.stack([ops.broadcast_to(each, spatial) for each in (*columns, ops.cast(1, wide.dtype))], -1)
    grid = ops.matmul(ops.merge_axes(points, 0, rank), ops.swapaxes(wide, 1, 2))
    return ops.cast(ops.split_axis(grid, 1, spatial), theta.dtype)


def _centres(count: Size, align_corners: bool, dtype: DType) -> Value:
    """The cells of an axis, on a scale where the axis runs from -1 to 1. onnxruntime aligns a lone one with the end."""
    cells, length = ops.cast(ops.arange(0, count), dtype), ops.cast(count, dtype)
    if align_corners:
        return ops.where(length > 1, 2 * cells / ops.maximum(length - 1, 1) - 1, 1)
    return (2 * cells + 1) / length - 1


@translator("GridSample")
def grid_sample(
    x: Value,
    grid: Value,
    *,
    align_corners: bool = False,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"] = "linear",
    padding_mode: Padding = "zeros",
) -> Value:
    axes = spatial_axes(x)
    if grid.rank != x.rank or ops.known_length(grid, -1) != len(axes):
        raise ShapeError(f"{list(grid.axes)} is not a grid of points in {list(x.axes)}")
    if not is_float(x.dtype):
        raise Unsupported(f"sampling {x.dtype} is not supported")
    places = []
    for axis in axes:
        unit = ops.widened(grid)[..., x.rank - 1 - axis] + 1
        length = ops.cast(ops.length(x, axis), unit.dtype)
        places.append(unit / 2 * (length - 1) if align_corners else (unit * length - 1) / 2)
    if padding_mode != "reflection":
        # So far out, nothing changes any more, and a place could otherwise overflow a cell's number.
        places = [
            ops.clip(at, -_REACH, ops.cast(ops.length(x, axis) + _REACH, at.dtype))
            for at, axis in zip(places, axes, strict=True)
        ]
    samples = _sample(ops.widened(x), places, Interpolation(_METHODS[mode]), padding_mode, align_corners)
    return ops.cast(ops.moveaxis(samples, -1, 1), x.dtype)


@translator("DeformConv")
def deform_conv(
    x: Value,
    w: Value,
    offset: Value,
    b: Value | None = None,
    mask: Value | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    sliding = window(filter_size(w, kernel_shape), strides, dilations, pads)
    rank, cells = sliding.rank, math.prod(sliding.size)
    batch, _, *counts = ops.lengths(offset)

    def by_sample(tensor: Value, *parts: int) -> Value:
        """Make each group of offsets a sample of its own."""
        return ops.merge_axes(ops.split_axis(ops.widened(tensor), 1, [offset_group, *parts]), 0, 2)

    require_tensor([rank, cells], INT64.itemsize, "a window")
    shifts, places = by_sample(offset, cells, rank), []
    for axis, (before, after) in enumerate(stated_pads(pads, rank)):
        fitting = (ops.length(x, axis + 2) + before + after - sliding.extent[axis]) // sliding.stride[axis] + 1
        counts[axis] = ops.require_equal(counts[axis], fitting, "there are offsets for {} windows, and {} fit")
        within = ops.constant(np.indices(sliding.size)[axis].ravel() * sliding.dilation[axis] - before)
        starts = ops.arange(0, counts[axis]) * sliding.stride[axis]
        regular = ops.align(within, 0, rank + 1) + ops.align(starts, axis + 1, rank + 1)
        places.append(shifts[:, :, axis] + ops.cast(regular, shifts.dtype))
    samples = _sample(by_sample(x, -1), places, Interpolation("linear"), "zeros")
    if mask is not None:
        samples = samples * by_sample(mask, cells)[..., None]
    # From [sample, cell, places..., channel] to the filter's order: each channel's cells lie together.
    columns = ops.reshape(ops.moveaxis(samples, -1, 1), [batch, ops.length(x, 1) * cells, *counts])
    layout, flat = ops.Layout.channels_first(x.rank), ops.align(ops.as_matrix(ops.widened(w), 1), 0, x.rank)
    y = ops.convolution(columns, flat, ops.window([1] * rank), layout, layout, group)
    return ops.cast(ops.scale_and_shift(y, None, b, axis=1), x.dtype)


def _sample(
    x: Value, places: Sequence[Value], interpolation: Interpolation, padding: Padding, align_corners: bool = False
) -> Value:
    """Read `x` at places, given as [batch, points...] for each spatial axis. The result has its channels last."""
    batch = ops.require_equal(ops.length(x, 0), ops.length(places[0], 0), "there are {} images and points for {}")
    samples, image = ops.align(ops.arange(0, batch), 0, places[0].rank), ops.moveaxis(x, 1, -1)
    taps = [_taps(place, interpolation) for place in places]
    terms = []
    for corner in product(*taps):
        cells, weights = zip(*corner, strict=True)
        sizes = ops.lengths(x)[2:]
        found = [_inside(cell, size, padding, align_corners) for cell, size in zip(cells, sizes, strict=True)]
        term = ops.pick(image, [samples, *found])
        if padding == "zeros":
            within = reduce(ops.bitwise_and, map(ops.equal, cells, found))
            term = ops.where(within[..., None], term, 0)
        terms.append(term * ops.cast(reduce(ops.multiply, weights), x.dtype)[..., None])
    return reduce(ops.add, terms)


def _taps(place: Value, interpolation: Interpolation) -> list[tuple[Value, Value]]:
    """The cells around each place on one axis, with their weights."""
    if interpolation.method == "nearest":
        return [(ops.cast(ops.rint(place), INT64), ops.cast(1, place.dtype))]
    steps = (0, 1) if interpolation.method == "linear" else (-1, 0, 1, 2)
    cells = [ops.floor(place) + step for step in steps]
    return [(ops.cast(cell, INT64), interpolation.weights(abs(cell - place))) for cell in cells]


def _inside(cell: Value, size: Size, padding: Padding, align_corners: bool) -> Value:
    """The cell of the image that stands in for one that may lie outside it."""
    if padding != "reflection":
        return ops.clip(cell, 0, size - 1)
    # The mirror stands on the outermost cell's centre if the corners are aligned, and otherwise on its edge.
    period = ops.maximum(ops.cast(2 * size - 2 * align_corners, INT64), 1)
    return ops.minimum(cell % period, period - (not align_corners) - cell % period)
