"""`keras.ops.image`. An image has its batch axis or not."""

from __future__ import annotations

from typing import Any, Literal

from frontends.keras.ops.operands import floating, function, size, sizes, tensor
from frontends.keras.ops.operations.networks import Padding, window
from frontends.keras.ops.windows import DataFormat, layout_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.image_resizing import resize_image
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError


def image_axes(x: Value, data_format: DataFormat = "channels_last") -> tuple[int, int]:
    height = ops.with_rank(x, "an image", 3, 4).rank - (3 if data_format == "channels_last" else 2)
    return height, height + 1


def to_aspect(x: Value, targets: dict[int, ops.Size]) -> dict[int, Value]:
    """For each axis, the length that would give `x` the shape of the `targets` if the other kept its own."""
    (rows, height), (columns, width) = targets.items()
    return {
        rows: ops.cast(ops.length(x, columns) * height // width, INT64),
        columns: ops.cast(ops.length(x, rows) * width // height, INT64),
    }


def crop_lengths(x: Value, targets: dict[int, ops.Size]) -> dict[int, ops.Size]:
    return {axis: size(ops.clip(fit, 1, ops.length(x, axis))) for axis, fit in to_aspect(x, targets).items()}


def middle(x: Value, kept: dict[int, ops.Size]) -> Value:
    for axis, count in kept.items():
        start = (ops.length(x, axis) - count) // 2
        x = ops.after(x, ops.at_least(ops.length(x, axis), count, "an axis of length {} cannot be cropped to {}"))
        x = (
            ops.take(x, ops.arange(0, ops.cast(count, INT64)) + start, axis)
            if isinstance(start, Value)
            else (ops.slice_axis(x, axis, start, start + count))
        )
    return x


@function("Resize")
def resize(
    x: Value,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: Literal["constant"] = "constant",
    fill_value: float = 0.0,
    data_format: DataFormat = "channels_last",
) -> Value:
    targets = dict(zip(image_axes(x, data_format), sizes(size), strict=True))
    if crop_to_aspect_ratio:
        x = middle(x, crop_lengths(x, targets))
    elif pad_to_aspect_ratio:
        # Both ends get the same, so an odd cell is left out.
        spare = sizes([ops.maximum(fit - ops.length(x, axis), 0) // 2 for axis, fit in to_aspect(x, targets).items()])
        x = ops.pad(x, spare, spare, fill=tensor(fill_value, x.dtype), axes=targets)
    return resize_image(x, targets, interpolation, antialias)


@function("RGBToGrayscale")
def rgb_to_grayscale(x: Value, data_format: DataFormat = "channels_last") -> Value:
    channel = x.rank - (1 if data_format == "channels_last" else 3)
    if x.shape[channel] == 1:
        return x
    colours = floating(ops.with_length(x, channel, 3, "the image has {} channels, and needs {}"))
    shares = ops.align(tensor([0.2989, 0.587, 0.114], colours.dtype), channel, x.rank)
    return ops.cast(ops.sum(colours * shares, channel, keepdims=True), x.dtype)


@function("ExtractPatches")
def extract_patches(
    x: Value,
    size: Any,
    strides: Any = None,
    dilation_rate: Any = 1,
    padding: Padding = "valid",
    data_format: DataFormat = "channels_last",
) -> Value:
    """A patch's cells and their channels become the channels."""
    if x.rank == 3:
        return extract_patches(x[None], size, strides, dilation_rate, padding, data_format)[0]
    layout = layout_of(x, 2, data_format)
    cells, steps, gaps = (tuple(ops.known(tensor(n)).ravel().tolist()) for n in (size, strides or size, dilation_rate))
    patches = ops.patches(ops.moveaxis(x, layout.channel, 3), window(2, cells, steps, padding, gaps), (1, 2))
    return ops.moveaxis(ops.merge_axes(ops.moveaxis(patches, 3, 5), 3, 6), 3, layout.channel)


def _ends(before: int | None, after: int | None, spare: ops.Size | None) -> tuple[ops.Size, ops.Size]:
    """Any two of the three give the third."""
    if before is not None and after is not None:
        return before, after
    if spare is None or (given := after if before is None else before) is None:
        raise ShapeError("it needs two of the amounts at the ends and the target length")
    rest = size(ops.not_negative(ops.cast(spare - given, INT64), "the amount left for one end is {}"))
    return (rest, given) if before is None else (given, rest)


@function("PadImages")
def pad_images(
    x: Value,
    *,
    top_padding: int | None = None,
    left_padding: int | None = None,
    bottom_padding: int | None = None,
    right_padding: int | None = None,
    target_height: int | None = None,
    target_width: int | None = None,
    data_format: DataFormat = "channels_last",
) -> Value:
    stated = [(top_padding, bottom_padding, target_height), (left_padding, right_padding, target_width)]
    for axis, (first, last, target) in zip(image_axes(x, data_format), stated, strict=True):
        before, after = _ends(first, last, target and target - ops.length(x, axis))
        x = ops.pad(x, [before], [after], axes=[axis])
    return x


@function("CropImages")
def crop_images(
    x: Value,
    *,
    top_cropping: int | None = None,
    left_cropping: int | None = None,
    bottom_cropping: int | None = None,
    right_cropping: int | None = None,
    target_height: int | None = None,
    target_width: int | None = None,
    data_format: DataFormat = "channels_last",
) -> Value:
    stated = [(top_cropping, bottom_cropping, target_height), (left_cropping, right_cropping, target_width)]
    for axis, (first, last, target) in zip(image_axes(x, data_format), stated, strict=True):
        before, after = _ends(first, last, target and ops.length(x, axis) - target)
        x = ops.pad(x, [-before], [-after], axes=[axis])
    return x


@function("DepthToSpace")
def depth_to_space(x: Value, block_size: int, data_format: DataFormat = "channels_last") -> Value:
    return ops.depth_to_space(x, block_size, layout_of(x, 2, data_format))


@function("SpaceToDepth")
def space_to_depth(x: Value, block_size: int, data_format: DataFormat = "channels_last") -> Value:
    return ops.space_to_depth(x, block_size, layout_of(x, 2, data_format))
