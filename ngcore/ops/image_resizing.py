"""Resizing as TensorFlow and Keras do it. Coordinates are worked out in float32, step for step as there."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64, is_integer
from ngcore.support.errors import Error, ShapeError, Unsupported

# The new length of each axis that changes.
Targets: TypeAlias = Mapping[int, ops.Size]

# Bicubic weights come from a table with this many steps between two cells.
_CUBIC_STEPS = 1024


def _step(x: Value, axis: int, count: ops.Size, align_corners: bool) -> Value:
    """The distance in the input between neighbours of the output."""
    old, new = ops.cast(ops.length(x, axis), FLOAT32), ops.cast(count, FLOAT32)
    return ops.where(new > 1, (old - 1) / (new - 1), old / new) if align_corners else old / new


def _positions(x: Value, targets: Targets, align_corners: bool, half_pixel_centers: bool) -> dict[int, Value]:
    """Where the output's cells lie: their centres with `half_pixel_centers`, and otherwise their corners."""
    if align_corners and half_pixel_centers:
        raise Error("align_corners and half_pixel_centers exclude each other")
    return {
        axis: (ops.cell_numbers(count) + 0.5 * half_pixel_centers) * _step(x, axis, count, align_corners)
        for axis, count in targets.items()
    }


def nearest(x: Value, targets: Targets, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    positions = _positions(x, targets, align_corners, half_pixel_centers)
    if align_corners:
        # Halves round up. Adding 0.5 instead would itself round, for the number just below a half.
        positions = {axis: ops.where(at % 1 < 0.5, at, at + 1) for axis, at in positions.items()}
    # At a whole ratio, a new cell's centre and its corner lie in the same old cell.
    grid = None if align_corners else ops.Grid("asymmetric")
    return ops.resize(x, positions, ops.Interpolation("nearest", grid=grid), keeps_cells=True)


def bilinear(x: Value, targets: Targets, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    positions = _positions(x, targets, align_corners, half_pixel_centers)
    coordinates = {axis: at - 0.5 * half_pixel_centers for axis, at in positions.items()}
    grid = ops.Grid("align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric")
    linear = ops.Interpolation("linear", spares_next=True, grid=grid)
    return ops.resize(ops.cast(x, FLOAT32), coordinates, linear, keeps_cells=True)


def bilinear_by_steps(x: Value, targets: Targets) -> Value:
    """With half-pixel centres, in TensorFlow's own order of operations: for a result that is rounded to integers."""
    y = ops.cast(x, FLOAT32)
    for axis, at in reversed(_positions(x, targets, False, True).items()):
        at, last = at - 0.5, ops.length(x, axis) - 1
        low, high = (ops.take(y, ops.clip(ops.cast(side(at), INT64), 0, last), axis) for side in (ops.floor, ops.ceil))
        y = low + (high - low) * ops.align(at - ops.floor(at), axis, x.rank)
    return y


def bicubic(x: Value, targets: Targets, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
    coordinates = {
        axis: ops.rint((at - 0.5 * half_pixel_centers) * _CUBIC_STEPS) / _CUBIC_STEPS
        for axis, at in _positions(x, targets, align_corners, half_pixel_centers).items()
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


def area(x: Value, targets: Targets, align_corners: bool = False) -> Value:
    y = ops.cast(x, FLOAT32)
    for axis, count in targets.items():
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


def scale_and_translate(
    x: Value, targets: Targets, scale: Sequence[Value], translation: Sequence[Value], kernel_type: str, antialias: bool
) -> Value:
    """With a scale and a translation for each of the `targets`."""
    y, kernel = ops.cast(x, FLOAT32), KERNELS[kernel_type]
    for i, (axis, count) in enumerate(targets.items()):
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


# The kernel that each of `tf.image.resize`'s methods has where it has one.
_KERNEL_NAMES = {"bilinear": "triangle", "bicubic": "keyscubic"} | {
    name: name for name in ("gaussian", "lanczos3", "lanczos5", "mitchellcubic")
}


def resize_image(x: Value, targets: Targets, method: str, antialias: bool = False) -> Value:
    """`tf.image.resize`. The result is float32, unless the method is "nearest"."""
    if any(isinstance(count, int) and count < 1 for count in targets.values()):
        raise ShapeError(f"the size must be positive, not {list(targets.values())}")
    if method == "bilinear" and not antialias and is_integer(x.dtype):
        return bilinear_by_steps(x, targets)
    if method == "area":
        return area(x, targets)
    if method == "nearest" or (method in ("bilinear", "bicubic") and not antialias):
        resize = {"nearest": nearest, "bilinear": bilinear, "bicubic": bicubic}[method]
        return resize(x, targets, half_pixel_centers=True)
    if method not in _KERNEL_NAMES:
        raise Unsupported(f"the interpolation {method!r:.40} is not supported")
    scale = [ops.cast(count, FLOAT32) / ops.cast(ops.length(x, axis), FLOAT32) for axis, count in targets.items()]
    return scale_and_translate(x, targets, scale, [ops.as_value(0.0)] * len(scale), _KERNEL_NAMES[method], antialias)
