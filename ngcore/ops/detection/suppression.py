"""Non-maximum suppression: keep the best box, drop or mark down those that overlap it, and repeat."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.creation import arange, full_like
from ngcore.ops.detection.boxes import checked_boxes
from ngcore.ops.elementwise import Operand, cast, widened
from ngcore.ops.gathering import argwhere, index_columns, pick, take
from ngcore.ops.shapes import Size, broadcast_to, length, lengths, merge_axes, reshape, with_length
from ngcore.ops.slicing import END
from ngcore.support.dtypes import FLOAT64, INT64, Array, is_float
from ngcore.support.errors import ShapeError


@dataclass(frozen=True)
class Suppression:
    """How a kept box treats the others, by their intersection over union (IoU) with it.

    "greedy" drops those whose IoU is above the threshold. "linear" multiplies their scores by 1 - IoU.
    "gaussian" multiplies every score by exp(-IoU² / sigma), whatever the threshold.
    """

    method: Literal["greedy", "linear", "gaussian"] = "greedy"
    # TensorFlow's soft_nms_sigma is half of this.
    sigma: float = 0.5
    # A box whose score is marked down below this is dropped. None: once it is not above the score threshold.
    lowest_score: float | None = None
    # True, as in ONNX and TensorFlow: any two opposite corners make a box, and an empty one overlaps nothing.
    # False, as in Caffe2: the formula takes the coordinates as they are.
    any_corners: bool = True
    # Whether a box's width is x2 - x1 + 1.
    plus_one: bool = False
    # Whether a method that marks down also drops as "greedy" does.
    also_drops: bool = False

    def __post_init__(self) -> None:
        if self.method == "gaussian" and not self.sigma > 0:
            raise ShapeError(f"gaussian suppression needs a positive sigma, not {self.sigma}")


GREEDY = Suppression()


def _measured(boxes: Array, rule: Suppression) -> Array:
    """A column for each box: the low corner, the high corner and the area."""
    low, high = boxes.T[:2], boxes.T[2:]
    if rule.any_corners:
        low, high = np.minimum(low, high), np.maximum(low, high)
    return np.vstack([low, high, (high - low + rule.plus_one).prod(0)])


def _overlaps(box: Array, others: Array, rule: Suppression) -> Array:
    sides = np.minimum(others[2:4], box[2:4, None]) - np.maximum(others[:2], box[:2, None])
    width, height = np.maximum(sides + 1 if rule.plus_one else sides, 0)
    shared = width * height
    overlaps: Array = shared / (box[4] + others[4] - shared)
    return np.fmax(overlaps, 0) if rule.any_corners else overlaps


def _select(
    boxes: Array, scores: Array, pending: Array, threshold: Array, lowest: Array, rule: Suppression
) -> Iterator[tuple[int, float]]:
    """The index and final score of each box that is kept, best first, of those that `pending` lists."""
    if rule.method == "greedy":
        pending = pending[np.argsort(-scores[pending], stable=True)]
    boxes, scores = _measured(boxes[pending], rule), scores[pending]
    while pending.size:
        best = 0 if rule.method == "greedy" else int(scores.argmax())
        yield pending[best], scores[best]
        overlaps = _overlaps(boxes[:, best], boxes, rule)
        if rule.method == "greedy":
            stays = overlaps <= threshold
        else:
            linear = rule.method == "linear"
            factors = np.where(overlaps > threshold, 1 - overlaps, 1) if linear else np.exp(-(overlaps**2) / rule.sigma)
            scores = scores * factors
            stays = scores > lowest if rule.lowest_score is None else scores >= rule.lowest_score
            stays &= (overlaps <= threshold) | (not rule.also_drops)
        stays[best] = False
        rest = np.flatnonzero(stays)
        boxes, scores, pending = boxes.take(rest, 1), scores[rest], pending[rest]


def _suppress_type(boxes: Value, scores: Value, groups: Value, *settings: Value, rule: Suppression) -> TensorType:
    fit = (boxes.rank, scores.rank, groups.rank) == (2, 1, 1)
    if not fit or any(conflict(boxes.shape[0], other.shape[0]) for other in (scores, groups)):
        raise ShapeError(f"the boxes {list(boxes.axes)} and scores {list(scores.axes)} are not [n, 4] and [n]")
    if not is_float(boxes.dtype) or not is_float(scores.dtype):
        raise ShapeError(f"boxes and scores must be floating-point, not {boxes.dtype} and {scores.dtype}")
    return TensorType(FLOAT64, (Axis(), Axis(length=2)))


def _suppress(
    boxes: Array, scores: Array, groups: Array, threshold: Array, lowest: Array, limit: Array, *, rule: Suppression
) -> Array:
    candidates = np.flatnonzero(scores > lowest)
    candidates = candidates[np.argsort(groups[candidates], stable=True)]
    kept: list[tuple[int, float]] = []
    for members in np.split(candidates, np.flatnonzero(np.diff(groups[candidates])) + 1):
        kept += islice(_select(boxes, scores, members, threshold, lowest, rule), max(int(limit), 0))
    return np.array(kept, FLOAT64).reshape(-1, 2)


# A row for each kept box: its index and its final score, both of which float64 holds exactly.
SUPPRESS = Primitive("non_max_suppression", _suppress_type, _suppress, derivative="soft NMS is not differentiable")


class Kept(NamedTuple):
    indices: Value  # int64
    scores: Value  # after any marking down


def non_max_suppression(
    boxes: Value,
    scores: Value,
    iou_threshold: Operand,
    score_threshold: Operand = -math.inf,
    limit: Size = END,
    rule: Suppression = GREEDY,
    groups: Value | None = None,
) -> Kept:
    """Choose among `boxes` [n, 4], as (x, y, x, y) or (y, x, y, x), those with `scores` [n] above the threshold.

    Boxes with different integer `groups` [n] do not affect each other, and each group keeps at most `limit`.
    The result is by group, then by falling score, with the lower index first among equals.
    Thresholds and the limit are numbers or values of one element.
    """
    boxes, wide = widened(checked_boxes(boxes)), widened(scores)
    groups = full_like(scores, 0, INT64) if groups is None else cast(groups, INT64)
    settings = cast(iou_threshold, boxes.dtype), cast(score_threshold, wide.dtype), cast(limit, INT64)
    kept = SUPPRESS(boxes, wide, groups, *(reshape(setting, []) for setting in settings), rule=rule)
    indices = cast(kept[:, 0], INT64)
    # Scores that are only chosen keep their derivative.
    return Kept(indices, take(scores, indices) if rule.method == "greedy" else cast(kept[:, 1], scores.dtype))


class Detections(NamedTuple):
    """An entry for each detection: by image, then by class, then by falling score. The first three are int64."""

    images: Value
    classes: Value
    indices: Value
    scores: Value
    boxes: Value

    def take(self, chosen: Value) -> Detections:
        """Only the detections with these numbers, in this order."""
        return Detections(*(take(field, chosen) for field in self))


def suppress_by_class(
    boxes: Value,
    scores: Value,
    images: Value,
    iou_threshold: Operand,
    score_threshold: Operand = -math.inf,
    limit: Size = END,
    rule: Suppression = GREEDY,
) -> Detections:
    """`non_max_suppression` for each image and class, with `limit` for each.

    `boxes` is [n, classes or 1, 4], `scores` [n, classes], and `images` [n] numbers the image of each row.
    """
    if (boxes.rank, scores.rank, images.rank) != (3, 2, 1):
        raise ShapeError(f"boxes {list(boxes.axes)} and scores {list(scores.axes)} do not have an axis for classes")
    boxes = with_length(checked_boxes(boxes), 0, length(scores, 0), "there are {} boxes and {} rows of scores")
    images = with_length(cast(images, INT64), 0, length(scores, 0), "the images have {} boxes in all, not {}")
    rows, classes = index_columns(argwhere(widened(scores) > reshape(cast(score_threshold, widened(scores).dtype), [])))
    boxes, images = pick(broadcast_to(boxes, [*lengths(scores), 4]), [rows, classes]), take(images, rows)
    groups = images * length(scores, 1) + classes
    kept = non_max_suppression(
        boxes, pick(scores, [rows, classes]), iou_threshold, score_threshold, limit, rule, groups
    )
    images, classes, rows, boxes = (take(each, kept.indices) for each in (images, classes, rows, boxes))
    return Detections(images, classes, rows, kept.scores, boxes)


def suppress_in_batch(
    boxes: Value,
    scores: Value,
    iou_threshold: Operand,
    score_threshold: Operand = -math.inf,
    limit: Size = END,
    rule: Suppression = GREEDY,
) -> Detections:
    """`suppress_by_class` for `boxes` [images, n, classes or 1, 4] and `scores` [images, n, classes].

    The indices count within each image.
    """
    if (boxes.rank, scores.rank) != (4, 3):
        raise ShapeError(f"boxes {list(boxes.axes)} and scores {list(scores.axes)} are not by image, box and class")
    batch, count, _ = lengths(scores)
    boxes = with_length(boxes, 0, batch, "the boxes are for {} images and the scores for {}")
    boxes = with_length(boxes, 1, count, "an image has {} boxes and scores for {}")
    images = broadcast_to(arange(0, batch)[:, None], [batch, count])
    boxes, scores, images = (merge_axes(each, 0, 2) for each in (boxes, scores, images))
    found = suppress_by_class(boxes, scores, images, iou_threshold, score_threshold, limit, rule)
    return found._replace(indices=found.indices - found.images * count)
