"""A grid of features for each region of interest. Images come channels last, as the primitives hold them."""

from __future__ import annotations

from ngcore import ops
from ngcore.dtypes import FLOAT32, FLOAT64, INT64
from ngcore.errors import Unsupported
from ngcore.graph import Value
from ngimport.export.lowering.operators import tensor
from ngimport.export.lowering.sites import Rules, Site, emit

rule = Rules()


def _grid(site: Site) -> list[int]:
    grid = [size for size in site.type.shape[1:3] if isinstance(size, int)]
    if len(grid) < 2:
        raise Unsupported("ONNX needs a region's grid to have a fixed size")
    return grid


def _channels_first(site: Site, name: str, x: Value, *others: Value, **attributes: object) -> Value:
    count, height, width, channels = site.type.shape
    y = emit(name, [ops.moveaxis(x, 3, 1), *others], tensor(x.dtype, count, channels, height, width), **attributes)
    return ops.moveaxis(y, 1, 3)


@rule("roi_max_pool")
def roi_max_pool(site: Site, x: Value, boxes: Value, images: Value, size: Value, *, scale: float) -> Value:
    regions = ops.concatenate([ops.cast(images, x.dtype)[:, None], ops.cast(boxes, x.dtype)], 1)
    return _channels_first(site, "MaxRoiPool", x, regions, pooled_shape=_grid(site), spatial_scale=scale)


@rule("roi_align")
def roi_align(
    site: Site,
    x: Value,
    boxes: Value,
    images: Value,
    size: Value,
    *,
    scale: float,
    samples: int,
    aligned: bool,
    mode: str,
) -> Value:
    if mode == "byte_sum":
        raise Unsupported("ONNX's RoiAlign does not round its weights as a quantised one does")
    if aligned and site.opset < 16:
        raise Unsupported("an aligned RoiAlign needs opset 16")
    height, width = _grid(site)
    transformation = "half_pixel" if aligned else "output_half_pixel"
    attributes = {
        "mode": "avg" if mode == "average" else mode,
        "output_height": height,
        "output_width": width,
        "sampling_ratio": max(samples, 0),
        "spatial_scale": scale,
        "coordinate_transformation_mode": transformation if site.opset >= 16 else None,
    }
    return _channels_first(site, "RoiAlign", x, ops.cast(boxes, x.dtype), images, **attributes)


def _crop_places(first: Value, last: Value, count: Value, size: ops.Size) -> tuple[Value, Value]:
    """[regions, count]: where each cell looks on one axis, and whether that is inside the image."""
    end, gaps = ops.cast(size - 1, first.dtype), ops.cast(count - 1, first.dtype)
    spread = first * end + ops.cast(ops.arange(0, count), first.dtype) * ((last - first) * end / gaps)
    places = ops.where(count == 1, 0.5 * (first + last) * end, spread)
    inside = (places >= 0) & (places <= end)
    return ops.where(inside, places, 0), inside


@rule("crop_and_resize")
def crop_and_resize(
    site: Site, x: Value, boxes: Value, images: Value, size: Value, *, method: str, fill: float
) -> Value:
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
        return left + (right - left) * ops.cast(xs - ops.floor(xs), FLOAT32)[:, None, :, None]

    if method == "nearest":
        crops = cells(ops.cast(ys, FLOAT64) + 0.5, ops.cast(xs, FLOAT64) + 0.5)
    else:
        top, bottom = along(ops.floor(ys)), along(ops.ceil(ys))
        crops = top + (bottom - top) * ops.cast(ys - ops.floor(ys), FLOAT32)[:, :, None, None]
    return ops.where((rows_inside[:, :, None] & columns_inside[:, None])[..., None], crops, fill)
