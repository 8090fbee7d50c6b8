"""A grid of features for each region of interest. Images come channels last, as the primitives hold them."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.detection import differentiable_regions as restated
from ngcore.ops.detection.regions import CROP_AND_RESIZE, ROI_ALIGN, ROI_MAX_POOL
from ngcore.support.errors import Unsupported
from ngimport.export.selection.operators import tensor
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()


def _grid(site: Site) -> list[int]:
    grid = [size for size in site.type.shape[1:3] if isinstance(size, int)]
    if len(grid) < 2:
        raise Unsupported("ONNX needs a fixed output size for each region")
    return grid


def _channels_first(site: Site, name: str, x: Value, *others: Value, **attributes: object) -> Value:
    count, height, width, channels = site.type.shape
    y = emit(name, [ops.moveaxis(x, 3, 1), *others], tensor(x.dtype, count, channels, height, width), **attributes)
    return ops.moveaxis(y, 1, 3)


@rule(ROI_MAX_POOL)
def roi_max_pool(site: Site, x: Value, boxes: Value, images: Value, size: Value, *, scale: float) -> Value:
    regions = ops.concatenate([ops.cast(images, x.dtype)[:, None], ops.cast(boxes, x.dtype)], 1)
    return _channels_first(site, "MaxRoiPool", x, regions, pooled_shape=_grid(site), spatial_scale=scale)


@rule(ROI_ALIGN)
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
    # ONNX's does not round its weights as a quantised one does, and was not aligned before opset 16.
    if mode == "byte_sum" or (aligned and site.opset < 16):
        return restated.roi_align(x, boxes, images, size, scale=scale, samples=samples, aligned=aligned, mode=mode)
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


@rule(CROP_AND_RESIZE)
def crop_and_resize(site: Site, *operands: Value, method: str, fill: float) -> Value:
    return restated.crop_and_resize(*operands, method=method, fill=fill)
