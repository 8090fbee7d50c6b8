"""Resizing NHWC images."""

from __future__ import annotations

from typing import Literal

from frontends.tensorflow.ops.operands import sizes
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.windows import layout_of
from ngcore.ir.graph import Value
from ngcore.ops import image_resizing
from ngcore.support.errors import ShapeError


def _targets(x: Value, size: Value) -> image_resizing.Targets:
    if len(lengths := sizes(size)) != 2 or any(isinstance(length, int) and length < 1 for length in lengths):
        raise ShapeError(f"the size must be a positive height and width, not {lengths}")
    return dict(zip(layout_of(x, "NHWC").spatial, lengths, strict=True))


@translator("ResizeNearestNeighbor")
def resize_nearest(x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    return image_resizing.nearest(x, _targets(x, size), align_corners, half_pixel_centers)


@translator("ResizeBilinear")
def resize_bilinear(x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    return image_resizing.bilinear(x, _targets(x, size), align_corners, half_pixel_centers)


@translator("ResizeBicubic")
def resize_bicubic(x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    return image_resizing.bicubic(x, _targets(x, size), align_corners, half_pixel_centers)


@translator("ResizeArea")
def resize_area(x: Value, size: Value, *, align_corners: bool = False) -> Value:
    return image_resizing.area(x, _targets(x, size), align_corners)


@translator("ScaleAndTranslate")
def scale_and_translate(
    x: Value,
    size: Value,
    scale: Value,
    translation: Value,
    *,
    kernel_type: Literal[
        "box", "gaussian", "keyscubic", "lanczos1", "lanczos3", "lanczos5", "mitchellcubic", "triangle"
    ] = "lanczos3",
    antialias: bool = True,
) -> Value:
    """What `tf.image.resize` builds for antialiasing, and for its rarer methods."""
    scales, shifts = [scale[0], scale[1]], [translation[0], translation[1]]
    return image_resizing.scale_and_translate(x, _targets(x, size), scales, shifts, kernel_type, antialias)
