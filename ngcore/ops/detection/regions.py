"""A grid of features for each region of interest.

Each function takes images `x` in any `layout`, `boxes` [r, 4], the number of each box's image in `images` [r],
and the grid's `size` as (height, width). The result has the layout of `x`, with the regions as its batch.
Regions are worked out one at a time: each needs its own number of samples, and then stays in the cache.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.detection import differentiable_regions as restated
from ngcore.ops.detection.boxes import checked_boxes
from ngcore.ops.elementwise import cast, widened
from ngcore.ops.entries import entries
from ngcore.ops.shapes import Sizes, int_vector, inverse, length, transpose, with_length
from ngcore.ops.windows import Layout
from ngcore.support.dtypes import FLOAT32, INT64, Array, is_float, is_integer, limits
from ngcore.support.errors import Error, ShapeError
from ngcore.support.fork_safety import call_blas
from ngcore.support.limits import require_tensor


def _regions_type(x: Value, boxes: Value, images: Value, size: Value, **settings: Any) -> TensorType:
    grid = entries(size)
    if len(grid) != 2 or any(isinstance(cells, int) and cells < 1 for cells in grid):
        raise ShapeError(f"a region's grid needs a positive height and width, not {grid}")
    if not is_float(x.dtype) or not is_float(boxes.dtype):
        raise ShapeError(f"images and boxes must be floating-point, not {x.dtype} and {boxes.dtype}")
    if 0 in x.shape[1:3]:
        raise ShapeError(f"images of {x.shape[1]} by {x.shape[2]} pixels have no regions")
    return TensorType(x.dtype, (boxes.axes[0], *unnamed(grid), x.axes[-1]))


def _for_each_region(name: str, one_region: Callable[..., Any], restatement: Callable[..., Value]) -> Primitive:
    """From a function of one image [height, width, channels], one box and the grid's size."""

    def evaluate(x: Array, boxes: Array, images: Array, size: Array, **settings: Any) -> Array:
        if (outside := images[(images < 0) | (images >= len(x))]).size:
            raise Error(f"a box belongs to image {outside[0]}, and there are {len(x)} images")
        if not np.isfinite(boxes).all():
            raise Error("a box has a coordinate that is not finite")
        x, grid = np.ascontiguousarray(x), size.tolist()
        result = np.empty((len(boxes), *grid, x.shape[-1]), x.dtype)
        for region, (box, image) in enumerate(zip(boxes, images, strict=True)):
            result[region] = one_region(x[image], box, grid, **settings)
        return result

    return Primitive(name, _regions_type, evaluate, restate=restatement)


def _build(
    primitive: Primitive, x: Value, boxes: Value, images: Value, size: Sizes, layout: Layout, **settings: Any
) -> Value:
    if (x.rank, boxes.rank, images.rank) != (4, 2, 1) or not is_integer(images.dtype):
        found = f"{x.type}, {boxes.type} and {images.type}"
        raise ShapeError(f"{primitive} needs images of rank 4, a matrix of boxes and a vector of integers, not {found}")
    images = with_length(cast(images, INT64), 0, length(boxes, 0), "there are {} batch indices for {} boxes")
    operands = widened(transpose(x, layout.order)), widened(checked_boxes(boxes)), images, int_vector(size)
    return transpose(cast(primitive(*operands, **settings), x.dtype), inverse(layout.order))


def _round_half_away(x: Array) -> Any:
    return np.trunc(x.astype(np.float64) + np.copysign(0.5, x))


def _bins(first: float, last: float, count: int, size: int) -> tuple[Array, Array]:
    """The cells of each bin on one axis, short bins repeating their last, and whether each bin is empty."""
    edges = np.arange(count + 1, dtype=FLOAT32) * (np.float32(max(last - first + 1, 1)) / count)
    starts, stops = (
        np.clip(ends + first, 0, size).astype(np.intp) for ends in (np.floor(edges[:-1]), np.ceil(edges[1:]))
    )
    cells = np.minimum(starts[:, None] + np.arange(max((stops - starts).max(), 1)), stops[:, None] - 1)
    return np.maximum(cells, 0), stops <= starts


def _max_pool_region(image: Array, box: Array, grid: list[int], *, scale: float) -> Array:
    left, top, right, bottom = _round_half_away(box * scale)
    rows, no_rows = _bins(top, bottom, grid[0], image.shape[0])
    columns, no_columns = _bins(left, right, grid[1], image.shape[1])
    first, last = columns.min(), columns.max()
    # The frameworks all start from the lowest number, and so pass a NaN over.
    by_row = np.fmax.reduce(image[rows, first : last + 1], 1, initial=limits(image.dtype).min)
    pooled: Array = by_row[:, columns - first].max(2)
    pooled[no_rows[:, None] | no_columns] = 0
    return pooled


def _taps(start: Any, extent: Any, count: int, samples: int, size: int) -> tuple[Array, Array]:
    """For each bin on one axis: the cells on both sides of each of its samples, and their weights."""
    step = extent / count
    bins, within = np.arange(count, dtype=step.dtype), np.arange(samples, dtype=step.dtype) + 0.5
    places = (start + bins * step)[:, None] + within * step / samples
    near = np.tile((places >= -1) & (places <= size), 2)
    places = np.clip(places, 0, size - 1)
    low = np.floor(places)
    cells = np.hstack([low, np.minimum(low + 1, size - 1)]).astype(np.intp)
    return cells, np.hstack([1 - (places - low), places - low]) * near


