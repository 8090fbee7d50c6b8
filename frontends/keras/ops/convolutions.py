"""Convolutions. A kernel is [spatial..., in, out] whatever the layout of the data, apart from Keras 1's."""

from __future__ import annotations

from typing import Any

from frontends.keras.config.layers import Layer
from frontends.keras.ops.core import BIAS, LORA, biased
from frontends.keras.ops.functions import Activation, linear
from frontends.keras.ops.registry import require_shapes, translator
from frontends.keras.ops.windows import DataFormat, Padding, layout_of, named, per_axis, rank_of, window_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError, Unsupported


def correlating(kernel: Value, layer: Layer, flips: bool = True) -> Value:
    """A stored kernel as [spatial..., in, out], for a correlation. Theano convolves."""
    rank = rank_of(layer)
    if layer.release.major == 1 and rank == 1:
        # It is a 2-D kernel of width 1, which up to Keras 1.0.7 has its channels first.
        is_early = kernel.rank == 4 and (kernel.shape[0], kernel.shape[1]) != (layer.config["kernel_size"], 1)
        kernel = ops.squeeze(ops.transpose(kernel, (2, 3, 1, 0)) if is_early else kernel, 1)
    elif layer.release.major == 1 and layer.config.get("data_format") == "channels_first":
        kernel = ops.transpose(kernel, (*range(2, rank + 2), 1, 0))
    kernel = ops.with_rank(kernel, "its kernel", rank + 2)
    return ops.flip(kernel, range(rank)) if flips and layer.release.backend == "theano" else kernel


def _filter_layout(kernel: Value) -> ops.Layout:
    return ops.Layout(kernel.rank - 1, kernel.rank - 2, tuple(range(kernel.rank - 2)))


def convolve(x: Value, kernel: Value, window: ops.Window, data_format: DataFormat, groups: int = 1) -> Value:
    """Any further axes in front count as the batch's."""
    if (leading := x.rank - window.rank - 1) > 1:
        y = convolve(ops.merge_axes(x, 0, leading), kernel, window, data_format, groups)
        return ops.split_axis(y, 0, ops.lengths(x)[:leading])
    layout = layout_of(x, window.rank, data_format)
    return ops.convolution(ops.cast(x, kernel.dtype), kernel, window, layout, _filter_layout(kernel), groups)


def _finished(y: Value, bias: Value | None, activation: Activation, layer: Layer, data_format: DataFormat) -> Value:
    return activation(biased(y, bias, -1 if data_format == "channels_last" else -1 - rank_of(layer)))


def _depthwise(x: Value, kernel: Value, window: ops.Window, data_format: DataFormat, multiplier: int) -> Value:
    channels = ops.known_length(kernel, -2)
    require_shapes({"kernel": kernel}, kernel=[*window.size, channels, multiplier])
    grouped = ops.expand_dims(ops.merge_axes(kernel, window.rank, window.rank + 2), window.rank)
    return convolve(x, grouped, window, data_format, channels)


@translator(*named("Conv{}"), weights=["kernel", BIAS], ignore=["rank", *LORA])
def convolution(
    x: Value,
    *,
    kernel: Value,
    bias: Value | None = None,
    filters: int,
    kernel_size: Ints,
    strides: Ints = (1,),
    padding: Padding = "valid",
    dilation_rate: Ints = (1,),
    groups: int = 1,
    data_format: DataFormat = "channels_last",
    activation: Activation = linear,
    layer: Layer,
) -> Value:
    window, kernel = window_of(layer, kernel_size, strides, padding, dilation_rate), correlating(kernel, layer)
    require_shapes({"kernel": kernel}, kernel=[*window.size, ops.length(kernel, -2), filters])
    return _finished(convolve(x, kernel, window, data_format, groups), bias, activation, layer, data_format)


