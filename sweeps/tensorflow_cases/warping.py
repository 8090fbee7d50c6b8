"""Colours, projective transforms and glimpses."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2


def colors(draw):
    operator = draw.choice("RGBToHSV HSVToRGB AdjustHue AdjustSaturation AdjustContrastv2")
    if operator != "AdjustContrastv2":
        draw.hardship.avoid("nan", "infinity", "overflow")  # Each kernel's comparisons take them another way.
    pixels = draw.random.uniform(draw.choice([0, 0, -0.5]), 1, [*draw.shape(2, 4, 3), 3])
    # Coarse ones have ties and greys.
    images = draw.fed(np.float32(np.round(pixels * 2) / 2 if draw.chance(0.3) else pixels))
    if operator == "RGBToHSV":
        draw.differentiated = []  # TensorFlow's gradient of the hue is not its derivative.
    amount = {"AdjustHue": "delta", "AdjustSaturation": "scale", "AdjustContrastv2": "contrast_factor"}.get(operator)
    number = draw.random.uniform(-1, 1) if amount == "delta" else draw.random.uniform(-0.5, 3)
    return draw.op(operator, images=images, **({amount: draw.setting(number, "float32")} if amount else {}))


def projective(draw):
    shape, dtype = draw.integers(4, 1, 6), draw.choice("float32 float32 float64 uint8")
    spread = np.array([0.5, 0.5, 4, 0.5, 0.5, 4, 0.02, 0.02])
    rows = np.eye(3).ravel()[:8] + spread * draw.random.standard_normal([draw.choice([1, shape[0]]), 8])
    # In eighths, the places often lie exactly on a pixel or between two, and integers round the same way anywhere.
    transforms = draw.fed(
        np.float32(np.round(rows * 8) / 8 * (spread > 0.1) if dtype == "uint8" or draw.chance() else rows)
    )
    draw.hardship.mark_setting(transforms)
    draw.held.add(transforms.op.name)
    draw.differentiated = []  # TensorFlow warps the gradient by the inverse transform, which is no derivative.
    images, interpolation = draw.input(shape, dtype), draw.choice("NEAREST BILINEAR")
    size = draw.setting(draw.integers(2, 1, 7), "int32")
    if not IS_VERSION_2:
        from tensorflow.contrib import image

        return image.transform(
            tf.ensure_shape(images, [None] * 4), tf.ensure_shape(transforms, [None, 8]), interpolation, size
        )
    version = draw.choice("V2 V3")
    return draw.op(
        "ImageProjectiveTransform" + version,
        images=images,
        transforms=transforms,
        output_shape=size,
        interpolation=interpolation,
        fill_mode=draw.choice("CONSTANT NEAREST REFLECT WRAP"),
        **({"fill_value": draw.setting(7, "float32")} if version == "V3" else {}),
    )


def glimpses(draw):
    draw.hardship.avoid("empty")
    shape, normalized = [draw.integer(1, 3), *draw.integers(2, 4, 7), 2], draw.chance()
    offsets = draw.fed(np.float32(draw.random.uniform(-1, 1, [shape[0], 2]) * (1 if normalized else 5)))
    draw.hardship.mark_setting(offsets)
    return draw.op(
        draw.choice("ExtractGlimpse ExtractGlimpseV2"),
        input=draw.input(shape),
        size=draw.setting(draw.integers(2, 1, 4), "int32"),
        offsets=offsets,
        centered=draw.chance(),
        normalized=normalized,
        uniform_noise=False,
        noise="zero",
    )


def resampler(draw):
    from tensorflow.contrib.resampler import resampler

    draw.hardship.avoid("nan", "infinity", "overflow", "empty")
    shape = draw.integers(4, 1, 5)
    places = draw.random.uniform(-2, 6, [shape[0], *draw.shape(1, 2, 3), 2])
    return resampler(draw.input(shape), draw.fed(np.float32(places)))


def boxes(draw):
    draw.hardship.avoid("nan", "infinity", "overflow", "misfit")
    batch, count = draw.integer(1, 2), draw.integer(0, 12)
    if draw.chance(0.4):
        return draw.op(
            "NonMaxSuppressionWithOverlaps",
            # TensorFlow 1.15 repeats a box that does not overlap itself.
            overlaps=draw.fed(np.float32(np.where(np.eye(count), 1, draw.array([count, count])))),
            scores=draw.input([count]),
            max_output_size=draw.setting(draw.integer(0, 6), "int32"),
            overlap_threshold=0.7,
            score_threshold=-0.5,
        )
    images = draw.input([batch, *draw.integers(2, 1, 8), draw.choice([1, 3, 4])])
    corners = draw.fed(np.float32(draw.random.uniform(-0.4, 1.4, [batch, count, 4])))
    if draw.chance():
        return draw.op("DrawBoundingBoxes", images=images, boxes=corners)
    return draw.op("DrawBoundingBoxesV2", images=images, boxes=corners, colors=draw.input([draw.integer(0, 3), 4]))


FAMILIES = [colors, projective, projective, glimpses, boxes] + [resampler] * (not IS_VERSION_2)
