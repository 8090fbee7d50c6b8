"""Non-maximum suppression and crops."""

import numpy as np
from drawing import IS_VERSION_2


def boxes_of(draw, shape):
    """Many overlap, some reach beyond the image, and some have their corners swapped."""
    corners = draw.random.uniform(-0.1, 0.5, [*shape, 2])
    ends = corners + draw.random.uniform(-0.2, 0.8, [*shape, 2])
    boxes = draw.fed(np.concatenate([corners, ends], -1).astype("float32"))
    if draw.hardship.kind in ("nan", "infinity"):
        draw.hardship.mark_setting(boxes)  # What TensorFlow makes of such a corner depends on which of the four it is.
    return boxes


def suppression(draw):
    version, count = draw.integer(1, 5), draw.integer(0, 20)
    # TensorFlow 1.15 also drops a box whose overlap equals the threshold.
    overlap = draw.choice([0.2, 0.5, 1.0] + [0.0] * IS_VERSION_2)
    arguments = {"iou_threshold": overlap if version == 1 else draw.setting(overlap, "float32")}
    if version >= 3:
        arguments["score_threshold"] = draw.setting(draw.choice([-np.inf, -0.5, 0.0, 0.3]), "float32")
    if version >= 4:
        arguments["pad_to_max_output_size"] = draw.chance()
    if version == 5:
        sigma = draw.choice([0.0, 0.1, 0.5])
        arguments["soft_nms_sigma"] = draw.setting(sigma, "float32")
        if sigma:
            arguments["score_threshold"] = draw.choice([0.0, 0.3])
        if sigma and not IS_VERSION_2:
            # TensorFlow 1.15 applies the threshold to soft suppression too.
            arguments["iou_threshold"] = 1.0
    operator = "NonMaxSuppression" + ("V%d" % version) * (version > 1)
    limit = draw.setting(draw.integer(0, 12), "int32")
    return draw.op(
        operator, boxes=boxes_of(draw, [count]), scores=draw.input([count]), max_output_size=limit, **arguments
    )


def combined_suppression(draw):
    batch, count, classes = draw.integer(1, 3), draw.integer(1, 12), draw.integer(1, 3)
    return draw.op(
        "CombinedNonMaxSuppression",
        boxes=boxes_of(draw, [batch, count, draw.choice([1, classes])]),
        # TensorFlow ranks its own padding above scores of less than -1.
        scores=draw.fed(np.float32(draw.random.uniform(-1, 2, [batch, count, classes]))),
        max_output_size_per_class=draw.setting(draw.integer(1, 14), "int32"),
        max_total_size=draw.setting(draw.integer(1, 20), "int32"),
        iou_threshold=draw.setting(draw.choice([0.1, 0.5]), "float32"),
        score_threshold=draw.setting(draw.choice([-np.inf, 0.0, 1.5]), "float32"),
        pad_per_class=draw.chance(),
        clip_boxes=draw.chance(),
    )


def crops(draw):
    shape, count = draw.integers(4, 1, 6), draw.integer(0, 4)
    image, boxes = draw.input(shape, draw.choice("float32 float32 uint8 float64")), boxes_of(draw, [count])
    crop = draw.op(
        "CropAndResize",
        image=image,
        boxes=boxes,
        box_ind=draw.setting(draw.integers(count, 0, shape[0] - 1), "int32"),
        crop_size=draw.setting(draw.integers(2, 1, 5), "int32"),
        method=draw.choice("bilinear nearest"),
        extrapolation_value=draw.choice([0.0, 7.0]),
    )
    if crop.op.get_attr("method") == b"nearest":
        draw.held.add(boxes.op.name)  # TensorFlow gives them the gradient of a bilinear crop.
    return crop


FAMILIES = [suppression, suppression, combined_suppression, crops]
