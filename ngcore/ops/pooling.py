"""Pooling over any axes, the channels included."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from ngcore.ir.axes import positions
from ngcore.ir.composites import composite
from ngcore.ir.graph import Primitive, Value
from ngcore.ops import reductions
from ngcore.ops.creation import arange
from ngcore.ops.elementwise import absolute, cast, is_nan, maximum, power, sqrt, square, where, widened
from ngcore.ops.gathering import one_hot, take_along_axis
from ngcore.ops.shapes import (
    broadcast_to,
    expand_dims,
    length,
    lengths,
    merge_axes,
    product,
    reshape,
    split_axis,
    squeeze,
)
from ngcore.ops.window_cells import (
    as_images,
    from_images,
    image_patches,
    lengths_on,
    overlap_add,
    patches,
    windowed_type,
)
from ngcore.ops.windows import Pads, Window
from ngcore.support.dtypes import INT64, Array, Ints, extremes, is_float, working_dtype
from ngcore.support.errors import ShapeError

# Which cells an average divides by: those of the input, the whole window, or the input's and so much padding.
Counted: TypeAlias = Literal["input", "window"] | tuple[Pads, ...]


def _pool(x: Array, window: Window, axes: Ints, combine: np.ufunc, identity: Any) -> Array:
    # Maxima and sums are separable: one axis at a time costs the sum of the sizes, not their product.
    x = x.astype(working_dtype(x.dtype), copy=False)
    for i, axis in enumerate(axes):
        cells = np.moveaxis(window.select([i]).slide(x, [axis], identity), -1, 0)
        x = reduce(combine, cells) if len(cells) <= 16 else combine.reduce(cells)
    return x


def _max_pool(x: Array, *, window: Window, axes: Ints, floor: float | None) -> Array:
    if floor is None:
        return _pool(x, window, axes, np.maximum, extremes(x.dtype)[0])
    return _pool(np.fmax(x, np.array(floor, x.dtype)), window, axes, np.maximum, floor)


def divisors(window: Window, sizes: Sequence[int], counted: Counted) -> Array:
    """The number of counted cells in each window."""
    total = np.ones((), INT64)
    for axis, size in enumerate(sizes):
        starts = np.arange(window.count_on(axis, size)) * window.stride[axis] - window.pads_on(axis, size)[0]
        cells = np.full(len(starts), window.size[axis])
        if counted != "window":
            before, after = (0, 0) if counted == "input" else counted[axis]
            # How many of a window's cells lie in front of each of the two edges.
            first, end = (
                np.clip(-((starts - edge) // window.dilation[axis]), 0, cells) for edge in (-before, size + after)
            )
            cells = end - first
        total = np.multiply.outer(total, cells)
    return total


def _average_pool(x: Array, *, window: Window, axes: Ints, counted: Counted) -> Any:
    total = _pool(x, window, axes, np.add, 0)
    counts = divisors(window, [x.shape[axis] for axis in axes], counted).transpose(np.argsort(axes))
    return total / np.expand_dims(counts, [i for i in range(x.ndim) if i not in axes]).astype(total.dtype)


def _spread_evenly(values: Value, spatial: Value, *, window: Window) -> Value:
    """Add each window's value to all its cells, in images of the lengths `spatial`: the adjoint of `sum_pool`."""
    *windows, channels = lengths(values)
    for_cells = expand_dims(values, range(window.rank + 1, 2 * window.rank + 1))
    return overlap_add(broadcast_to(for_cells, [*windows, *window.size, channels]), spatial, window)


SPREAD_EVENLY = composite(_spread_evenly)


def _spread_to_maximum(values: Value, x: Value, *, window: Window) -> Value:
    """Add each window's value to the cell where `x` has its first maximum, as TensorFlow and CNTK do."""
    axis, spatial = window.rank + 1, lengths(x)[1:-1]

    def in_a_row(image: Value) -> Value:
        return merge_axes(image_patches(image, window), axis, axis + window.rank)

    cells, is_real = in_a_row(x), in_a_row(broadcast_to(cast(1, x.dtype), [1, *spatial, 1])) > 0
    wins = ((cells == expand_dims(max_pool(x, window, range(1, axis)), axis)) | is_nan(cells)) & is_real
    first = reductions.argmax(cast(wins, "int32"), axis)
    given = one_hot(first, math.prod(window.size), axis, expand_dims(values, axis), 0)
    return overlap_add(split_axis(given, axis, window.size), spatial, window)


