"""Pools, over any axes and with any padding."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Value
from ngcore.ir.matching import matches
from ngcore.ops import Counted, Window
from ngcore.ops.pooling import AVERAGE_POOL, MAX_POOL, SUM_POOL
from ngcore.ops.window_cells import PATCHES
from ngcore.support.dtypes import Ints, extremes
from ngimport.export.rules import windows
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()

# onnxruntime pools over no more axes than this.
_MOST_AXES = 3


def _as_image(x: Value, window: Window, axes: Ints, pool: Callable[[Value, Window], Value]) -> Value:
    """Apply `pool` to `x` as [batch, channels, spatial...]."""
    others = [axis for axis in range(x.rank) if axis not in axes]
    order = [*others, *sorted(axes)]
    image = ops.transpose(x, order)
    leading = ops.lengths(image)[: len(others)]
    if len(others) != 2:
        image = (
            ops.expand_dims(image, range(len(others), 2))
            if len(others) < 2
            else ops.merge_axes(image, 0, len(others) - 1)
        )
    y = pool(image, window.select([axes.index(axis) for axis in sorted(axes)]))
    y = y if len(others) == 2 else ops.reshape(y, [*leading, *ops.lengths(y)[2:]])
    return ops.transpose(y, ops.inverse(order))


def _pool(name: str, image: Value, window: Window, fill: Any, **attributes: Any) -> Value:
    counts = window.counts(image.shape[2:])
    type = TensorType(
        image.dtype, (*image.axes[:2], *(a.resized(n) for a, n in zip(image.axes[2:], counts, strict=True)))
    )
    padding = windows.stated_padding(image, window, is_pool=True)
    if padding is None and name == "MaxPool":
        padding = windows.rounding_up(image, window)
    if padding is None:
        axes = range(2, image.rank)
        image, padding = windows.padded(image, windows.amounts(image, window, axes), axes, fill), {}
    return emit(name, [image], type, **windows.geometry(window), **padding, **attributes)


def _separably(x: Value, window: Window, axes: Ints, reduce: Callable[..., Value], fill: Any) -> Value:
    for place, axis in enumerate(axes):
        x = reduce(ops.patches(x, window.select([place]), [axis], fill), -1)
    return x


@rule(MAX_POOL)
def max_pool(site: Site, x: Value, *, window: Window, axes: Ints, floor: float | None) -> Value:
    """The `floor` is left to the runtime: a guard against NaN in front of every pool would slow every network."""
    lowest = extremes(x.dtype)[0]
    if not site.can_run("MaxPool") or not 0 < len(axes) <= _MOST_AXES:
        return _separably(x, window, axes, ops.max, lowest)

    def pool(image: Value, own: Window) -> Value:
        bare, wider = windows.with_zeros_in_window(image, own)
        # Zeros around a Relu's result never win, so they can be the pool's own padding.
        is_rectified = bare is not image and any(matches(bare, ops.relu)) and set(own.dilation) == {1}
        if is_rectified and windows.stated_padding(bare, wider, is_pool=True):
            image, own = bare, wider
        return _pool("MaxPool", image, own, lowest)

    return _as_image(x, window, axes, pool)


@rule(SUM_POOL)
def sum_pool(site: Site, x: Value, *, window: Window, axes: Ints) -> Value:
    return ops.cast(_separably(ops.widened(x), window, axes, ops.sum, 0), x.dtype)


def _divisors(x: Value, window: Window, axes: Ints, counted: Counted) -> Value:
    """The number of counted cells in each window, shaped to broadcast."""
    total = ops.cast(1, x.dtype)
    for place, (axis, (before, after)) in enumerate(zip(axes, windows.amounts(x, window, axes), strict=True)):
        size = ops.length(x, axis)
        cells = windows.cell_indices(window, place, size + before + after) - before
        low, high = (0, 0) if isinstance(counted, str) else counted[place]
        total = total * ops.align(ops.sum(ops.cast((cells >= -low) & (cells < size + high), x.dtype), 1), axis, x.rank)
    return total


def _counts_whole_windows(x: Value, window: Window, axes: Ints, counted: Counted) -> bool:
    limits = [(0, 0)] * len(axes) if isinstance(counted, str) else counted
    widths = zip(windows.amounts(x, window, axes), limits, strict=True)
    within = (isinstance(a, int) and a <= b for pairs in widths for a, b in zip(*pairs, strict=True))
    return counted == "window" or all(within)


@rule(AVERAGE_POOL)
def whole_average(site: Site, x: Value, *, window: Window, axes: Ints, counted: Counted) -> Value | None:
    if tuple(x.shape[axis] for axis in axes) != window.size or any(map(any, window.pads(window.size))):
        return None
    return ops.mean(x, axes, keepdims=True)


@rule(AVERAGE_POOL)
def average_pool(site: Site, x: Value, *, window: Window, axes: Ints, counted: Counted) -> Value:
    cells, is_whole = math.prod(window.size), _counts_whole_windows(x, window, axes, counted)
    if not site.can_run("AveragePool") or not 0 < len(axes) <= _MOST_AXES or set(window.dilation) != {1}:
        wide = ops.widened(x)
        return ops.cast(
            ops.sum_pool(wide, window, axes) / (cells if is_whole else _divisors(wide, window, axes, counted)), x.dtype
        )
    counts_input = counted == "input" or (not isinstance(counted, str) and not any(map(any, counted)))
    is_stated = False

    def pool(image: Value, own: Window) -> Value:
        nonlocal is_stated
        padding = windows.stated_padding(image, own, is_pool=True)
        is_stated = counts_input and padding is not None
        includes = padding is not None and not is_stated and any(padding.values())
        return _pool("AveragePool", image, own, 0, count_include_pad=includes or None)

    y = _as_image(x, window, axes, pool)
    return y if is_whole or is_stated else y * (cells / _divisors(x, window, axes, counted))


@rule(PATCHES)
def patches(site: Site, x: Value, fill: Value, *, window: Window, axes: Ints) -> Value:
    x = windows.padded(x, windows.amounts(x, window, axes), axes, fill)
    for place, axis in enumerate(axes):
        x = ops.moveaxis(ops.take(x, windows.cell_indices(window, place, ops.length(x, axis)), axis), axis + 1, -1)
    return x
