"""Suppression of overlapping boxes, and pooling over regions."""

from __future__ import annotations

import math
from typing import Literal

from frontends.common.nodes import SourceNode
from frontends.onnx.ops.operands import scalar, stated
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Layout, detection
from ngcore.support.dtypes import INT64, Ints
from ngcore.support.errors import ShapeError

_IMAGES = Layout.channels_first(4)


def _setting(given: Value | None, default: float) -> Value:
    return ops.as_value(default) if (given := stated(given)) is None else scalar(given)


@translator("NonMaxSuppression")
def non_max_suppression(
    boxes: Value,
    scores: Value,
    max_output_boxes_per_class: Value | None = None,
    iou_threshold: Value | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: Literal[0, 1] = 0,
) -> Value:
    if (boxes.rank, scores.rank) != (3, 3):
        raise ShapeError(f"{list(boxes.axes)} and {list(scores.axes)} are not [images, n, 4] and [images, classes, n]")
    if center_point_box:
        # A box with a negative size is empty, where one with its corners swapped is not.
        boxes = detection.corners_of(ops.concatenate([boxes[..., :2], ops.maximum(boxes[..., 2:], 0)], -1))
    found = detection.suppress_in_batch(
        boxes[:, :, None],
        ops.swapaxes(scores, 1, 2),
        _setting(iou_threshold, 0.0),
        _setting(score_threshold, -math.inf),
        _setting(max_output_boxes_per_class, 0),
    )
    return ops.stack([found.images, found.classes, found.indices], 1)


@translator("RoiAlign")
def roi_align(
    x: Value,
    rois: Value,
    batch_indices: Value,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] | None = None,
    mode: Literal["avg", "max"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    node: SourceNode,
) -> Value:
    default = "half_pixel" if node.version >= 16 else "output_half_pixel"
    return detection.roi_align(
        x,
        rois,
        batch_indices,
        [output_height, output_width],
        _IMAGES,
        spatial_scale,
        sampling_ratio,
        aligned=(coordinate_transformation_mode or default) == "half_pixel",
        mode="average" if mode == "avg" else "max",
    )


@translator("MaxRoiPool")
def max_roi_pool(x: Value, rois: Value, *, pooled_shape: Ints, spatial_scale: float = 1.0) -> Value:
    return detection.roi_max_pool(x, rois[:, 1:], ops.cast(rois[:, 0], INT64), pooled_shape, _IMAGES, spatial_scale)
