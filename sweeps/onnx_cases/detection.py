"""Suppression, and pooling over regions."""

import numpy as np


def _boxes(case, shape, size):
    corners = case.numbers.uniform(-1, size, [*shape, 2])
    boxes = np.concatenate([corners, corners + case.numbers.uniform(0, size, [*shape, 2])], -1)
    return (boxes.round() if case.flag() else boxes).astype("float32")


def _regions(case, boxes):
    """onnxruntime converts their corners to integers, whatever they are, and takes an image without cells."""
    name = case.feed(boxes)
    case.hardship.empty_only_first_axes()
    if case.hardship.kind != "empty":
        case.hardship.mark_setting(name)
    return name


def suppression(case):
    batch, classes, count = case.between(1, 3), case.between(1, 3), case.between(1, 12)
    centred = case.maybe(1)
    boxes = _boxes(case, [batch, count], 6)
    case.node(
        "NonMaxSuppression",
        case.feed(boxes if centred or case.flag() else boxes[..., [2, 1, 0, 3]]),
        case.feed(case.values([batch, classes, count]).round(case.pick(0, 3))),
        case.setting(case.pick(None, [0], [2], 5, [2**62])),
        case.setting(case.maybe([case.pick(0, 0.25, 0.5, 1)]), "float32"),
        case.setting(case.maybe([case.pick(0, -0.5)]), "float32"),
        center_point_box=centred,
    )


def roi_align(case):
    case.hardship.avoid("nan", "infinity")  # A sample outside the image reads some cell, with a weight of 0.
    shape, count = case.integers(2, 1, 3) + case.integers(2, 1, 8), case.between(1, 4)
    case.node(
        "RoiAlign",
        case.data(shape),
        _regions(case, _boxes(case, [count], 8)),
        case.setting(case.integers(count, 0, shape[0] - 1)),
        coordinate_transformation_mode=case.maybe(case.pick("half_pixel", "output_half_pixel"), since=16),
        mode=case.pick(None, "avg", "max"),
        output_height=case.maybe(case.between(1, 3)),
        output_width=case.maybe(case.between(1, 3)),
        sampling_ratio=case.maybe(case.between(0, 3)),
        spatial_scale=case.maybe(case.pick(0.5, 0.3)),
    )


def roi_pool(case):
    shape, count = case.integers(2, 1, 3) + case.integers(2, 1, 8), case.between(1, 4)
    rois = np.column_stack([case.integers(count, 0, shape[0] - 1), _boxes(case, [count], 8)]).astype("float32")
    case.node(
        "MaxRoiPool",
        case.data(shape),
        _regions(case, rois),
        pooled_shape=case.integers(2, 1, 3),
        spatial_scale=case.maybe(case.pick(0.5, 0.3)),
    )


FAMILIES = [suppression, roi_align, roi_pool]
