"""Non-maximum suppression: ONNX's operator where its rule is the source's, and otherwise a Loop."""

from __future__ import annotations

import math

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ir.matching import scalar
from ngcore.ops.detection.suppression import SUPPRESS, Suppression
from ngcore.ops.shapes import BROADCAST
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64
from ngimport.export.selection.operators import operator, tensor
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


def _rows(indices: Value, scores: Value) -> Value:
    return ops.stack([ops.cast(indices, FLOAT64), ops.cast(scores, FLOAT64)], -1)


@rule(SUPPRESS)
def by_operator(
    site: Site,
    boxes: Value,
    scores: Value,
    groups: Value,
    threshold: Value,
    lowest: Value,
    limit: Value,
    *,
    rule: Suppression,
) -> Value | None:
    is_standard = rule.method == "greedy" and rule.any_corners and not rule.plus_one
    bound = scalar(threshold)
    if not is_standard or (boxes.dtype, scores.dtype) != (FLOAT32, FLOAT32) or not 0 <= (bound or 0) <= 1:
        return None
    # Each group is a class, in which the other groups' boxes have no chance.
    by_class = scores[None]
    if groups.node.primitive is not BROADCAST or groups.node.inputs[0].rank:
        classes = ops.arange(ops.minimum(ops.min(groups), 0), ops.maximum(ops.max(groups), 0) + 1)
        by_class = ops.where(classes[:, None] == groups, scores, -math.inf)
    count = ops.clip(limit, 0, ops.length(scores, 0))
    inputs = [boxes[None], by_class[None], count[None], threshold[None], lowest[None]]
    indices = operator("NonMaxSuppression", inputs, tensor(INT64, None, 3))[:, 2]
    return _rows(indices, ops.take(scores, indices))


def _overlaps(boxes: Value, best: Value, rule: Suppression) -> Value:
    low, high = boxes[:, :2], boxes[:, 2:]
    if rule.any_corners:
        low, high = ops.minimum(low, high), ops.maximum(low, high)
    areas = ops.prod(high - low + int(rule.plus_one), 1)
    shared = ops.prod(
        ops.maximum(ops.minimum(high, high[best]) - ops.maximum(low, low[best]) + int(rule.plus_one), 0), 1
    )
    overlaps = shared / (areas[best] + areas - shared)
    return ops.where(overlaps > 0, overlaps, 0) if rule.any_corners else overlaps


@rule(SUPPRESS)
def by_loop(
    site: Site,
    boxes: Value,
    scores: Value,
    groups: Value,
    threshold: Value,
    lowest: Value,
    limit: Value,
    *,
    rule: Suppression,
) -> Value:
    """Each step keeps the best box of the first group that has any left."""

    def step(pending: Value, marks: Value, kept: Value, kept_marks: Value) -> list[Value]:
        group = ops.min(ops.take(groups, pending))
        is_rival = ops.take(groups, pending) == group
        best = ops.argmax(ops.where(is_rival, marks, -math.inf), nan_wins="if_first")
        kept, kept_marks = (
            ops.concatenate([kept, pending[best][None]]),
            ops.concatenate([kept_marks, marks[best][None]]),
        )
        overlaps = _overlaps(ops.take(boxes, pending), best, rule)
        if rule.method == "greedy":
            stays = overlaps <= threshold
        else:
            linear = ops.where(overlaps > threshold, 1 - overlaps, 1)
            factors = linear if rule.method == "linear" else ops.exp(-(overlaps * overlaps) / rule.sigma)
            marks = ops.where(is_rival, marks * ops.cast(factors, marks.dtype), marks)
            stays = marks > lowest if rule.lowest_score is None else marks >= rule.lowest_score
            stays = stays & (overlaps <= threshold) if rule.also_drops else stays
        has_room = ops.sum(ops.cast(ops.take(groups, kept) == group, INT64)) < limit
        stays = ~is_rival | (stays & has_room & (ops.indices_along(pending, 0) != best))
        return [ops.compress(pending, stays), ops.compress(marks, stays), kept, kept_marks]

    candidates = ops.argwhere((scores > lowest) & (limit > 0))[:, 0]
    initial = [candidates, ops.take(scores, candidates), ops.full([0], 0, INT64), ops.full([0], 0, scores.dtype)]
    *_, kept, marks = ops.while_loop(lambda pending, *_: ops.cast(ops.length(pending, 0), INT64) > 0, step, initial)
    return _rows(kept, marks)
