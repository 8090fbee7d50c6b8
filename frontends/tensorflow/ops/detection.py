"""Choosing among boxes, and cropping by them."""

from __future__ import annotations

import math
from typing import Literal

from frontends.tensorflow.ops.operands import INT32, not_negative, size, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import detection, segments
from ngcore.support.dtypes import FLOAT32, INT64


def _limit(count: Value) -> ops.Size:
    return size(not_negative(count, "the number of boxes to keep"))


def _padded(kept: Value, limit: ops.Size) -> Value:
    return ops.with_length(ops.pad(kept, [0], [limit - ops.length(kept, 0)]), 0, limit, "{} boxes are not {}")


@translator("NonMaxSuppressionV5")
def soft_non_max_suppression(
    boxes: Value,
    scores: Value,
    max_output_size: Value,
    iou_threshold: Value,
    score_threshold: Value,
    soft_nms_sigma: float,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:
    """The kept boxes' indices, their scores, and how many there are."""
    rule = detection.Suppression("gaussian", 2 * soft_nms_sigma) if soft_nms_sigma else detection.Suppression()
    limit = _limit(max_output_size)
    indices, scores = detection.non_max_suppression(boxes, scores, iou_threshold, score_threshold, limit, rule)
    if soft_nms_sigma:
        # Marking down raises a negative score, and what TensorFlow then picks depends on the order of its queue.
        complaint = "soft NMS needs scores of 0 or more, and keeps {} boxes of which {} have them"
        count = ops.require_equal(ops.length(scores, 0), size(ops.sum(ops.cast(scores >= 0, INT64))), complaint)
        indices, scores = indices[:count], scores[:count]
    kept = [_padded(each, limit) if pad_to_max_output_size else each for each in (ops.cast(indices, INT32), scores)]
    return [*kept, ops.cast(ops.length(indices, 0), INT32)]


@translator("NonMaxSuppressionV4", ignore=["T_threshold"])
def counted_non_max_suppression(*operands: Value, pad_to_max_output_size: bool = False) -> list[Value]:
    boxes, scores, limit, iou_threshold, score_threshold = operands
    indices, _, count = soft_non_max_suppression(
        boxes, scores, limit, iou_threshold, score_threshold, 0, pad_to_max_output_size=pad_to_max_output_size
    )
    return [indices, count]


@translator("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", ignore=["T_threshold"])
def non_max_suppression(
    boxes: Value, scores: Value, limit: Value, iou_threshold: Value | None = None, score_threshold: Value | None = None
) -> Value:
    overlap = 0.5 if iou_threshold is None else iou_threshold
    lowest = -math.inf if score_threshold is None else score_threshold
    return ops.cast(detection.non_max_suppression(boxes, scores, overlap, lowest, _limit(limit)).indices, INT32)


@translator("NonMaxSuppressionWithOverlaps")
def suppression_by_overlaps(
    overlaps: Value, scores: Value, limit: Value, overlap_threshold: Value, score_threshold: Value
) -> Value:
    """Row i of `overlaps` says how much box i overlaps each that may have been kept before it."""
    count = ops.length(ops.with_rank(scores, "the scores", 1), 0)
    for axis in (0, 1):
        overlaps = ops.with_length(ops.with_rank(overlaps, "the overlaps", 2), axis, count, "{} overlaps for {} boxes")
    order = ops.argsort(scores, descending=True)

    def consider(is_open: Value, box: Value) -> list[Value]:
        return [is_open & ~(is_open[box] & (overlaps[:, box] > overlap_threshold)), is_open[box]]

    _, is_kept = ops.scan(consider, [scores > score_threshold], [order])
    return ops.cast(ops.compress(order, is_kept)[: _limit(limit)], INT32)


@translator("CombinedNonMaxSuppression")
def combined_non_max_suppression(
    boxes: Value,
    scores: Value,
    max_size_per_class: Value,
    max_total_size: Value,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> list[Value]:
    """For each image, its best boxes over all classes with their scores and classes, padded; and their number."""
    per_class, total = _limit(max_size_per_class), _limit(max_total_size)
    found = detection.suppress_in_batch(boxes, scores, iou_threshold, score_threshold, per_class)
    if pad_per_class:
        total = size(ops.minimum(ops.cast(per_class * ops.length(scores, 2), INT64), total))
    found = found.take(segments.best_in_segments(found.scores, found.images, total))
    counts = segments.ids_to_lengths(found.images, ops.length(scores, 0))
    fields = ops.clip(found.boxes, 0, 1) if clip_boxes else found.boxes, found.scores, ops.cast(found.classes, FLOAT32)
    return [*(segments.pack_segments(field, counts, total) for field in fields), ops.cast(counts, INT32)]


@translator("CropAndResize")
def crop_and_resize(
    image: Value,
    boxes: Value,
    box_indices: Value,
    crop_size: Value,
    *,
    method: Literal["bilinear", "nearest"] = "bilinear",
    extrapolation_value: float = 0.0,
) -> Value:
    return detection.crop_and_resize(
        image,
        boxes,
        not_negative(box_indices),
        sizes(crop_size),
        ops.Layout.channels_last(4),
        "linear" if method == "bilinear" else "nearest",
        extrapolation_value,
    )
