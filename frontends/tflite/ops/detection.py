"""Choosing the best boxes: as the last step of an SSD, from offsets against anchors, or from the boxes themselves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.conversions import real_values
from frontends.tflite.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import detection
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64
from ngcore.support.errors import ShapeError


class _Found(NamedTuple):
    anchors: Value
    classes: Value
    scores: Value
    number: ops.Size


def _padded(x: Value, rows: ops.Size) -> Value:
    return ops.with_length(ops.pad(x, [0], [rows - ops.length(x, 0)], axes=[0]), 0, rows, "{} boxes are not {}")


def _decoded(offsets: Value, anchors: Value, scales: list[float]) -> Value:
    """From (y, x, height, width) to corners, with the kernel's mixture of precisions."""
    offsets, anchors = ops.cast(offsets, FLOAT64) / ops.constant(np.array(scales)), ops.cast(anchors, FLOAT64)
    centres = ops.cast(offsets[:, :2] * anchors[:, 2:] + anchors[:, :2], FLOAT32)
    halves = ops.cast(0.5 * ops.exp(offsets[:, 2:]) * anchors[:, 2:], FLOAT32)
    return ops.concatenate([centres - halves, centres + halves], 1)


def _by_best_class(boxes: Value, scores: Value, overlap: float, above: float, limit: int, per_box: int) -> _Found:
    kept = detection.non_max_suppression(boxes, ops.max(scores, 1), overlap, above, limit).indices
    best, classes = ops.top_k(ops.take(scores, kept), per_box)
    anchors = ops.broadcast_to(kept[:, None], ops.lengths(classes))
    return _Found(ops.reshape(anchors, [-1]), ops.reshape(classes, [-1]), ops.reshape(best, [-1]), ops.length(kept, 0))


def _by_each_class(boxes: Value, scores: Value, overlap: float, above: float, limit: int, per_class: int) -> _Found:
    found = detection.suppress_in_batch(boxes[None, :, None], scores[None], overlap, above, min(per_class, limit))
    found = found.take(ops.argsort(found.scores, descending=True)[:limit])
    return _Found(found.indices, found.classes, found.scores, ops.length(found.scores, 0))


@translator("TFLite_Detection_PostProcess")
def detection_post_process(
    offsets: Value,
    scores: Value,
    anchors: Value,
    *,
    node: LiteNode,
    max_detections: int,
    max_classes_per_detection: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    num_classes: int,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
) -> list[Value]:
    """Boxes, classes, scores and their number, for one image. Rows beyond that number are zeros."""
    offsets, scores, anchors = (real_values(x, node.operand(i)) for i, x in enumerate((offsets, scores, anchors)))
    offsets, scores = (
        ops.with_length(ops.with_rank(x, "each prediction", 3), 0, 1, "the batch has {} images, and must have {}")[0]
        for x in (offsets, scores)
    )
    background = ops.known_length(scores, 1) - num_classes
    if background not in (0, 1) or not 0 < max_classes_per_detection <= num_classes or not 0 < nms_iou_threshold <= 1:
        raise ShapeError(f"its settings do not fit scores of {list(scores.axes)}")
    boxes = _decoded(offsets[:, :4], anchors, [y_scale, x_scale, h_scale, w_scale])
    # A score that equals the threshold counts.
    above = float(np.nextafter(np.float32(nms_score_threshold), np.float32(-np.inf)))
    choose, each = (
        (_by_each_class, detections_per_class) if use_regular_nms else (_by_best_class, max_classes_per_detection)
    )
    found = choose(boxes, scores[:, background:], nms_iou_threshold, above, max_detections, each)
    rows = max_detections * max_classes_per_detection

    results = ops.take(boxes, found.anchors), ops.cast(found.classes, FLOAT32), found.scores
    return [each[None] for each in (*(_padded(x, rows) for x in results), ops.cast(found.number, FLOAT32))]


@translator("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(
    boxes: Value, scores: Value, limit: Value, overlap: Value, lowest: Value, sigma: float | None = None
) -> list[Value]:
    """Padded indices, in V5 their scores, and their number. Unlike TensorFlow's, it drops a box at the threshold."""
    rule = detection.Suppression("gaussian", 2 * sigma, also_drops=True) if sigma else detection.Suppression()
    limit = ops.not_negative(ops.cast(ops.reshape(limit, []), INT64), "it cannot keep {} boxes")
    count = int(ops.known(limit)) if limit.is_static else limit
    just_below = ops.reshape(overlap, []) * (1 - 2.0**-24)
    indices, scores = detection.non_max_suppression(boxes, scores, just_below, ops.reshape(lowest, []), count, rule)
    kept = [ops.cast(indices, np.int32), *([] if sigma is None else [scores])]
    return [*(_padded(each, count) for each in kept), ops.cast(ops.length(indices, 0), np.int32)]
