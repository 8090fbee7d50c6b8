"""The primitives of `regions.py` once more, from operations that have derivatives. These are too slow to run instead.

Each function takes the primitive's operands and attributes, so `x` is [images, height, width, channels].
"""

from __future__ import annotations

from collections.abc import Callable

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64


def _counting(count: ops.Size, like: Value) -> Value:
    return ops.cast(ops.arange(0, count), like.dtype)


def _round_half_away(x: Value) -> Value:
    return ops.cast(ops.sign(x), FLOAT64) * ops.floor(ops.cast(abs(x), FLOAT64) + 0.5)


def _region_by_region(x: Value, boxes: Value, images: Value, size: Value, one: Callable[..., Value]) -> Value:
    """`one` takes a box, and a function that reads the box's image at some rows and columns."""
    grid = [size[0], size[1], ops.length(x, 3)]

    def step(box: Value, image: Value) -> list[Value]:
        def cells(rows: Value, columns: Value) -> Value:
            """From the taps of each bin on both axes to [height, width, taps, channels]."""
            rows, columns = ops.cast(rows, INT64)[:, None, :, None], ops.cast(columns, INT64)[:, None]
            return ops.merge_axes(ops.pick(x, [image, rows, columns]), 2, 4)

        return [ops.reshape(one(box, cells), grid)]

    (regions,) = ops.scan(step, [], [boxes, images])
    return ops.reshape(regions, [ops.length(boxes, 0), *grid])


def _bins(first: Value, last: Value, count: Value, size: ops.Size) -> tuple[Value, Value]:
    span = ops.cast(ops.maximum(last - first + 1, 1), FLOAT32)
    edges = _counting(count + 1, span) * (span / ops.cast(count, FLOAT32))
    starts, stops = (
        ops.clip(ops.cast(ends, INT64) + ops.cast(first, INT64), 0, ops.cast(size, INT64))
        for ends in (ops.floor(edges[:-1]), ops.ceil(edges[1:]))
    )
    cells = starts[:, None] + ops.arange(0, ops.maximum(ops.max(stops - starts), 1))
    return ops.maximum(ops.minimum(cells, stops[:, None] - 1), 0), stops <= starts


def roi_max_pool(x: Value, boxes: Value, images: Value, size: Value, *, scale: float) -> Value:
    def one(box: Value, cells: Callable[[Value, Value], Value]) -> Value:
        corners = _round_half_away(box * scale)
        rows, no_rows = _bins(corners[1], corners[3], size[0], ops.length(x, 1))
        columns, no_columns = _bins(corners[0], corners[2], size[1], ops.length(x, 2))
        values = cells(rows, columns)
        first_maxima = ops.take_along_axis(values, ops.argmax(values, 2, keepdims=True), 2)[:, :, 0]
        return ops.where((no_rows[:, None] | no_columns)[..., None], 0, first_maxima)

    return _region_by_region(x, boxes, images, size, one)


def _taps(start: Value, extent: Value, count: Value, samples: int, size: ops.Size) -> tuple[Value, Value]:
    step, end = extent / ops.cast(count, extent.dtype), ops.cast(size - 1, extent.dtype)
    needed = ops.cast(samples, step.dtype) if samples > 0 else ops.ceil(step)
    # A box without samples takes one that counts for nothing, so that every bin has taps.
    taken = ops.maximum(needed, 1)
    within = _counting(ops.cast(taken, INT64), step) + 0.5
    places = (start + _counting(count, step) * step)[:, None] + within * step / taken
    near = ops.cast((places >= -1) & (places <= end + 1) & (needed > 0), step.dtype)
    places = ops.clip(places, 0, end)
    low = ops.floor(places)
    weights = [(1 - (places - low)) * near, (places - low) * near]
    return ops.concatenate([low, ops.minimum(low + 1, end)], 1), ops.concatenate(weights, 1)


def roi_align(
    x: Value, boxes: Value, images: Value, size: Value, *, scale: float, samples: int, aligned: bool, mode: str
) -> Value:
    def one(box: Value, cells: Callable[[Value, Value], Value]) -> Value:
        corners = box * scale - (0.5 if aligned else 0)
        extents = corners[2:] - corners[:2] if aligned else ops.maximum(corners[2:] - corners[:2], 1)
        rows, row_weights = _taps(corners[1], extents[1], size[0], samples, ops.length(x, 1))
        columns, column_weights = _taps(corners[0], extents[0], size[1], samples, ops.length(x, 2))
        weights = ops.merge_axes(row_weights[:, None, :, None] * column_weights[:, None], 2, 4)
        weights = ops.rint(weights * 255) if mode == "byte_sum" else weights
        terms = cells(rows, columns) * ops.cast(weights, x.dtype)[..., None]
        if mode == "average":
            return 4 * ops.mean(terms, 2)
        return ops.max(terms, 2) if mode == "max" else ops.sum(terms, 2)

    return _region_by_region(x, boxes, images, size, one)


def _crop_places(first: Value, last: Value, count: Value, size: ops.Size) -> tuple[Value, Value]:
    """[regions, count]: where each cell looks on one axis, and whether that is inside the image."""
    end, gaps = ops.cast(size - 1, first.dtype), ops.cast(ops.maximum(count - 1, 1), first.dtype)
    spread = first * end + _counting(count, first) * ((last - first) * end / gaps)
    places = ops.where(count == 1, 0.5 * (first + last) * end, spread)
    inside = (places >= 0) & (places <= end)
    return ops.where(inside, places, 0), inside


def crop_and_resize(x: Value, boxes: Value, images: Value, size: Value, *, method: str, fill: float) -> Value:
    (ys, rows_inside), (xs, columns_inside) = (
        _crop_places(boxes[:, axis, None], boxes[:, axis + 2, None], size[axis], ops.length(x, axis + 1))
        for axis in (0, 1)
    )

    def cells(rows: Value, columns: Value) -> Value:
        return ops.pick(
            x, [images[:, None, None], ops.cast(rows, INT64)[:, :, None], ops.cast(columns, INT64)[:, None]]
        )

    def along(rows: Value) -> Value:
        left, right = cells(rows, ops.floor(xs)), cells(rows, ops.ceil(xs))
        return left + (right - left) * ops.cast(xs - ops.floor(xs), x.dtype)[:, None, :, None]

    if method == "nearest":
        crops = cells(ops.cast(ys, FLOAT64) + 0.5, ops.cast(xs, FLOAT64) + 0.5)
    else:
        top, bottom = along(ops.floor(ys)), along(ops.ceil(ys))
        crops = top + (bottom - top) * ops.cast(ys - ops.floor(ys), x.dtype)[:, :, None, None]
    return ops.where((rows_inside[:, :, None] & columns_inside[:, None])[..., None], crops, fill)
