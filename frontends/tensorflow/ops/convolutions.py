"""Convolutions and their transposes. A filter is [spatial..., in, out] whatever the layout of the data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

from frontends.tensorflow.ops.operands import sizes
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.resizing import resize_bilinear
from frontends.tensorflow.ops.slicing import Mirror, mirror_pad
from frontends.tensorflow.ops.windows import DataFormat, Padding, layout_of, spatial_window
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError


def _filter_layout(w: Value) -> ops.Layout:
    return ops.Layout(w.rank - 1, w.rank - 2, tuple(range(w.rank - 2)))


def _groups(channels: ops.Size, w: Value) -> int:
    """No attribute gives the number of groups: it follows from the channels that the filter spans."""
    per_group = ops.known_length(w, -2)
    channels = channels if isinstance(channels, int) else int(ops.known(channels, likely=per_group))
    if not per_group or channels % per_group or ops.known_length(w, -1) % max(channels // per_group, 1):
        raise ShapeError(f"the input has {channels} channels and the filter expects {per_group}")
    return max(channels // per_group, 1)


def _as_grouped(w: Value) -> Value:
    """A depthwise filter, [height, width, channels, multiplier], as one with a group for each channel."""
    return ops.expand_dims(ops.merge_axes(w, 2, 4), 2)


@translator("Conv2D", "Conv3D", ignore=["use_cudnn_on_gpu"])
def convolution(
    x: Value,
    w: Value,
    *,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    dilations: Ints = (),
    data_format: DataFormat | None = None,
) -> Value:
    layout = layout_of(x, data_format)
    window = spatial_window(layout, ops.known_shape(w)[:-2], strides, padding, explicit_paddings, dilations)
    return ops.convolution(x, w, window, layout, _filter_layout(w), _groups(ops.length(x, layout.channel), w))


@translator("DepthwiseConv2dNative")
def depthwise_convolution(
    x: Value,
    w: Value,
    *,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    dilations: Ints = (),
    data_format: DataFormat = "NHWC",
) -> Value:
    layout = layout_of(x, data_format)
    window = spatial_window(layout, ops.known_shape(w)[:-2], strides, padding, explicit_paddings, dilations)
    return ops.convolution(x, _as_grouped(w), window, layout, _filter_layout(w), ops.known_length(w, 2))


@dataclass(frozen=True)
class _Centred:
    """The fused convolutions share out the cells that no window reads between both ends, even under VALID."""

    is_same: bool

    def __call__(self, length: int, extent: int, stride: int) -> ops.Pads:
        total = ops.same_total(length, extent, stride) if self.is_same else -(max(length - extent, 0) % stride)
        before = math.trunc((total + (not self.is_same)) / 2)
        return before, total - before

    def room(self, extent: int, stride: int) -> int:
        return extent - 1 if self.is_same else 0


@translator("FusedPadConv2D")
def padded_convolution(x: Value, paddings: Value, w: Value, *, mode: Mirror, strides: Ints, padding: Padding) -> Value:
    """TensorFlow's tools for optimising a frozen graph make this operator and the next."""
    layout = layout_of(x, "NHWC")
    window = spatial_window(layout, ops.known_shape(w)[:-2], strides, padding)
    # With shorter strides, the rules agree.
    if max(window.stride) > 2:
        window = replace(window, padding=(_Centred(is_same=padding == "SAME"),) * 2)
    return ops.convolution(mirror_pad(x, paddings, mode=mode), w, window, layout, _filter_layout(w))


@translator("FusedResizeAndPadConv2D")
def resized_convolution(
    x: Value,
    size: Value,
    paddings: Value,
    w: Value,
    *,
    mode: Mirror,
    strides: Ints,
    padding: Padding,
    resize_align_corners: bool = False,
) -> Value:
    resized = ops.cast(resize_bilinear(x, size, align_corners=resize_align_corners), x.dtype)
    return padded_convolution(resized, paddings, w, mode=mode, strides=strides, padding=padding)


@translator("Conv")
def general_convolution(
    x: Value,
    w: Value,
    *,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    dilations: Ints = (),
    data_format: Literal["CHANNELS_LAST", "CHANNELS_FIRST"] = "CHANNELS_LAST",
    batch_dims: Literal[1] = 1,
    groups: int = 1,
) -> Value:
    layout = (ops.Layout.channels_last if data_format == "CHANNELS_LAST" else ops.Layout.channels_first)(x.rank)
    window = spatial_window(layout, ops.known_shape(w)[:-2], strides, padding, explicit_paddings, dilations)
    return ops.convolution(x, w, window, layout, _filter_layout(w), groups)


def _with_result_lengths(
    x: Value, shape: Value, layout: ops.Layout, channels: ops.Size
) -> tuple[Value, list[ops.Size], ops.Size]:
    """`x`, the spatial lengths and the channels, from a whole shape or from the spatial lengths alone."""
    lengths = sizes(shape)
    if len(lengths) == len(layout.spatial):
        return x, lengths, channels
    if len(lengths) != len(layout.order):
        raise ShapeError(f"a shape of {len(lengths)} dimensions does not fit the layout {layout}")
    x = ops.with_length(x, layout.batch, lengths[layout.batch], "the input has a batch of {}, and the result of {}")
    return x, [lengths[axis] for axis in layout.spatial], lengths[layout.channel]


@translator("Conv2DBackpropInput", "Conv3DBackpropInputV2", ignore=["use_cudnn_on_gpu"])
def convolution_transpose(
    shape: Value,
    w: Value,
    x: Value,
    *,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    dilations: Ints = (),
    data_format: DataFormat | None = None,
) -> Value:
    layout = layout_of(x, data_format)
    window = spatial_window(layout, ops.known_shape(w)[:-2], strides, padding, explicit_paddings, dilations)
    x, spatial, channels = _with_result_lengths(x, shape, layout, ops.length(w, -2))
    return ops.convolution_transpose(x, w, window, layout, _filter_layout(w), _groups(channels, w), spatial)


@translator("DepthwiseConv2dNativeBackpropInput")
def depthwise_convolution_transpose(
    shape: Value,
    w: Value,
    x: Value,
    *,
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    dilations: Ints = (),
    data_format: DataFormat = "NHWC",
) -> Value:
    layout, groups = layout_of(x, data_format), ops.known_length(w, 2)
    window = spatial_window(layout, ops.known_shape(w)[:-2], strides, padding, explicit_paddings, dilations)
    x, spatial, _ = _with_result_lengths(x, shape, layout, groups)
    return ops.convolution_transpose(x, _as_grouped(w), window, layout, _filter_layout(w), groups, spatial)


@translator("BiasAdd", "BiasAddV1")
def bias_add(x: Value, bias: Value, *, data_format: DataFormat = "NHWC") -> Value:
    """The format only says whether the channels come first or last: the input may have any rank."""
    if bias.rank != 1:
        raise ShapeError(f"a bias must be a vector, not {list(bias.axes)}")
    return ops.scale_and_shift(x, None, bias, 1 if data_format.startswith("NC") else x.rank - 1)
