"""Convolution, its transpose, and the overlapping sum behind that."""

from __future__ import annotations

import math
from dataclasses import replace

from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import AutoPad, filter_size, spatial_axes, stated_pads, window
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Layout, Pads
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError


@translator("Conv")
def conv(
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    sliding = window(filter_size(w, kernel_shape), strides, dilations, pads, auto_pad)
    layout = Layout.channels_first(w.rank)
    y = ops.convolution(ops.widened(x), ops.widened(w), sliding, layout, layout, group)
    return ops.cast(ops.scale_and_shift(y, None, b, axis=1), x.dtype)


@translator("ConvTranspose")
def conv_transpose(
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes, layout = spatial_axes(x), Layout.channels_first(w.rank)
    sliding = window(filter_size(w, kernel_shape), strides, dilations, pads, auto_pad)
    extras = output_padding or (0,) * len(axes)
    # What the last cell of the input covers, with the cells that are added behind it.
    reaches = [extent + extra for extent, extra in zip(sliding.extent, extras, strict=True)]
    crops = list(stated_pads(pads, len(axes)))
    if output_shape:
        # Some exporters put the batch and the channels in front.
        wanted = output_shape[2:] if len(output_shape) == x.rank else output_shape
        crops = [
            _split_crop((ops.known_length(x, axis) - 1) * stride + reach - size, auto_pad)
            for axis, stride, reach, size in zip(axes, sliding.stride, reaches, wanted, strict=True)
        ]
        if any(extra - after >= step for (_, after), extra, step in zip(crops, extras, sliding.stride, strict=True)):
            raise ShapeError(f"its output_shape {list(wanted)} requires a larger input than {list(x.axes)}")
    elif auto_pad.startswith("SAME"):
        # Where a stride is beyond the reach, onnxruntime falls short of the length that SAME promises.
        totals = (max(reach - stride, 0) for reach, stride in zip(reaches, sliding.stride, strict=True))
        crops = [_split_crop(total, auto_pad) for total in totals]
    padding = tuple((before, after - extra) for (before, after), extra in zip(crops, extras, strict=True))
    sliding = replace(sliding, padding=padding)
    y = ops.convolution_transpose(ops.widened(x), ops.widened(w), sliding, layout, layout, group)
    return ops.cast(ops.scale_and_shift(y, None, b, axis=1), x.dtype)


def _split_crop(total: int, auto_pad: AutoPad) -> Pads:
    """Share out the cells to cut off. A result that is to be longer grows at its end only."""
    before = (max(total, 0) + (auto_pad != "SAME_UPPER")) // 2
    return before, total - before


@translator("Col2Im")
def col2im(
    x: Value, image_shape: Ints, block_shape: Ints, *, dilations: Ints = (), pads: Ints = (), strides: Ints = ()
) -> Value:
    if x.rank != 3 or len(image_shape) != len(block_shape):
        raise ShapeError(f"{list(x.axes)} are not columns of {list(block_shape)} blocks for {list(image_shape)}")
    sliding = window(block_shape, strides, dilations, pads)
    counts = [sliding.count_on(axis, size) for axis, size in enumerate(image_shape)]
    cells = ops.transpose(ops.split_axis(x, 1, [-1, math.prod(block_shape)]), [0, 3, 2, 1])
    patches = ops.split_axis(ops.split_axis(cells, 2, block_shape), 1, counts)
    return ops.moveaxis(ops.overlap_add(patches, image_shape, sliding), -1, 1)
