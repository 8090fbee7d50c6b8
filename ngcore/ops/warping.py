"""Reading images at places that are computed for each pixel. Images are [batch, height, width, channels]."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64

# What lies beyond an image's edge.
Beyond: TypeAlias = Literal["constant", "nearest", "reflect", "wrap"]


def _reflected(place: Value, size: Value) -> Value:
    """The mirror stands half a pixel outside the edge."""
    rest = ops.fmod(place, 2 * size)
    before = ops.where(rest < -size, rest + 2 * size, -rest - 1)
    return ops.where(place < 0, before, ops.where(rest >= size, 2 * size - rest - 1, rest))


def _wrapped(place: Value, size: Value) -> Value:
    """TensorFlow counts the periods in units of one pixel less than it moves by."""
    periods = ops.floor(abs(place) / ops.maximum(size - 1, 1))
    return ops.where(
        place < 0, place + size * (periods + 1), ops.where(place > size - 1, place - size * periods, place)
    )


_FOLDS: dict[Beyond, Callable[[Value, Value], Value]] = {
    "nearest": lambda place, size: place,
    "reflect": _reflected,
    "wrap": _wrapped,
}


def _folded(place: Value, size: ops.Size, beyond: Beyond) -> Value:
    if beyond == "constant":
        return place
    extent = ops.cast(size, place.dtype)
    return ops.clip(_FOLDS[beyond](place, extent), 0, extent - 1)


def pixels_at(images: Value, rows: Value, columns: Value, fill: Value) -> Value:
    """The pixels at these whole numbers, which broadcast to [batch, height, width], or `fill` outside the image."""
    batch, height, width, _ = ops.lengths(images)
    inside = (rows >= 0) & (rows < ops.cast(height, rows.dtype))
    inside &= (columns >= 0) & (columns < ops.cast(width, rows.dtype))
    row, column = (ops.cast(ops.where(inside, place, 0), INT64) for place in (rows, columns))
    numbers = (ops.arange(0, batch)[:, None, None] * height + row) * width + column
    pixels = ops.pad(ops.merge_axes(images, 0, 3), [0], [1], fill=fill, axes=[0])
    return ops.take(pixels, ops.where(inside, numbers, -1))


def _nearest(images: Value, rows: Value, columns: Value, fill: Value) -> Value:
    def rounded(place: Value) -> Value:
        """Halves go away from zero."""
        whole = ops.floor(abs(place))
        return ops.sign(place) * ops.where(abs(place) - whole >= 0.5, whole + 1, whole)

    return pixels_at(images, rounded(rows), rounded(columns), fill)


def _bilinear(images: Value, rows: Value, columns: Value, fill: Value) -> Value:
    def blend(place: Value, read: Callable[[Value], Value]) -> Value:
        first = ops.floor(place)
        return (first + 1 - place)[..., None] * read(first) + (place - first)[..., None] * read(first + 1)

    def along_row(row: Value) -> Value:
        return blend(columns, lambda column: ops.cast(pixels_at(images, row, column, fill), rows.dtype))

    return ops.cast(blend(rows, along_row), images.dtype)


def projective_transform(
    images: Value, transforms: Value, height: ops.Size, width: ops.Size, bilinear: bool, beyond: Beyond, fill: Value
) -> Value:
    """`transforms` has a row for each image, or one for all: a 3 x 3 matrix without its last element, which is 1.

    The matrix takes a result's pixel (x, y, 1) to the place that it is read from.
    """
    x, y = ops.cast(ops.arange(0, width), FLOAT32), ops.cast(ops.arange(0, height), FLOAT32)[:, None]
    a, b, c, d, e, f, g, h = (transforms[:, i, None, None] for i in range(8))
    depth = g * x + h * y + 1
    rows = _folded((d * x + e * y + f) / depth, ops.length(images, 1), beyond)
    columns = _folded((a * x + b * y + c) / depth, ops.length(images, 2), beyond)
    return ops.where(depth[..., None] == 0, fill, (_bilinear if bilinear else _nearest)(images, rows, columns, fill))


def resample(images: Value, places: Value) -> Value:
    """Bilinear samples at the (x, y) along the last axis of `places`, which is [batch, ..., 2]. Outside lie zeros."""
    flat = ops.merge_axes(places, 1, places.rank - 1)[:, None]
    samples = _bilinear(images, flat[..., 1], flat[..., 0], ops.cast(0, images.dtype))
    return ops.reshape(samples, [*ops.lengths(places)[:-1], ops.length(images, 3)])
