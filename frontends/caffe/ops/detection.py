"""The layers of SSD and Fast R-CNN. Where OpenCV 4 and a fork differ, these follow OpenCV."""

from __future__ import annotations

import math
from typing import Literal, TypeAlias

from frontends.caffe.ops.base import as_indices, both_sides, images, translator
from frontends.common.translators import Floats
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import detection
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64
from ngcore.support.errors import Error
from ngcore.support.limits import require_parts

Coding: TypeAlias = Literal["CORNER", "CENTER_SIZE", "CORNER_SIZE"]

_SAME_RATIO = 1e-6
_AS_GIVEN = detection.Suppression(any_corners=False)


@translator("ROIPooling")
def roi_pooling(x: Value, rois: Value, /, *, pooled_h: int, pooled_w: int, spatial_scale: float = 1) -> Value:
    """Each region is its image's number, and then two corners."""
    rois = ops.with_length(ops.as_matrix(rois, 1), 1, 5, "a region has {} numbers, and {} are expected")
    owners = as_indices(rois[:, 0], ops.length(x, 0), "image numbers")
    layout = ops.Layout.channels_first(4)
    return detection.roi_max_pool(images(x), rois[:, 1:], owners, [pooled_h, pooled_w], layout, spatial_scale)


def _prior_sizes(smallest: Floats, largest: Floats, ratios: Floats, flip: bool) -> list[tuple[float, float]]:
    """The width and height of each prior of a cell."""
    if not smallest or len(largest) not in (0, len(smallest)) or not all(n > 0 for n in (*smallest, *largest, *ratios)):
        raise Error("it takes a positive `min_size`, as many of `max_size` or none, and positive aspect ratios")
    require_parts(len(ratios) * (len(ratios) + len(smallest)))
    distinct = [1.0]
    for ratio in ratios:
        if all(abs(ratio - other) >= _SAME_RATIO for other in distinct):
            distinct += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for place, side in enumerate(smallest):
        squares = [side, *(math.sqrt(side * other) for other in largest[place : place + 1])]
        sizes += [(each, each) for each in squares]
        sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in distinct[1:]]
    return sizes


@translator("PriorBox")
def prior_box(
    features: Value,
    image: Value,
    /,
    *,
    min_size: Floats = (),
    max_size: Floats = (),
    aspect_ratio: Floats = (),
    flip: bool = True,
    clip: bool = True,
    variance: Floats = (0.1,),
    img_size: int | None = None,
    img_h: int | None = None,
    img_w: int | None = None,
    step: float | None = None,
    step_h: float | None = None,
    step_w: float | None = None,
    offset: float = 0.5,
) -> Value:
    """[1, 2, 4 × priors]: the corners, as shares of the image's size, and then their variances."""
    if len(variance) not in (1, 4):
        raise Error(f"it takes one `variance` or four, not {len(variance)}")
    cells = ops.lengths(images(features))[2:]
    pixels = [ops.cast(n, FLOAT32) for n in both_sides("img", img_size, img_h, img_w) or ops.lengths(images(image))[2:]]
    spread = [whole / ops.cast(count, FLOAT32) for whole, count in zip(pixels, cells, strict=True)]
    steps = both_sides("step", step, step_h, step_w) or spread
    rows, columns = ((ops.cell_numbers(count) + offset) * each for count, each in zip(cells, steps, strict=True))
    centres = ops.stack([ops.broadcast_to(each, cells) for each in (columns, rows[:, None])], -1)[:, :, None]
    halves = ops.cast(ops.constant(_prior_sizes(min_size, max_size, aspect_ratio, flip), FLOAT64), FLOAT32) / 2
    corners = ops.concatenate([centres - halves, centres + halves], -1) / ops.stack(pixels[::-1] * 2)
    corners = ops.clip(corners, 0, 1) if clip else corners
    variances = ops.broadcast_to(ops.constant(variance, FLOAT32), ops.lengths(corners))
    return ops.merge_axes(ops.stack([corners, variances]), 1, 5)[None]


