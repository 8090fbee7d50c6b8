"""Faster R-CNN's step from a region proposal network's maps to a list of regions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ngcore.ir.graph import Value
from ngcore.ops import reductions
from ngcore.ops.creation import arange
from ngcore.ops.detection.boxes import box_sizes, checked_boxes, clip_boxes, decode_boxes
from ngcore.ops.detection.suppression import Suppression, non_max_suppression
from ngcore.ops.elementwise import cast
from ngcore.ops.gathering import argwhere, index_columns, pick, take
from ngcore.ops.shapes import lengths, merge_axes, reshape, stack, transpose, with_length
from ngcore.ops.slicing import END
from ngcore.support.errors import Error, ShapeError


class Proposals(NamedTuple):
    """An entry for each region: by image, then by falling score."""

    images: Value  # int64
    boxes: Value
    scores: Value


def generate_proposals(
    scores: Value,
    deltas: Value,
    image_info: Value,
    anchors: Value,
    *,
    spatial_scale: float,
    iou_threshold: float,
    min_size: float,
    candidates: int = END,
    limit: int = END,
    plus_one: bool = False,
) -> Proposals:
    """Decode each image's best `candidates`, clip them, drop the small ones, and keep `limit` by suppression.

    `scores` is [images, a, height, width], `deltas` [images, 4a, height, width] and `anchors` [a, 4], which
    move by 1 / `spatial_scale` for each cell. A row of `image_info` is the image's height, its width, and the
    scale by which `min_size` is multiplied.
    """
    if [each.rank for each in (scores, deltas, image_info, anchors)] != [4, 4, 2, 2]:
        shapes = [list(each.axes) for each in (scores, deltas, image_info, anchors)]
        raise ShapeError(f"scores, deltas, image sizes and anchors must have ranks 4, 4, 2 and 2, not {shapes}")
    with np.errstate(all="ignore"):
        stride = 1 / np.float32(spatial_scale)
    if not np.isfinite(stride):
        raise Error(f"a spatial scale of {spatial_scale:g} gives the anchors no finite stride")
    batch, count, height, width = lengths(scores)
    for axis, size in enumerate([batch, 4 * count, height, width]):
        deltas = with_length(deltas, axis, size, f"axis {axis} of the deltas has length {{}}; the scores require {{}}")
    anchors = with_length(checked_boxes(anchors), 0, count, "there are {} anchors and scores for {}")
    image_info = with_length(image_info, 0, batch, "there are sizes for {} images and scores for {}")

    scores = merge_axes(transpose(scores, [0, 2, 3, 1]), 1, 4)
    best = reductions.argsort(scores, descending=True)[:, :candidates]
    images, rows, columns, kinds = (
        arange(0, batch)[:, None],
        best // count // width,
        best // count % width,
        best % count,
    )
    shifts = cast(stack([columns, rows, columns, rows], -1), anchors.dtype) * stride
    deltas = transpose(reshape(deltas, [batch, count, 4, height, width]), [0, 1, 3, 4, 2])
    boxes = decode_boxes(take(anchors, kinds) + shifts, pick(deltas, [images, kinds, rows, columns]), plus_one)

    image_sizes, image_scales = image_info[:, None, 1::-1], image_info[:, None, None, 2]
    boxes = clip_boxes(boxes, image_sizes, plus_one)
    sizes = box_sizes(boxes, plus_one)
    usable = (sizes >= image_scales * min_size) & (boxes[..., :2] + sizes / 2 < image_sizes)
    images, places = index_columns(argwhere(reductions.min(usable, -1)))
    boxes, scores = pick(boxes, [images, places]), pick(scores, [images, pick(best, [images, places])])

    rule = Suppression(any_corners=False, plus_one=plus_one)
    kept = non_max_suppression(boxes, scores, iou_threshold, limit=limit, rule=rule, groups=images)
    return Proposals(take(images, kept.indices), take(boxes, kept.indices), kept.scores)
