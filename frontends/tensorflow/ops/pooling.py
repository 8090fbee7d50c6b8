"""Pooling, and the other operators that look at the cells of a window one by one."""

from __future__ import annotations

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.windows import DataFormat, Padding, acts_on, layout_of, spatial_window, whole_window
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, DType, Ints, limits
from ngcore.support.errors import ShapeError


def _pooled(x: Value, window: ops.Window, data_format: DataFormat | None) -> tuple[ops.Window, list[int]]:
    """The window on the spatial axes, and on any other that it pools: a maxout layer pools the channels."""
    if window.rank != x.rank:
        raise ShapeError(f"a window of size {list(window.size)} does not fit {list(x.axes)}")
    axes = [axis for axis in range(x.rank) if axis in layout_of(x, data_format).spatial or acts_on(window, axis)]
    return window.select(axes), axes


@translator("MaxPool", "MaxPoolV2", "MaxPool3D")
def max_pool(
    x: Value,
    ksize: Ints,
    strides: Ints,
    *,
    padding: Padding,
    explicit_paddings: Ints = (),
    data_format: DataFormat | None = None,
) -> Value:
    window, axes = _pooled(x, whole_window(ksize, strides, padding, explicit_paddings), data_format)
    if len(axes) == x.rank - 2:
        return ops.max_pool(x, window, axes, floor=float(limits(x.dtype).min))
    # The kernel that pools channels sees a NaN, and takes whole groups only.
    if (channel := layout_of(x, data_format).channel) in axes:
        count, group = ops.length(x, channel), window.stride[axes.index(channel)]
        x = ops.with_length(x, channel, count // group * group, "it has {} channels, and its windows cover {}")
    return ops.max_pool(x, window, axes)


@translator("AvgPool", "AvgPool3D")
def average_pool(
    x: Value, *, ksize: Ints, strides: Ints, padding: Padding, data_format: DataFormat | None = None
) -> Value:
    return ops.average_pool(x, *_pooled(x, whole_window(ksize, strides, padding), data_format), counted="input")


@translator("MaxPoolWithArgmax")
def max_pool_with_argmax(
    x: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: Padding,
    Targmax: DType = INT64,
    include_batch_in_index: bool = False,
) -> tuple[Value, Value]:
    window, axes = _pooled(x, whole_window(ksize, strides, padding), "NHWC")
    indices = ops.max_pool_indices(x, window, axes)
    if not include_batch_in_index:
        indices %= ops.product(ops.lengths(x)[1:])
    return ops.max_pool(x, window, axes), ops.cast(indices, Targmax)


@translator("Dilation2D")
def dilation(x: Value, w: Value, *, strides: Ints, rates: Ints, padding: Padding) -> Value:
    """Greyscale morphology: the maximum over each window of the input plus the filter."""
    layout = layout_of(x, "NHWC")
    window = spatial_window(layout, ops.known_shape(w)[:-1], strides, padding, dilations=rates)
    sums = ops.patches(x, window, layout.spatial) + ops.moveaxis(w, -1, 0)
    inside = ops.patches(ops.full_like(x[:1, :, :, :1], True, bool), window, layout.spatial, fill=False)
    lowest = limits(x.dtype).min
    return ops.max(ops.where(inside & (sums > lowest), sums, lowest), (-2, -1))


@translator("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(x: Value, *, ksizes: Ints, strides: Ints, padding: Padding, rates: Ints = ()) -> Value:
    layout = ops.Layout.channels_last(x.rank)
    cells = ops.patches(x, spatial_window(layout, ksizes[1:-1], strides, padding, dilations=rates), layout.spatial)
    return ops.merge_axes(ops.moveaxis(cells, layout.channel, -1), layout.channel, cells.rank)
