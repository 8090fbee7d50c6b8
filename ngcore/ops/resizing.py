"""Resizing, one axis at a time.

Frameworks agree on how to interpolate and differ in where each output cell looks, down to the rounding
of float32. So a frontend works out those coordinates by its own formula, and the rest is here.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ngcore.ir.axes import Axis, position
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value, static_value
from ngcore.ops import reductions
from ngcore.ops.checks import after, check
from ngcore.ops.creation import arange
from ngcore.ops.elementwise import absolute, cast, ceil, clip, floor, maximum, minimum, where, widened
from ngcore.ops.gathering import take
from ngcore.ops.shapes import Size, align, label, length
from ngcore.support.dtypes import FLOAT32, INT64, Ints, is_float
from ngcore.support.errors import ShapeError
from ngcore.support.records import value_record


class Grid(NamedTuple):
    """Where the new cells look, in exact arithmetic and in the words of ONNX's Resize."""

    spacing: Literal["asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"]
    # To the nearest cell.
    rounding: Literal["floor", "round_prefer_floor", "round_prefer_ceil", "ceil"] = "floor"


@value_record
class Interpolation:
    # "nearest" reads cell floor(coordinate), so a frontend that rounds otherwise does so first.
    method: Literal["nearest", "linear", "cubic"]
    # The parameter of Keys's cubic.
    cubic: float = -0.75
    # Whether cells beyond the edge drop out, and the rest are renormalised. Otherwise the edge repeats.
    exclude_outside: bool = False
    # Whether a place right on a cell leaves the next one unread. Otherwise a NaN there spreads, with its weight of 0.
    spares_next: bool = False
    # The grid that the coordinates are, for the scale new / old. With it, a resize of free lengths exports whole.
    grid: Grid | None = None

    def weights(self, distance: Value) -> Value:
        if self.method == "linear":
            return maximum(1 - distance, 0)
        a = self.cubic
        near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
        far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
        return where(distance <= 1, near, where(distance < 2, far, 0))

    def __repr__(self) -> str:
        return self.method


def cell_numbers(count: Size) -> Value:
    """0, 1, ... in float32: the start of every formula for coordinates."""
    return cast(arange(0, cast(count, INT64)), FLOAT32)


def are_whole(*scales: Value) -> bool:
    """Whether each is a constant whole number, and so the ratio of the new length to the old at every length."""
    return all(scale.is_static and not (static_value(scale) % 1).any() for scale in scales)


def _resample(x: Value, axis: int, coordinates: Value, stretch: Value | None, interpolation: Interpolation) -> Value:
    last = length(x, axis) - 1
    if interpolation.method == "nearest":
        return take(x, clip(cast(floor(coordinates), INT64), 0, last), axis)
    radius = 1 if interpolation.method == "linear" else 2
    reach = radius if stretch is None else cast(ceil(radius * stretch), INT64)
    cells = cast(floor(coordinates), INT64)[:, None] + arange(1 - reach, 1 + reach)
    distance = absolute(cast(cells, coordinates.dtype) - coordinates[:, None])
    weights = interpolation.weights(distance if stretch is None else distance / stretch)
    if interpolation.exclude_outside:
        weights = where((cells >= 0) & (cells <= last), weights, 0)
    if interpolation.exclude_outside or stretch is not None:
        total = reductions.sum(weights, 1, keepdims=True)
        weights = weights / where(total == 0, 1, total)
    if interpolation.spares_next:
        cells = minimum(cells, cast(ceil(coordinates), INT64)[:, None])
    cells, weights = clip(cells, 0, last), cast(weights, x.dtype)
    if stretch is not None:
        return reductions.sum(take(x, cells, axis) * align(weights, axis, x.rank + 1), axis + 1)
    first, *rest = (take(x, cells[:, i], axis) * align(weights[:, i], axis, x.rank) for i in range(2 * radius))
    return sum(rest, first)


def not_vanishing(coordinates: Value, old: Size) -> Value:
    new, old = cast(length(coordinates, 0), INT64), cast(old, INT64)
    return after(coordinates, check((new > 0) | (old == 0), "the new length of an axis must be positive"))


def _resize(x: Value, *operands: Value, axes: Ints, interpolation: Interpolation, keeps_cells: bool) -> Value:
    if interpolation.method != "nearest" and not is_float(x.dtype):
        raise ShapeError(f"{interpolation.method} interpolation needs floating-point operands, not {x.dtype}")
    y, stretches = x if interpolation.method == "nearest" else widened(x), operands[len(axes) :]
    for i, axis in enumerate(axes):
        coordinates = not_vanishing(operands[i], length(x, axis)) if keeps_cells else operands[i]
        y = _resample(y, axis, coordinates, stretches[i] if stretches else None, interpolation)
    return label(cast(y, x.dtype), [Axis(axis.name, axis.role) for axis in x.axes])


RESIZE = composite(_resize)


def resize(
    x: Value,
    coordinates: Mapping[int, Value],
    interpolation: Interpolation,
    stretches: Mapping[int, Value] | None = None,
    keeps_cells: bool = False,
) -> Value:
    """Sample each given axis at a vector of coordinates, in which cell i's centre is i.

    For antialiasing, `stretches` gives each of those axes a scalar, at least 1, that widens the filter.
    If it `keeps_cells`, as it does where a source states the new lengths, an axis cannot be resized to nothing.
    """
    widths = [stretches[axis] for axis in coordinates] if stretches else []
    axes = tuple(position(axis, x.rank) for axis in coordinates)
    return RESIZE(x, *coordinates.values(), *widths, axes=axes, interpolation=interpolation, keeps_cells=keeps_cells)
