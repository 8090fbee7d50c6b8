"""Histogram equalisation by tiles (CLAHE), which is no augmentation and so also acts at inference."""

from __future__ import annotations

from typing import Any

from frontends.common.translators import Floats
from frontends.keras.ops.preprocessing.images import BOXES, only_image
from frontends.keras.ops.registry import translator
from frontends.keras.ops.windows import DataFormat, per_axis
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64, Ints
from ngcore.support.errors import ShapeError

_LEVELS = 256
_FULL_RANGE = (0, _LEVELS - 1)


def _rescaled(x: Value, old: Floats, new: Floats) -> Value:
    return x if tuple(old) == tuple(new) else (x - old[0]) / (old[1] - old[0]) * (new[1] - new[0]) + new[0]


def _curves(levels: Value, grid: Ints, tile: list[ops.Size], clip_limit: float) -> Value:
    """What each level becomes in each tile, as [image, tile row, tile column, channel, level]."""
    image, row, column, channel = (ops.indices_along(levels, axis) for axis in range(4))
    empty = ops.full([ops.length(levels, 0), *grid, ops.length(levels, 3), _LEVELS], 0, FLOAT32)
    cells = [image, row // ops.cast(tile[0], INT64), column // ops.cast(tile[1], INT64), channel, levels]
    counts = ops.scatter(empty, cells, ops.full(ops.lengths(levels), 1, FLOAT32), "add")
    area = ops.cast(tile[0] * tile[1], FLOAT32)
    if clip_limit > 0:
        capped = ops.minimum(counts, area * clip_limit / _LEVELS)
        counts = capped + ops.sum(counts - capped, -1, keepdims=True) / _LEVELS
    below = ops.accumulate(counts, 4)
    span = area - below[..., :1]
    return ops.clip((below - below[..., :1]) * (_LEVELS - 1) / ops.where(span == 0, 1, span), *_FULL_RANGE)


def _neighbours(levels: Value, axis: int, tiles: int, tile: ops.Size) -> list[tuple[Value, Value]]:
    """The two tiles whose centres a pixel lies between, each with its share."""
    place = ops.cast(ops.indices_along(levels, axis), FLOAT32) / ops.cast(tile, FLOAT32) - 0.5
    first = ops.floor(place)
    return [(ops.cast(ops.clip(index, 0, tiles - 1), INT64), 1 - abs(place - index)) for index in (first, first + 1)]


def _equalized(images: Value, grid: Ints, clip_limit: float) -> Value:
    sizes = ops.lengths(images)[1:3]
    tile = [(size + (count - 1)) // count for size, count in zip(sizes, grid, strict=True)]
    extra = [each * count - size for each, count, size in zip(tile, grid, sizes, strict=True)]
    levels = ops.cast(ops.clip(images, *_FULL_RANGE), INT64)
    curves = _curves(ops.pad(levels, [0, 0], extra, "symmetric", axes=(1, 2)), grid, tile, clip_limit)
    image, channel = ops.indices_along(levels, 0), ops.indices_along(levels, 3)
    rows, columns = (_neighbours(levels, 1 + index, grid[index], tile[index]) for index in range(2))
    first, *others = (
        ops.pick(curves, [image, row, column, channel, levels]) * (row_share * column_share)
        for row, row_share in rows
        for column, column_share in columns
    )
    return sum(others, first)


@translator("ContrastLimitedAdaptiveHistogramEqualization", since=300, ignore=BOXES)
def adaptive_equalization(
    x: Any,
    *,
    value_range: Floats = _FULL_RANGE,
    clip_limit: float = 4.0,
    tile_grid_size: Ints = (8, 8),
    data_format: DataFormat = "channels_last",
) -> Value:
    given, grid = ops.with_rank(only_image(x), "an image", 3, 4), per_axis(tile_grid_size, 2)
    if min(grid) < 1 or len(value_range) != 2:
        raise ShapeError(f"it cannot have {list(grid)} tiles and the range {list(value_range)}")
    channel = 1 if data_format == "channels_first" else 3
    images = ops.moveaxis(ops.cast(given if given.rank == 4 else given[None], FLOAT32), channel, 3)
    y = _rescaled(_equalized(_rescaled(images, value_range, _FULL_RANGE), grid, clip_limit), _FULL_RANGE, value_range)
    y = ops.cast(ops.moveaxis(y, 3, channel), given.dtype)
    return y if given.rank == 4 else y[0]