SPREAD_TO_MAXIMUM = composite(_spread_to_maximum)


def _max_pool_derivative(
    grad: Value, y: Value, x: Value, *, window: Window, axes: Ints, floor: float | None
) -> list[Value]:
    return [from_images(SPREAD_TO_MAXIMUM(as_images(grad, axes), as_images(x, axes), window=window), x, axes)]


def _sum_pool_derivative(grad: Value, y: Value, x: Value, *, window: Window, axes: Ints) -> list[Value]:
    return [from_images(SPREAD_EVENLY(as_images(grad, axes), lengths_on(x, axes), window=window), x, axes)]


def _average_pool_derivative(
    grad: Value, y: Value, x: Value, *, window: Window, axes: Ints, counted: Counted
) -> list[Value]:
    # The divisors depend on lengths that may be free, so they are read off the pools of an image of ones.
    ones = broadcast_to(cast(1, x.dtype), [length(x, axis) if axis in axes else 1 for axis in range(x.rank)])
    cells = sum_pool(ones, window, axes)
    shares = where(cells > 0, average_pool(ones, window, axes, counted) / maximum(cells, 1), 0)
    return _sum_pool_derivative(grad * shares, y, x, window=window, axes=axes)


MAX_POOL = Primitive("max_pool", windowed_type, _max_pool, derivative=_max_pool_derivative)
SUM_POOL = Primitive(
    "sum_pool",
    windowed_type,
    lambda x, *, window, axes: _pool(x, window, axes, np.add, 0),
    derivative=_sum_pool_derivative,
)
AVERAGE_POOL = Primitive("average_pool", windowed_type, _average_pool, derivative=_average_pool_derivative)
POOLS = frozenset([MAX_POOL, SUM_POOL, AVERAGE_POOL])


def max_pool(x: Value, window: Window, axes: Iterable[int], floor: float | None = None) -> Value:
    """Padding never wins, and a NaN does. With a `floor`, the search starts there and passes NaN over."""
    return MAX_POOL(x, window=window, axes=positions(axes, x.rank), floor=floor if is_float(x.dtype) else None)


def sum_pool(x: Value, window: Window, axes: Iterable[int]) -> Value:
    return SUM_POOL(x, window=window, axes=positions(axes, x.rank))


def average_pool(x: Value, window: Window, axes: Iterable[int], counted: Counted = "input") -> Value:
    if not is_float(x.dtype):
        raise ShapeError(f"average pooling needs floating-point operands, not {x.dtype}")
    return AVERAGE_POOL(x, window=window, axes=positions(axes, x.rank), counted=counted)


def lp_pool(x: Value, window: Window, axes: Iterable[int], p: float = 2) -> Value:
    """(Σ|x|^p)^(1/p) over each window."""
    if p == 2:
        return cast(sqrt(sum_pool(square(widened(x)), window, axes)), x.dtype)
    return cast(power(sum_pool(power(absolute(widened(x)), p), window, axes), 1 / p), x.dtype)


def max_pool_indices(x: Value, window: Window, axes: Iterable[int]) -> Value:
    """For each window, the row-major index in the whole of `x` of its first maximum."""
    axes = positions(axes, x.rank)

    def cells(source: Value, fill: Any) -> Value:
        return merge_axes(patches(source, window, axes, fill), x.rank, x.rank + window.rank)

    places, values = cells(reshape(arange(0, product(lengths(x))), lengths(x)), -1), cells(x, 0)
    best = (values == expand_dims(max_pool(x, window, axes), -1)) | is_nan(values)
    return squeeze(take_along_axis(places, reductions.argmax(best & (places >= 0), -1, keepdims=True), -1), -1)