def _decoded(priors: Value, offsets: Value, coding: Coding) -> Value:
    sizes = detection.box_sizes(priors)
    if coding == "CORNER":
        return priors + offsets
    if coding == "CORNER_SIZE":
        return priors + offsets * ops.concatenate([sizes, sizes], -1)
    centres = offsets[..., :2] * sizes + (priors[..., :2] + sizes / 2)
    return detection.corners_of(ops.concatenate([centres, ops.exp(offsets[..., 2:]) * sizes], -1))


def _ranks(groups: Value) -> Value:
    """Each entry's place among its equals, in a vector that never falls."""
    places = ops.arange(0, ops.length(groups, 0))
    before = ops.concatenate([ops.constant([-1], INT64), groups])[:-1]
    starts = ops.not_equal(groups, before)
    return places - ops.take(ops.compress(places, starts), ops.accumulate(ops.cast(starts, INT64), 0) - 1)


@translator("DetectionOutput", ignore=["visualize", "visualize_threshold", "save_file"])
def detection_output(
    locations: Value,
    confidences: Value,
    priors: Value,
    /,
    *,
    num_classes: int,
    share_location: bool = True,
    background_label_id: int = 0,
    code_type: Coding = "CORNER",
    variance_encoded_in_target: bool = False,
    confidence_threshold: float = 0,
    nms_threshold: float = 0.3,
    eta: Literal[1] = 1,
    top_k: int = -1,
    keep_top_k: int = -1,
    clip: bool = False,
) -> Value:
    """[1, 1, rows, 7]: the image, class, score and corners of each detection, by image and then by falling score.

    There are `keep_top_k` rows for each image in all, of which the spare ones come last and hold zeros.
    """
    batch, count = ops.length(locations, 0), ops.length(priors, 2) // 4
    anchors, variances = (ops.reshape(priors[0, part], [count, 1, 4]) for part in range(2))
    offsets = ops.reshape(locations, [batch, count, 1 if share_location else num_classes, 4])
    boxes = _decoded(anchors, offsets if variance_encoded_in_target else offsets * variances, code_type)
    boxes = ops.clip(boxes, 0, 1) if clip else boxes

    # Each class of each image has its own candidates: [images, classes, candidates].
    scores = ops.swapaxes(ops.reshape(confidences, [batch, count, num_classes]), 1, 2)
    labels = ops.arange(0, num_classes)[:, None]
    is_candidate = (scores > confidence_threshold) & ops.not_equal(labels, background_label_id)
    scores = ops.where(is_candidate, scores, -math.inf)
    scores, chosen = ops.top_k(scores, ops.minimum(ops.cast(count, INT64), top_k) if top_k > 0 else count)
    owners, classes, places = ops.index_columns(ops.argwhere(scores > -math.inf))
    scores, chosen = (ops.pick(each, [owners, classes, places]) for each in (scores, chosen))
    boxes = ops.pick(boxes, [owners, chosen, ops.full_like(classes, 0) if share_location else classes])
    groups = owners * num_classes + classes
    kept = detection.non_max_suppression(boxes, scores, nms_threshold, rule=_AS_GIVEN, groups=groups).indices

    kept = ops.take(kept, ops.argsort(ops.take(scores, kept), descending=True))
    kept = ops.take(kept, ops.argsort(ops.take(owners, kept)))
    columns = ops.stack([ops.cast(owners, FLOAT32), ops.cast(classes, FLOAT32), scores], 1)
    table = ops.concatenate([columns, boxes], 1)
    if keep_top_k < 0:
        return ops.take(table, kept)[None, None]
    rows = ops.take(table, ops.compress(kept, _ranks(ops.take(owners, kept)) < keep_top_k))
    room = ops.full([batch * keep_top_k, 7], 0, FLOAT32)
    return ops.scatter(room, [ops.arange(0, ops.length(rows, 0))], rows)[None, None]
