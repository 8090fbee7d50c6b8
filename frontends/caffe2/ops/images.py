"""Padding, resizing and rearranging images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from frontends.caffe2.ops.base import Order, flat, layout_of, translator
from frontends.caffe2.ops.windows import stated_pads
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import ShapeError

_OPAQUE = 255


def _spatial(x: Value, order: Order, count: int) -> Sequence[int]:
    if x.rank != count + 2:
        raise ShapeError(f"it takes an input of rank {count + 2}, not {list(x.axes)}")
    return layout_of(x, order).spatial


@translator("PadImage")
def pad_image(
    x: Value,
    *,
    mode: Literal["constant", "reflect", "edge"] = "constant",
    value: float = 0,
    order: Order = "NCHW",
    legacy_pad: Literal[0] = 0,
    global_pooling: Literal[0] = 0,
    node: SourceNode,
) -> Value:
    before, after = zip(*stated_pads(node.attributes, 2), strict=True)
    return ops.pad(x, before, after, mode, value, _spatial(x, order, 2), mirror_once=True)


def _scales(scales: Value | None, *stated: float) -> list[Value]:
    """An input takes the place of the arguments."""
    if scales is None:
        return [ops.constant(scale, FLOAT32) for scale in stated]
    scales = ops.reshape(scales, [len(stated)])
    return [scales[i] for i in range(len(stated))]


def _scaled_length(x: Value, axis: int, scale: Value) -> Value:
    """Caffe2 works this out in float32, which decides the side that a product like 10 × 0.7 falls on."""
    return ops.cast(ops.cast(ops.length(x, axis), FLOAT32) * scale, INT64)


def _nearest(x: Value, order: Order, scales: list[Value]) -> Value:
    coordinates = {
        axis: ops.cell_numbers(_scaled_length(x, axis, scale)) / scale
        for axis, scale in zip(_spatial(x, order, len(scales)), scales, strict=True)
    }
    grid = ops.Grid("asymmetric") if ops.are_whole(*scales) else None
    return ops.resize(x, coordinates, ops.Interpolation("nearest", grid=grid))


@translator("ResizeNearest")
def resize_nearest(
    x: Value, scales: Value | None = None, /, *, height_scale: float = 1, width_scale: float = 1, order: Order = "NCHW"
) -> Value:
    return _nearest(x, order, _scales(scales, height_scale, width_scale))


@translator("ResizeNearest3D")
def resize_nearest_3d(
    x: Value,
    *,
    temporal_scale: float = 1,
    height_scale: float = 1,
    width_scale: float = 1,
    order: Literal["NCHW"] = "NCHW",
) -> Value:
    return _nearest(x, order, _scales(None, temporal_scale, height_scale, width_scale))


@translator("UpsampleBilinear")
def upsample_bilinear(
    x: Value, scales: Value | None = None, /, *, height_scale: float = 1, width_scale: float = 1
) -> Value:
    """The corner cells of the input and of the output line up."""
    coordinates = {}
    for axis, scale in zip(_spatial(x, "NCHW", 2), _scales(scales, height_scale, width_scale), strict=True):
        count = _scaled_length(x, axis, scale)
        step = ops.cast(ops.length(x, axis) - 1, FLOAT32) / ops.cast(ops.maximum(count - 1, 1), FLOAT32)
        coordinates[axis] = ops.cell_numbers(count) * step
    return ops.resize(x, coordinates, ops.Interpolation("linear", grid=ops.Grid("align_corners")))


@translator("ChannelShuffle")
def channel_shuffle(x: Value, *, group: int = 1, order: Order = "NCHW") -> Value:
    return ops.shuffle_channels(x, group, layout_of(x, order).channel)


# With the batch and the channels trading places, these two are space-to-depth and its inverse.
_BATCH_AS_DEPTH = ops.Layout(batch=1, channel=0, spatial=(2, 3))


@translator("SpaceToBatch")
def space_to_batch(
    x: Value, *, block_size: int = 2, pad: int = 0, pad_t: int | None = None, order: Literal["NCHW"] = "NCHW"
) -> Value:
    """Of the four sides, Caffe2 reads an argument for the top alone."""
    padded = ops.pad(x, [pad if pad_t is None else pad_t, pad], [pad, pad], axes=_spatial(x, order, 2))
    return ops.space_to_depth(padded, block_size, _BATCH_AS_DEPTH)


@translator("BatchToSpace")
def batch_to_space(
    x: Value, *, block_size: int = 2, pad: int = 0, pad_t: int | None = None, order: Literal["NCHW"] = "NCHW"
) -> Value:
    axes, whole = _spatial(x, order, 2), ops.depth_to_space(x, block_size, _BATCH_AS_DEPTH)
    return ops.pad(whole, [-(pad if pad_t is None else pad_t), -pad], [-pad, -pad], axes=axes)


@translator("PackedInt8BGRANHWCToNCHWCStylizerPreprocess")
def stylizer_preprocess(pixels: Value, mean: Value, *, noise_std: float = 10) -> Value:
    """From BGRA bytes to centred BGR planes, with Gaussian noise."""
    if pixels.dtype != np.uint8 or pixels.rank != 4:
        raise ShapeError(f"it takes uint8 pixels in NHWC order, not {pixels.type}")
    pixels = ops.with_length(pixels, 3, 4, "a pixel has {} channels, and BGRA has {}")
    planes = ops.moveaxis(ops.cast(pixels[:, :, :, :3], FLOAT32), 3, 1)
    y = ops.scale_and_shift(planes, None, -flat(mean), 1)
    return y + noise_std * ops.random_normal(ops.lengths(y)) if noise_std else y


@translator("BRGNCHWCToPackedInt8BGRAStylizerDeprocess")
def stylizer_deprocess(x: Value, mean: Value) -> Value:
    colours = ops.cast(ops.clip(ops.scale_and_shift(x, None, flat(mean), 1), 0, 255), np.uint8)
    return ops.pad(ops.moveaxis(colours, 1, 3), [0], [1], fill=_OPAQUE, axes=[3])