def _align_region(
    image: Array, box: Array, grid: list[int], *, scale: float, samples: int, aligned: bool, mode: str
) -> Any:
    corners = box * scale - (0.5 if aligned else 0)
    extents = corners[2:] - corners[:2] if aligned else np.maximum(corners[2:] - corners[:2], 1)
    counts = [samples if samples > 0 else max(math.ceil(extents[i] / n), 0) for i, n in zip((1, 0), grid, strict=True)]
    require_tensor([*grid, 4, *counts, image.shape[-1]], image.itemsize, "the samples of a region, a tensor")
    rows, row_weights = _taps(corners[1], extents[1], grid[0], counts[0], image.shape[0])
    columns, column_weights = _taps(corners[0], extents[0], grid[1], counts[1], image.shape[1])
    if not (taps := rows.shape[1] * columns.shape[1]):
        return 0
    values = image[rows[:, None, :, None], columns[:, None]].reshape(*grid, taps, image.shape[-1])
    weights = (row_weights[:, None, :, None] * column_weights[:, None]).reshape(*grid, taps)
    if mode == "max":
        return (values * weights[..., None]).max(2)
    if mode == "byte_sum":
        return (values * np.rint(weights * 255)[..., None]).sum(2)
    return call_blas(np.matmul, weights[:, :, None], values)[:, :, 0] / (taps // 4)


def _crop_places(first: Any, last: Any, count: int, size: int) -> tuple[Array, Array]:
    """Where each cell of a crop looks on one axis, and whether that is outside the image."""
    if count == 1:
        places = np.array([0.5 * (first + last) * (size - 1)])
    else:
        places = first * (size - 1) + np.arange(count, dtype=first.dtype) * ((last - first) * (size - 1) / (count - 1))
    inside = (places >= 0) & (places <= size - 1)
    return np.where(inside, places, 0), ~inside


def _crop_region(image: Array, box: Array, grid: list[int], *, method: str, fill: float) -> Array:
    ys, rows_outside = _crop_places(box[0], box[2], grid[0], image.shape[0])
    xs, columns_outside = _crop_places(box[1], box[3], grid[1], image.shape[1])

    def cells(rows: Array, columns: Array) -> Array:
        return image[rows.astype(np.intp)[:, None], columns.astype(np.intp)]

    def along(rows: Array) -> Array:
        left, right = cells(rows, np.floor(xs)), cells(rows, np.ceil(xs))
        between: Array = left + (right - left) * (xs % 1)[:, None]
        return between

    if method == "nearest":
        crop = cells(_round_half_away(ys), _round_half_away(xs))
    else:
        top, bottom = along(np.floor(ys)), along(np.ceil(ys))
        crop = top + (bottom - top) * (ys % 1)[:, None, None]
    crop[rows_outside[:, None] | columns_outside] = fill
    return crop


ROI_MAX_POOL = _for_each_region("roi_max_pool", _max_pool_region, restated.roi_max_pool)
ROI_ALIGN = _for_each_region("roi_align", _align_region, restated.roi_align)
CROP_AND_RESIZE = _for_each_region("crop_and_resize", _crop_region, restated.crop_and_resize)


def roi_max_pool(x: Value, boxes: Value, images: Value, size: Sizes, layout: Layout, scale: float = 1.0) -> Value:
    """Fast R-CNN's pooling: each bin's maximum, or 0 for a bin outside the image.

    Boxes are (x1, y1, x2, y2). They are multiplied by `scale` and rounded, and both corners belong to the region.
    """
    return _build(ROI_MAX_POOL, x, boxes, images, size, layout, scale=float(scale))


def roi_align(
    x: Value,
    boxes: Value,
    images: Value,
    size: Sizes,
    layout: Layout,
    scale: float = 1.0,
    samples: int = 0,
    aligned: bool = False,
    mode: Literal["average", "max", "byte_sum"] = "average",
) -> Value:
    """Mask R-CNN's pooling: each bin's average over `samples` × `samples` bilinear samples.

    Boxes are (x1, y1, x2, y2), multiplied by `scale`. If `aligned` (ONNX's half_pixel) they then move by -0.5;
    if not, they are at least one cell wide. Without a positive `samples`, a bin takes its size, rounded up.
    Samples more than a cell outside count as 0. "max" is ONNX's: the largest weighted term of any sample.
    "byte_sum" is for quantised models: the sum over the samples, with each weight rounded to a count of 255ths.
    """
    settings = {"scale": float(scale), "samples": int(samples), "aligned": bool(aligned), "mode": mode}
    return _build(ROI_ALIGN, x, boxes, images, size, layout, **settings)


def crop_and_resize(
    x: Value,
    boxes: Value,
    images: Value,
    size: Sizes,
    layout: Layout,
    method: Literal["linear", "nearest"] = "linear",
    fill: float = 0.0,
) -> Value:
    """TensorFlow's crops, in float32: a grid from corner to corner of each box, with `fill` outside the image.

    Boxes are (y1, x1, y2, x2), where 0 is the first cell and 1 the last. A grid of one cell samples the middle.
    """
    return _build(CROP_AND_RESIZE, cast(x, FLOAT32), boxes, images, size, layout, method=method, fill=float(fill))
