"""Pooling over regions of interest, as in Fast R-CNN."""

from __future__ import annotations

from typing import Literal

from frontends.cntk.ops.registry import translator
from frontends.cntk.sequences import checked
from frontends.cntk.variable import Variable, agreeing, widest
from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ops.detection import roi_max_pool
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError


@translator("ROIPooling")
def roi_pooling(
    x: Variable, regions: Variable, *, roiOutputShape: Ints, spatialScale: float, poolingType: Literal[0] = 0
) -> Variable:
    """Each sample has an image and its own boxes (x1, y1, x2, y2). The result is (boxes, channels, height, width)."""
    x, regions = agreeing(x, regions)
    if not x.batched or not regions.batched or (x.rank, regions.rank) != (3, 2) or differ(regions.shape[1], 4):
        raise ShapeError(f"it takes a batch of images and one of boxes with 4 numbers each, not {x} and {regions}")
    count, per_image = ops.length(x.value, 0), regions.sizes[0]
    boxes = ops.merge_axes(regions.padded_with(0).value, 0, 2)
    images = ops.merge_axes(ops.broadcast_to(ops.arange(0, count)[:, None], [count, per_image]), 0, 2)
    # CNTK's CPU code holds corners in unsigned integers and its GPU code does not, so the two disagree on these.
    cells = ops.floor(boxes * spatialScale + 0.5)
    faults = ops.max((boxes[:, :2] * spatialScale <= -0.5) | (cells[:, 2:] + 1 < cells[:, :2]), 1)
    images = checked(images, faults, "{} boxes start at a negative coordinate, or end before they start")
    pooled = roi_max_pool(x.value, boxes, images, roiOutputShape, ops.Layout.channels_first(4), spatialScale)
    return widest([x, regions]).holding(ops.split_axis(pooled, 0, [count, per_image]))
