"""Detectron's operators. A box is (x1, y1, x2, y2), and a region (RoI) may have its image's number in front.

A row of `image_info` is an image's height and width as the net saw it, and the scale that it was resized by.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from frontends.caffe2.ops.base import Order, flat, layout_of, not_negative, translator
from frontends.common.nodes import SourceNode
from frontends.common.translators import Floats
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import detection
from ngcore.ops.segments import best_in_segments, ids_to_lengths, lengths_to_ids, segment_starts
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import Error, ShapeError, Unsupported


def _require_upright(rotated: bool) -> None:
    if rotated:
        raise Unsupported("rotated boxes are not supported")


def _limit(count: int) -> int:
    """A limit that is not positive is none."""
    return count if count > 0 else ops.END


def _numbered(rois: Value) -> Value:
    """[r, 5]. Regions without an image's number belong to the first."""
    if rois.rank != 2:
        raise ShapeError(f"regions must be a matrix, not {list(rois.axes)}")
    missing = ops.cast(ops.cast(ops.length(rois, 1), INT64) == 4, INT64)
    padded = rois if rois.shape[1] == 5 else ops.pad(rois, [missing], [0], axes=[1])
    return ops.with_length(padded, 1, 5, "a region has {} numbers, and needs 4 or {}")


def boxes_and_images(rois: Value) -> tuple[Value, Value]:
    rois = _numbered(rois)
    return rois[:, 1:], ops.cast(rois[:, 0], INT64)


def _image_rows(image_info: Value) -> Value:
    if image_info.rank != 2:
        raise ShapeError(f"its im_info must have a row for each image, not the axes {list(image_info.axes)}")
    return ops.with_length(image_info, 1, 3, "a row of its im_info has {} numbers, and needs {}")


@translator("GenerateProposals", "GenerateProposalsCPP")
def generate_proposals(
    scores: Value,
    deltas: Value,
    image_info: Value,
    anchors: Value,
    *,
    spatial_scale: float = 1 / 16,
    pre_nms_topN: int = 6000,
    post_nms_topN: int = 300,
    nms_thresh: float = 0.7,
    min_size: float = 16,
    legacy_plus_one: bool = True,
) -> list[Value]:
    _require_upright(anchors.rank == 2 and ops.known_length(anchors, 1) == 5)
    found = detection.generate_proposals(
        scores,
        deltas,
        _image_rows(image_info),
        anchors,
        spatial_scale=spatial_scale,
        iou_threshold=nms_thresh,
        min_size=min_size,
        candidates=_limit(pre_nms_topN),
        limit=_limit(post_nms_topN),
        plus_one=legacy_plus_one,
    )
    return [ops.concatenate([ops.cast(found.images, found.boxes.dtype)[:, None], found.boxes], 1), found.scores]


@translator("BBoxTransform")
def bbox_transform(
    rois: Value,
    deltas: Value,
    image_info: Value,
    *,
    weights: Floats = (1, 1, 1, 1),
    apply_scale: bool = True,
    rotated: bool = False,
    legacy_plus_one: bool = True,
) -> list[Value]:
    """A box for each region and class, clipped to the image as it was before resizing; and each image's count."""
    _require_upright(rotated)
    boxes, images = boxes_and_images(rois)
    count = ops.where(ops.cast(ops.length(rois, 1), INT64) == 4, 1, ops.cast(ops.length(image_info, 0), INT64))
    image_info = ops.with_length(image_info, 0, count, "it has {} images, and regions without a batch index need {}")
    counts = ids_to_lengths(not_negative(images), ops.length(image_info, 0))
    # Caffe2 only counts the numbers, and takes the regions to be in their images' order.
    info = ops.take(_image_rows(image_info), lengths_to_ids(counts))[:, None]
    scales = info[:, :, 2:3]
    deltas = ops.with_length(deltas, 0, ops.length(boxes, 0), "there are deltas for {} regions, and {} regions")
    steps = ops.split_axis(deltas, 1, [-1, 4]) / ops.constant(weights, FLOAT32)
    moved = detection.decode_boxes(boxes[:, None] / scales, steps, legacy_plus_one)
    clipped = detection.clip_boxes(moved, ops.floor(info[:, :, 1::-1] / scales + 0.5), legacy_plus_one)
    return [ops.merge_axes(clipped * scales if apply_scale else clipped, 1, 3), ops.cast(counts, FLOAT32)]


def _matrix(x: Value) -> Value:
    """A head that ends in a convolution leaves two more axes."""
    if x.rank not in (2, 4):
        raise ShapeError(f"its scores and boxes must be matrices, not {list(x.axes)}")
    return ops.squeeze(x, range(2, x.rank))


