"""Convolution and its transpose, in any layout and at any rank."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.composites import composite
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.lengths import Length
from ngcore.ops import windows
from ngcore.ops.elementwise import common_dtype
from ngcore.ops.products import contract, multiply_matrices
from ngcore.ops.shapes import (
    Sizes,
    int_vector,
    inverse,
    label,
    length,
    lengths,
    merge_axes,
    moveaxis,
    reshape,
    split_axis,
    swapaxes,
    transpose,
)
from ngcore.ops.slicing import flip
from ngcore.ops.window_cells import image_patches, overlap_add
from ngcore.ops.windows import Layout, Window
from ngcore.support.dtypes import Array
from ngcore.support.errors import ShapeError


def _check_filter(x: Value, w: Value, window: Window, layout: Layout, filter: Layout, groups: int) -> None:
    for what, value, positions in (("input", x, layout), ("filter", w, filter)):
        if value.rank != window.rank + 2 or sorted(positions.order) != list(range(value.rank)):
            raise ShapeError(
                f"a {window.rank}-D convolution needs an {what} of rank {window.rank + 2}, not {list(value.axes)}"
            )
    if any(conflict(w.shape[axis], size) for axis, size in zip(filter.spatial, window.size, strict=True)):
        raise ShapeError(f"the filter {list(w.axes)} does not have the window's size, {list(window.size)}")
    maps = w.shape[filter.batch]
    if groups < 1 or conflict(maps % groups, 0):
        raise ShapeError(f"the filter's {maps} output channels cannot be split into {groups} groups")


def _check_channels(found: Length, expected: Length) -> None:
    if conflict(found, expected):
        raise ShapeError(f"the input has {found} channels and the filter expects {expected}")


def _result_axes(x: Value, layout: Layout, spatial: list[Length], channels: Length) -> list[Axis]:
    sizes = dict(zip(layout.order, [x.shape[layout.batch], *spatial, channels], strict=True))
    return [x.axes[i].with_default_role(role).resized(sizes[i]) for i, role in enumerate(layout.roles)]


def _convolution_type(x: Value, w: Value, *, window: Window, layout: Layout, filter: Layout, groups: int) -> TensorType:
    _check_filter(x, w, window, layout, filter, groups)
    _check_channels(x.shape[layout.channel], w.shape[filter.channel] * groups)
    counts = window.counts([x.shape[axis] for axis in layout.spatial])
    return TensorType(common_dtype("convolution", x, w), tuple(_result_axes(x, layout, counts, w.shape[filter.batch])))


def _convolution(x: Array, w: Array, *, window: Window, layout: Layout, filter: Layout, groups: int) -> Any:
    x, w = x.transpose(layout.order), w.transpose(filter.order)
    maps, per_group = w.shape[0], w.shape[-1]
    patches = window.slide(x.reshape(*x.shape[:-1], groups, per_group), range(1, x.ndim - 1), fill=0)
    places, inner = patches.shape[: x.ndim - 1], math.prod(w.shape[1:])
    # [places..., group, channel, cells...] becomes one matrix for each group, with a row for each place.
    rows = np.moveaxis(patches, (x.ndim - 1, x.ndim), (0, -1)).reshape(groups, math.prod(places), inner)
    y = multiply_matrices(rows, w.reshape(groups, maps // groups, inner).swapaxes(1, 2))
    return y.swapaxes(0, 1).reshape(*places, maps).transpose(inverse(layout.order))


def _convolution_derivative(
    grad: Value, y: Value, x: Value, w: Value, *, window: Window, layout: Layout, filter: Layout, groups: int
) -> list[Value]:
    x, w, grad = transpose(x, layout.order), transpose(w, filter.order), transpose(grad, layout.order)
    by_x, by_w = _input_gradient(x, w, grad, window, groups), FILTER_GRADIENT(x, grad, window=window, groups=groups)
    return [transpose(by_x, inverse(layout.order)), transpose(moveaxis(by_w, -1, 0), inverse(filter.order))]


def _input_gradient(x: Value, w: Value, grad: Value, window: Window, groups: int) -> Value:
    """With the channels last. Without a stride it is a convolution itself, which is faster than a transposed one."""
    last, image = Layout.channels_last(x.rank), x.shape[1:-1]
    pads = [window.pads_on(i, n) if isinstance(n, int) else window.padding[i] for i, n in enumerate(image)]
    stated = [pair for pair in pads if not callable(pair)]
    if set(window.stride) != {1} or len(stated) < window.rank:
        return convolution_transpose(grad, w, window, last, last, groups, lengths(x)[1:-1])
    rest = [(n - 1 - front, n - 1 - back) for n, (front, back) in zip(window.extent, stated, strict=True)]
    mirrored = merge_axes(swapaxes(split_axis(flip(w, last.spatial), 0, [groups, -1]), 1, -1), 0, 2)
    return convolution(grad, mirrored, windows.window(window.size, 1, window.dilation, rest), last, last, groups)


def _filter_gradient(x: Value, gradient: Value, *, window: Window, groups: int) -> Value:
    """A convolution's derivative by its filter, as [cells..., inputs of a group, outputs]. Channels are last."""
    places, cells = range(window.rank + 1), [("cell", axis) for axis in range(window.rank)]
    operands = [
        (split_axis(image_patches(x, window), -1, [groups, -1]), [*places, *cells, "group", "input"]),
        (split_axis(gradient, -1, [groups, -1]), [*places, "group", "output"]),
    ]
    return merge_axes(contract(operands, [*cells, "input", "group", "output"]), window.rank + 1, window.rank + 3)


