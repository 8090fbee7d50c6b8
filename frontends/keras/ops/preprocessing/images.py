"""Resizing, cropping and augmenting images."""

from __future__ import annotations

from typing import Any, Literal

from frontends.common.translators import Floats
from frontends.keras.config.layers import Layer
from frontends.keras.ops.operands import size
from frontends.keras.ops.operations.images import crop_lengths, image_axes, middle, resize
from frontends.keras.ops.registry import translator
from frontends.keras.ops.windows import DataFormat
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.image_resizing import resize_image
from ngcore.support.dtypes import INT64, extremes, is_integer
from ngcore.support.errors import Unsupported

# It concerns the boxes that may come with the images in a mapping, which is refused.
BOXES = ["bounding_box_format"]


def only_image(x: Any) -> Value:
    if not isinstance(x, Value):
        raise Unsupported("a mapping of images, labels and boxes is not supported")
    return x


def _require_inference(training: bool) -> None:
    if training:
        raise Unsupported("augmentation in a call with training=True is not supported")


@translator("Resizing", ignore=BOXES)
def resizing(
    x: Any,
    *,
    height: int,
    width: int,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: Literal["constant"] = "constant",
    fill_value: float = 0.0,
    data_format: DataFormat = "channels_last",
    layer: Layer,
) -> Value:
    options = (antialias, crop_to_aspect_ratio, pad_to_aspect_ratio, fill_mode, fill_value, data_format)
    y = resize(only_image(x), (height, width), interpolation, *options)
    if layer.release.version >= (3, 6) and is_integer(x.dtype) and y.dtype != x.dtype:
        return ops.cast(ops.clip(ops.rint(y), *extremes(x.dtype)), x.dtype)
    return y if layer.release.major >= 3 and is_integer(x.dtype) else ops.cast(y, layer.compute_dtype)


def _crop_and_resize(x: Value, targets: dict[int, ops.Size]) -> Value:
    return ops.cast(resize_image(middle(x, crop_lengths(x, targets)), targets, "bilinear"), x.dtype)


@translator("CenterCrop", ignore=BOXES)
def center_crop(x: Any, *, height: int, width: int, data_format: DataFormat = "channels_last", layer: Layer) -> Value:
    """An image that is too small is cropped to the right proportions, and resized."""
    image = ops.cast(only_image(x), layer.compute_dtype)
    targets: dict[int, ops.Size] = dict(zip(image_axes(image, data_format), (height, width), strict=True))
    rows, columns = (ops.cast(ops.length(image, axis), INT64) >= count for axis, count in targets.items())
    fits = rows & columns
    if fits.is_static:
        return middle(image, targets) if ops.known(fits) else _crop_and_resize(image, targets)
    # Resizing to the same size changes nothing, so one formula serves for any size.
    kept = {
        axis: ops.where(fits, targets[axis], ops.cast(n, INT64)) for axis, n in crop_lengths(image, targets).items()
    }
    return ops.cast(resize_image(middle(image, dict(kept)), targets, "bilinear"), image.dtype)


@translator("RandomCrop", ignore=[*BOXES, "rng_type"])
def random_crop(
    x: Any, *, height: int, width: int, data_format: DataFormat = "channels_last", training: bool = False, layer: Layer
) -> Value:
    """It means four different things, by release."""
    _require_inference(training)
    if layer.release.version >= (3, 8):
        return only_image(x)
    image = ops.cast(only_image(x), layer.compute_dtype)
    targets: dict[int, ops.Size] = dict(zip(image_axes(image, data_format), (height, width), strict=True))
    if layer.release.version >= (3, 6):
        for axis, count in crop_lengths(image, targets).items():
            start = (ops.length(image, axis) - count) // 2
            image = ops.slice_axis(image, axis, start, start + targets[axis])
        return ops.cast(resize_image(image, targets, "bilinear"), image.dtype)
    if layer.release.version >= (2, 7):
        return _crop_and_resize(image, targets)
    (rows, high), (columns, wide) = ((axis, ops.length(image, axis)) for axis in targets)
    covering = {rows: ops.cast(width * high // wide, INT64), columns: ops.cast(height * wide // high, INT64)}
    larger = {axis: size(ops.maximum(count, targets[axis])) for axis, count in covering.items()}
    return middle(resize_image(image, larger, "bilinear"), targets)


# Under Keras 3 the first cast integers to the compute dtype, and the others leave them.
_CASTING = """AugMix CutMix RandAugment RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur
Mosaic RandomPerspective RandomRotation RandomSharpness RandomShear RandomTranslation RandomZoom Solarization"""
_AUGMENTING = """Equalization MixUp RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast
RandomGrayscale RandomHeight RandomHue RandomInvert RandomPosterization RandomSaturation RandomWidth"""


@translator(*_CASTING.split(), *_AUGMENTING.split())
def augmentation(x: Any, *, training: bool = False, layer: Layer, **options: Any) -> Value:
    """It does nothing at inference, whatever its options."""
    _require_inference(training)
    is_keras_2 = (2, 9) <= layer.release.version < (3,)
    casts = layer.class_name in _CASTING.split() or (
        is_keras_2 and layer.class_name not in ("RandomHeight", "RandomWidth")
    )
    return ops.cast(only_image(x), layer.compute_dtype) if casts else only_image(x)


@translator("AutoContrast", since=300, ignore=[*BOXES, "data_format"])
def auto_contrast(x: Any, *, value_range: Floats = (0, 255), layer: Layer) -> Value:
    """Stretches each image over the range. Keras takes the axes 1 and 2 in either format."""
    image, (least, most) = ops.cast(ops.with_rank(only_image(x), "the images", 4), layer.compute_dtype), value_range
    low, high = (extreme(image, (1, 2), True) for extreme in (ops.min, ops.max))
    return ops.where(high == low, image, (image - low) / (high - low) * (most - least) + least)
