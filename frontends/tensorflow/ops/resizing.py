"""Resizing NHWC images. Coordinates are worked out in float32, step for step as TensorFlow does."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from frontends.tensorflow.ops.operands import sizes
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.windows import layout_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import Error, ShapeError

# Bicubic weights come from a table with this many steps between two cells.
_CUBIC_STEPS = 1024


def _targets(x: Value, size: Value) -> dict[int, ops.Size]:
    if len(lengths := sizes(size)) != 2 or any(isinstance(length, int) and length < 1 for length in lengths):
        raise ShapeError(f"the size must be a positive height and width, not {lengths}")
    return dict(zip(layout_of(x, "NHWC").spatial, lengths, strict=True))


def _step(x: Value, axis: int, count: ops.Size, align_corners: bool) -> Value:
    """The distance in the input between neighbours of the output."""
    old, new = ops.cast(ops.length(x, axis), FLOAT32), ops.cast(count, FLOAT32)
    return ops.where(new > 1, (old - 1) / (new - 1), old / new) if align_corners else old / new


def _positions(x: Value, size: Value, align_corners: bool, half_pixel_centers: bool) -> dict[int, Value]:
    """Where the output's cells lie: their centres with `half_pixel_centers`, and otherwise their corners."""
    if align_corners and half_pixel_centers:
        raise Error("align_corners and half_pixel_centers exclude each other")
    return {
        axis: (ops.cell_numbers(count) + 0.5 * half_pixel_centers) * _step(x, axis, count, align_corners)
        for axis, count in _targets(x, size).items()
    }


@translator("ResizeNearestNeighbor")
def resize_nearest(x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    positions = _positions(x, size, align_corners, half_pixel_centers)
    if align_corners:
        # Halves round up. Adding 0.5 instead would itself round, for the number just below a half.
        positions = {axis: ops.where(at % 1 < 0.5, at, at + 1) for axis, at in positions.items()}
    # At a whole ratio, a new cell's centre and its corner lie in the same old cell.
    grid = None if align_corners else ops.Grid("asymmetric")
    return ops.resize(x, positions, ops.Interpolation("nearest", grid=grid), keeps_cells=True)


@translator("ResizeBilinear")
def resize_bilinear(x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    positions = _positions(x, size, align_corners, half_pixel_centers)
    coordinates = {axis: at - 0.5 * half_pixel_centers for axis, at in positions.items()}
    grid = ops.Grid("align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric")
    linear = ops.Interpolation("linear", spares_next=True, grid=grid)
    return ops.resize(ops.cast(x, FLOAT32), coordinates, linear, keeps_cells=True)


@translator("ResizeBicubic")
def resize_bicubic(x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    coordinates = {
        axis: ops.rint((at - 0.5 * half_pixel_centers) * _CUBIC_STEPS) / _CUBIC_STEPS
        for axis, at in _positions(x, size, align_corners, half_pixel_centers).items()
    }
    cubic = ops.Interpolation("cubic", -0.5 if half_pixel_centers else -0.75, exclude_outside=half_pixel_centers)
    return ops.resize(ops.cast(x, FLOAT32), coordinates, cubic, keeps_cells=True)


def _cells_from(first: Value, width: Value) -> Value:
    """For each output cell, a row of the input cells that a span of `width` from `first` can touch."""
    return ops.floor(first)[:, None] + ops.cell_numbers(ops.ceil(width) + 1)


def _positive(count: ops.Size) -> Value:
    is_positive = ops.at_least(count, 1, "the new length of an axis is {}, and must be positive")
    return ops.after(ops.cast(count, INT64), is_positive)


def _weighted_sum(x: Value, axis: int, cells: Value, weights: Value) -> Value:
    """Cells beyond an edge read the edge."""
    taps = ops.take(x, ops.clip(ops.cast(cells, INT64), 0, ops.length(x, axis) - 1), axis)
    weights = ops.align(weights, axis, taps.rank)
    return ops.sum(ops.where(weights == 0, 0, taps * weights), axis + 1)


@translator("ResizeArea")
def resize_area(x: Value, size: Value, *, align_corners: bool = False) -> Value:
    y = ops.cast(x, FLOAT32)
    for axis, count in _targets(x, size).items():
        count = _positive(count)
        step, numbers = _step(x, axis, count, align_corners), ops.cell_numbers(count)
        start, stop = numbers * step, (numbers + 1) * step
        cells = _cells_from(start, step)
        overlap = ops.minimum(cells + 1, stop[:, None]) - ops.maximum(cells, start[:, None])
        # Aligning the corners of a single cell leaves spans of no width.
        y = _weighted_sum(y, axis, cells, ops.where(step == 0, 1, ops.maximum(overlap, 0) / step))
    return y


@dataclass(frozen=True)
class _Kernel:
    radius: float
    # For distances within the radius.
    weight: Callable[[Value], Value]


def _lanczos(radius: int) -> _Kernel:
    def weight(distance: Value) -> Value:
        angle = math.pi * distance
        return ops.where(distance <= 1e-3, 1, radius * ops.sin(angle) * ops.sin(angle / radius) / ops.square(angle))

    return _Kernel(radius, weight)


def _mitchell(d: Value) -> Value:
    return ops.where(d < 1, (7 / 6 * d - 2) * d * d + 8 / 9, ((-7 / 18 * d + 2) * d - 10 / 3) * d + 16 / 9)


KERNELS = {
    "box": _Kernel(1, lambda distance: (ops.sign(0.5 - distance) + 1) / 2),
    "gaussian": _Kernel(1.5, lambda distance: ops.exp(-2 * ops.square(distance))),
    "keyscubic": _Kernel(2, ops.Interpolation("cubic", -0.5).weights),
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "mitchellcubic": _Kernel(2, _mitchell),
    "triangle": _Kernel(1, ops.Interpolation("linear").weights),
}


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
    y, kernel = ops.cast(x, FLOAT32), KERNELS[kernel_type]
    for i, (axis, count) in enumerate(_targets(x, size).items()):
        count = _positive(count)
        step, length = 1 / scale[i], ops.cast(ops.length(x, axis), FLOAT32)
        stretch = ops.maximum(step, 1) if antialias else ops.cast(1, FLOAT32)
        centres = (ops.cell_numbers(count) + 0.5) * step - step * translation[i]
        cells = _cells_from(centres - kernel.radius * stretch, 2 * kernel.radius * stretch)
        distance = abs((cells + 0.5 - centres[:, None]) * (1 / stretch))
        inside = (cells >= 0) & (cells < length) & ((centres >= 0) & (centres <= length))[:, None]
        weights = ops.where(inside & (distance < kernel.radius), kernel.weight(distance), 0)
        total = ops.sum(weights, 1, keepdims=True)
        y = _weighted_sum(y, axis, cells, ops.where(total == 0, 0, weights / total))
    return y