FILTER_GRADIENT = composite(_filter_gradient)


CONVOLUTION = Primitive("convolution", _convolution_type, _convolution, derivative=_convolution_derivative)


def convolution(x: Value, w: Value, window: Window, layout: Layout, filter: Layout, groups: int = 1) -> Value:
    """Correlate `x` with `w`, whose channel axis spans one group. The result has the layout of `x`."""
    return CONVOLUTION(x, w, window=window, layout=layout, filter=filter, groups=int(groups))


def _convolution_transpose(
    x: Value, w: Value, spatial: Value, *, window: Window, layout: Layout, filter: Layout, groups: int
) -> Value:
    _check_filter(x, w, window, layout, filter, groups)
    _check_channels(x.shape[layout.channel], w.shape[filter.batch])
    rank, last = window.rank, Layout.channels_last(x.rank)
    # Each input cell's whole contribution comes from a 1x1 convolution, so the kernels serve here too.
    weights = moveaxis(split_axis(transpose(w, filter.order), 0, [groups, -1]), 1, -1)
    weights = merge_axes(weights, 0, rank + 2)[(slice(None), *[None] * rank)]
    cells = convolution(transpose(x, layout.order), weights, windows.window([1] * rank), last, last, groups)
    cells = reshape(cells, [*lengths(cells)[:-1], groups, *window.size, length(w, filter.channel)])
    patches = merge_axes(moveaxis(cells, rank + 1, -2), 2 * rank + 1, 2 * rank + 3)
    y = overlap_add(patches, spatial, window)
    axes = _result_axes(x, layout, list(y.shape[1:-1]), y.shape[-1])
    return label(transpose(y, inverse(layout.order)), axes)


CONVOLUTION_TRANSPOSE = composite(_convolution_transpose)


def convolution_transpose(
    x: Value, w: Value, window: Window, layout: Layout, filter: Layout, groups: int = 1, spatial: Sizes | None = None
) -> Value:
    """The adjoint of `convolution(y, w, window, layout, filter, groups)`, for a `y` of lengths `spatial`.

    So the filter's maps are the channels of `x`, and padding crops the result. Without `spatial`, the
    result is the least that the windows cover; negative padding extends it.
    """
    if spatial is None:
        spatial = []
        for axis, stride, extent, pads in zip(
            layout.spatial, window.stride, window.extent, window.padding, strict=False
        ):
            if callable(pads):
                raise ShapeError("a transposed convolution with automatic padding needs its output size")
            spatial.append((length(x, axis) - 1) * stride + (extent - sum(pads)))
    return CONVOLUTION_TRANSPOSE(
        x, w, int_vector(spatial), window=window, layout=layout, filter=filter, groups=int(groups)
    )