@translator(*named("DepthwiseConv{}", ranks=["1D", "2D"]), weights=["depthwise_kernel", BIAS], ignore=["groups"])
def depthwise_convolution(
    x: Value,
    *,
    depthwise_kernel: Value,
    bias: Value | None = None,
    kernel_size: Ints,
    strides: Ints = (1,),
    padding: Padding = "valid",
    dilation_rate: Ints = (1,),
    depth_multiplier: int = 1,
    data_format: DataFormat = "channels_last",
    activation: Activation = linear,
    layer: Layer,
) -> Value:
    window = window_of(layer, kernel_size, strides, padding, dilation_rate)
    y = _depthwise(x, correlating(depthwise_kernel, layer, flips=False), window, data_format, depth_multiplier)
    return _finished(y, bias, activation, layer, data_format)


@translator(
    *named("SeparableConv{}", ranks=["1D", "2D"]),
    weights=["depthwise_kernel", "pointwise_kernel", BIAS],
    ignore=["groups", "rank"],
)
def separable_convolution(
    x: Value,
    *,
    depthwise_kernel: Value,
    pointwise_kernel: Value,
    bias: Value | None = None,
    filters: int,
    kernel_size: Ints,
    strides: Ints = (1,),
    padding: Padding = "valid",
    dilation_rate: Ints = (1,),
    depth_multiplier: int = 1,
    data_format: DataFormat = "channels_last",
    activation: Activation = linear,
    layer: Layer,
) -> Value:
    window = window_of(layer, kernel_size, strides, padding, dilation_rate)
    spatial, pointwise = (correlating(each, layer, flips=False) for each in (depthwise_kernel, pointwise_kernel))
    require_shapes({"kernel": pointwise}, kernel=[*[1] * window.rank, ops.length(pointwise, -2), filters])
    y = _depthwise(x, spatial, window, data_format, depth_multiplier)
    y = convolve(y, pointwise, ops.window([1] * window.rank), data_format)
    return _finished(y, bias, activation, layer, data_format)


def _transposed_length(length: ops.Size, extent: int, stride: int, padding: Padding, extra: int | None) -> ops.Size:
    if extra is None:
        return length * stride + {"valid": max(extent - stride, 0), "full": 2 - stride - extent}.get(padding, 0)
    if not 0 <= extra < stride:
        raise ShapeError(f"the output padding {extra} must be less than the stride {stride}")
    cropped = {"valid": 0, "full": extent - 1}.get(padding, extent // 2)
    return (length - 1) * stride + (extent - 2 * cropped + extra)


@translator(*named("Conv{}Transpose"), "Deconvolution2D", weights=["kernel", BIAS], ignore=["groups", "rank"])
def transposed_convolution(
    x: Value,
    *,
    kernel: Value,
    bias: Value | None = None,
    filters: int,
    kernel_size: Ints,
    strides: Ints = (1,),
    padding: Padding = "valid",
    dilation_rate: Ints = (1,),
    output_padding: Ints = (),
    output_shape: Any = None,
    data_format: DataFormat = "channels_last",
    activation: Activation = linear,
    layer: Layer,
) -> Value:
    """Its kernel is [spatial..., out, in]. Keras 1 has those two the other way round, and states the result's shape."""
    if padding == "causal":
        raise Unsupported("a transposed convolution has no causal padding")
    window, kernel = window_of(layer, kernel_size, strides, padding, dilation_rate), correlating(kernel, layer)
    layout = layout_of(x, window.rank, data_format)
    if layer.release.major == 1:
        kernel, spatial = ops.swapaxes(kernel, -1, -2), [output_shape[axis - x.rank] for axis in layout.spatial]
    else:
        extras = per_axis(output_padding, window.rank) if output_padding else [None] * window.rank
        spatial = [
            _transposed_length(ops.length(x, axis), extent, stride, padding, extra)
            for axis, extent, stride, extra in zip(layout.spatial, window.extent, window.stride, extras, strict=True)
        ]
    require_shapes({"kernel": kernel}, kernel=[*window.size, filters, ops.length(kernel, -1)])
    y = ops.convolution_transpose(x, kernel, window, layout, _filter_layout(kernel), spatial=spatial)
    return _finished(y, bias, activation, layer, data_format)
