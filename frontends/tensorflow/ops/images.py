"""Changing the colours of images, warping them, and drawing on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from frontends.tensorflow.ops.elementwise import unary
from frontends.tensorflow.ops.operands import not_negative, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import colors, warping
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import ShapeError

_BEYOND: dict[str, warping.Beyond] = {
    "CONSTANT": "constant",
    "NEAREST": "nearest",
    "REFLECT": "reflect",
    "WRAP": "wrap",
}
# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, all opaque.
_PALETTE = [
    [*(int(digit) / 2 for digit in rgb), 1]
    for rgb in ["220", "002", "200", "020", "101", "110", "100", "001", "022", "202"]
]

translator("RGBToHSV")(unary(colors.rgb_to_hsv))
translator("HSVToRGB")(unary(colors.hsv_to_rgb))


def _adjustment(adjust: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def translate(images: Value, amount: Value) -> Value:
        if images.rank < 3:
            raise ShapeError(f"an image has a height, a width and channels, not the axes {list(images.axes)}")
        return ops.cast(adjust(ops.cast(images, FLOAT32), ops.with_rank(amount, "the amount", 0)), images.dtype)

    return translate


adjust_contrast = translator("AdjustContrastv2")(_adjustment(colors.adjust_contrast))
translator("AdjustHue")(_adjustment(colors.adjust_hue))
translator("AdjustSaturation")(_adjustment(colors.adjust_saturation))


@translator("AdjustContrast")
def adjust_contrast_and_clip(images: Value, factor: Value, low: Value, high: Value) -> Value:
    return ops.maximum(ops.minimum(adjust_contrast(ops.cast(images, FLOAT32), factor), high), low)


def _height_and_width(given: Value) -> tuple[ops.Size, ops.Size]:
    if len(lengths := sizes(not_negative(given, "a height or width"))) != 2:
        raise ShapeError(f"expected a height and a width, not {len(lengths)} lengths")
    return lengths[0], lengths[1]


@translator("ImageProjectiveTransform", "ImageProjectiveTransformV2", "ImageProjectiveTransformV3", ignore=["dtype"])
@translator("Addons>ImageProjectiveTransformV2", ignore=["dtype"])
def projective_transform(
    images: Value,
    transforms: Value,
    output_shape: Value | None = None,
    fill_value: Value | None = None,
    *,
    interpolation: Literal["NEAREST", "BILINEAR"],
    fill_mode: Literal["CONSTANT", "NEAREST", "REFLECT", "WRAP"] = "CONSTANT",
) -> Value:
    batch, height, width, _ = ops.lengths(ops.with_rank(images, "the images", 4))
    transforms = ops.with_rank(transforms, "the transforms", 2)
    transforms = ops.with_length(transforms, 1, 8, "a transform has {} numbers, not {}")
    if output_shape is not None:
        height, width = _height_and_width(output_shape)
        positive = (
            ops.at_least(each, 1, "the result's height or width is {}, not {} or more") for each in (height, width)
        )
        images = ops.after(images, *positive)
    # One transform may serve all the images, but one image never takes several.
    transforms = ops.broadcast_to(transforms, [batch, 8])
    fill = ops.cast(0 if fill_value is None else ops.with_rank(fill_value, "the fill value", 0), images.dtype)
    is_bilinear = interpolation == "BILINEAR"
    return warping.projective_transform(images, transforms, height, width, is_bilinear, _BEYOND[fill_mode], fill)


def _glimpse(always_from_middle: bool) -> Callable[..., Value]:
    """The second version takes an offset for the glimpse's corner, unless it is both centred and normalised."""

    def translate(
        images: Value,
        size: Value,
        offsets: Value,
        *,
        centered: bool = True,
        normalized: bool = True,
        noise: Literal["", "gaussian", "uniform", "zero"] = "uniform",
    ) -> Value:
        batch, *extents, _ = ops.lengths(ops.with_rank(images, "the images", 4))
        offsets = ops.with_length(ops.with_rank(offsets, "the offsets", 2), 0, batch, "{} offsets do not fit {} images")
        offsets = ops.with_length(offsets, 1, 2, "an offset has {} numbers, not {}")
        height, width = _height_and_width(size)
        whole, part = (ops.cast(ops.int_vector(each), FLOAT32) for each in (extents, [height, width]))
        corners = offsets * whole if normalized else offsets
        if centered:
            corners = (corners / 2 if always_from_middle or normalized else corners) + whole / 2
        if always_from_middle or (centered and normalized):
            corners -= part / 2
        corners = ops.sign(corners) * ops.floor(abs(corners))
        rows, columns = (
            corners[:, i, None] + ops.cast(ops.arange(0, n), FLOAT32) for i, n in enumerate((height, width))
        )
        glimpses = warping.pixels_at(images, rows[:, :, None], columns[:, None], ops.cast(0, images.dtype))
        complaint = "a glimpse reaches beyond its image, where TensorFlow draws noise that cannot be reproduced"
        is_inside = (corners >= 0) & (corners + part <= whole)
        return glimpses if noise == "zero" else ops.after(glimpses, ops.check(is_inside, complaint))

    return translate


translator("ExtractGlimpse", ignore=["uniform_noise"])(_glimpse(always_from_middle=True))
translator("ExtractGlimpseV2", ignore=["uniform_noise"])(_glimpse(always_from_middle=False))


@translator("Resampler", "Addons>Resampler")
def resampler(images: Value, places: Value) -> Value:
    places = ops.with_length(places, -1, 2, "a place has {} coordinates, not {}")
    batch = ops.length(ops.with_rank(images, "the images", 4), 0)
    return warping.resample(images, ops.with_length(places, 0, batch, "there are places for {} images, not {}"))


@translator("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_boxes(images: Value, boxes: Value, palette: Value | None = None) -> Value:
    """Outlines of one pixel. The boxes take the colours in turn, and a later one covers an earlier one."""
    batch, height, width, channels = ops.lengths(ops.with_rank(images, "the images", 4))
    boxes = ops.with_length(ops.with_rank(boxes, "the boxes", 3), 2, 4, "a box has {} coordinates, not {}")
    boxes = ops.with_length(boxes, 0, batch, "there are boxes for {} images, not {}")
    if palette is None or not ops.known_length(palette, 0):
        # A grey image has white boxes.
        palette = ops.where(ops.cast(channels, INT64) == 1, 1, ops.constant(_PALETTE, FLOAT32))

    def along(axis: int, count: ops.Size) -> tuple[Value, Value]:
        """For each box, the rows or columns that it spans, and those of its two edges."""
        first, last = (ops.cast(boxes[..., i, None] * ops.cast(count - 1, FLOAT32), INT64) for i in (axis, axis + 2))
        places = ops.arange(0, count)
        spans = (places >= first) & (places <= last)
        return spans, spans & ((places == first) | (places == last))

    (rows, edge_rows), (columns, edge_columns) = along(0, height), along(1, width)
    outlines = (edge_rows[..., None] & columns[:, :, None]) | (rows[..., None] & edge_columns[:, :, None])
    topmost = ops.max(ops.where(outlines, ops.indices_along(outlines, 1), -1), 1)
    drawn = ops.take(palette[:, :channels], topmost % ops.length(palette, 0))
    return ops.where(topmost[..., None] >= 0, ops.cast(drawn, images.dtype), images)