@translator("BoxWithNMSLimit")
def box_with_nms_limit(
    scores: Value,
    boxes: Value,
    counts: Value | None = None,
    /,
    *,
    score_thresh: float = 0.05,
    nms: float = 0.3,
    detections_per_im: int = 100,
    soft_nms_enabled: bool = False,
    soft_nms_method: Literal["linear", "gaussian"] = "linear",
    soft_nms_sigma: float = 0.5,
    soft_nms_min_score_thres: float = 0.001,
    rotated: bool = False,
    cls_agnostic_bbox_reg: bool = False,
    input_boxes_include_bg_cls: bool = True,
    output_classes_include_bg_cls: bool = True,
    legacy_plus_one: bool = True,
) -> list[Value]:
    """The scores, boxes and classes kept; each image's count; their rows within the image; the count by class.

    The background has the first score and box, or else the last score and no box.
    """
    _require_upright(rotated)
    scores, boxes = _matrix(scores), ops.split_axis(_matrix(boxes), 1, [-1, 4])
    counts = ops.int_vector([ops.length(scores, 0)]) if counts is None else ops.cast(counts, INT64)
    batch, classes, first = ops.length(counts, 0), ops.length(scores, 1), int(input_boxes_include_bg_cls)
    box_count = 1 if cls_agnostic_bbox_reg else classes - 1 + first
    boxes = ops.with_length(boxes, 1, box_count, "a region has {} boxes, and its scores require {}")
    method: Literal["greedy", "linear", "gaussian"] = soft_nms_method if soft_nms_enabled else "greedy"
    found = detection.suppress_by_class(
        boxes if cls_agnostic_bbox_reg else boxes[:, first:],
        scores[:, 1:] if first else scores[:, :-1],
        lengths_to_ids(counts),
        nms,
        score_thresh,
        rule=detection.Suppression(
            method, soft_nms_sigma, soft_nms_min_score_thres, any_corners=False, plus_one=legacy_plus_one
        ),
    )
    best = best_in_segments(found.scores, found.images, _limit(detections_per_im))
    found = found.take(ops.take(best, ops.argsort(best)))
    by_class = ids_to_lengths(found.images * classes + found.classes + 1, batch * classes)
    return [
        found.scores,
        found.boxes,
        ops.cast(found.classes + int(output_classes_include_bg_cls), FLOAT32),
        ops.cast(ids_to_lengths(found.images, batch), FLOAT32),
        ops.cast(found.indices - ops.take(segment_starts(counts), found.images), np.int32),
        ops.cast(ops.reshape(by_class, [batch, classes]), np.int32),
    ]


@translator("RoIAlign")
def roi_align(
    x: Value,
    rois: Value,
    *,
    order: Order = "NCHW",
    spatial_scale: float = 1,
    pooled_h: int = 1,
    pooled_w: int = 1,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Value:
    boxes, images = boxes_and_images(rois)
    layout = layout_of(x, order)
    return detection.roi_align(x, boxes, images, [pooled_h, pooled_w], layout, spatial_scale, sampling_ratio, aligned)


@translator("RoIPool")
def roi_pool(
    x: Value, rois: Value, *, order: Order = "NCHW", spatial_scale: float = 1, pooled_h: int = 1, pooled_w: int = 1
) -> Value:
    boxes, images = boxes_and_images(rois)
    return detection.roi_max_pool(x, boxes, images, [pooled_h, pooled_w], layout_of(x, order), spatial_scale)


@translator("CollectRpnProposals")
def collect_rpn_proposals(
    *operands: Value, rpn_min_level: int = 2, rpn_max_level: int = 6, rpn_post_nms_topN: int = 2000
) -> Value:
    """The best regions of a feature pyramid. The inputs are each level's regions, then each level's scores."""
    levels = rpn_max_level - rpn_min_level + 1
    if len(operands) != 2 * levels:
        raise Error(f"it has {len(operands)} inputs, and its {levels} levels require {2 * levels}")
    scores = [
        ops.with_length(
            flat(ops.with_rank(own, "a level's scores", 1, 2)),
            0,
            ops.length(rois, 0),
            "a level has {} scores for {} regions",
        )
        for rois, own in zip(operands[:levels], operands[levels:], strict=True)
    ]
    best = ops.argsort(ops.concatenate(scores), descending=True)[: _limit(rpn_post_nms_topN)]
    return ops.take(ops.concatenate(operands[:levels]), best)


@translator("DistributeFpnProposals")
def distribute_fpn_proposals(
    rois: Value,
    *,
    roi_min_level: int = 2,
    roi_max_level: int = 5,
    roi_canonical_level: int = 4,
    roi_canonical_scale: int = 224,
    legacy_plus_one: bool = True,
    node: SourceNode,
) -> list[Value]:
    """The regions whose size suits each level, then the order that undoes this."""
    levels = range(roi_min_level, roi_max_level + 1)
    if node.output_count != (count := len(levels) + 1 + node.op.startswith("Collect")):
        raise Error(f"it has {node.output_count} outputs, and its {len(levels)} levels require {count}")
    rois = _numbered(rois)
    areas = ops.prod(detection.box_sizes(rois[:, 1:], legacy_plus_one), 1)
    sides = ops.sqrt(ops.after(areas, ops.check(areas >= 0, "a region's area is negative or NaN")))
    octaves = ops.log(sides / roi_canonical_scale + 1e-6) / math.log(2)
    own = ops.clip(ops.floor(roi_canonical_level + octaves), roi_min_level, roi_max_level)
    restore = ops.cast(ops.argsort(ops.argsort(own)), np.int32)
    return [*(ops.compress(rois, own == level) for level in levels), restore]


@translator("CollectAndDistributeFpnRpnProposals")
def collect_and_distribute(
    *operands: Value,
    rpn_min_level: int = 2,
    rpn_max_level: int = 6,
    rpn_post_nms_topN: int = 2000,
    roi_min_level: int = 2,
    roi_max_level: int = 5,
    roi_canonical_level: int = 4,
    roi_canonical_scale: int = 224,
    legacy_plus_one: bool = True,
    node: SourceNode,
) -> list[Value]:
    rois = collect_rpn_proposals(
        *operands, rpn_min_level=rpn_min_level, rpn_max_level=rpn_max_level, rpn_post_nms_topN=rpn_post_nms_topN
    )
    dealt = distribute_fpn_proposals(
        rois,
        roi_min_level=roi_min_level,
        roi_max_level=roi_max_level,
        roi_canonical_level=roi_canonical_level,
        roi_canonical_scale=roi_canonical_scale,
        legacy_plus_one=legacy_plus_one,
        node=node,
    )
    return [rois, *dealt]
