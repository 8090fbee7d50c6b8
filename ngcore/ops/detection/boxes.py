"""Arithmetic on boxes, which are (x1, y1, x2, y2) along the last axis. Other axes broadcast.

With `plus_one` the corners are pixels that both belong to the box, so its width is x2 - x1 + 1.
"""

from __future__ import annotations

import math

from ngcore.ir.graph import Value
from ngcore.ops.elementwise import exp, maximum, minimum
from ngcore.ops.shapes import concatenate, with_length

# Detectron's cap, which lets an anchor of 16 pixels grow to 1000.
LARGEST_LOG_GROWTH = math.log(1000 / 16)


def checked_boxes(boxes: Value) -> Value:
    return with_length(boxes, -1, 4, "a box has {} coordinates, and {} are expected")


def _pairs(boxes: Value) -> tuple[Value, Value]:
    boxes = checked_boxes(boxes)
    return boxes[..., :2], boxes[..., 2:]


def box_sizes(boxes: Value, plus_one: bool = False) -> Value:
    """(width, height) along the last axis."""
    low, high = _pairs(boxes)
    return high - low + int(plus_one)


def corners_of(centred: Value) -> Value:
    """Boxes from (x of the centre, y of the centre, width, height)."""
    centres, sizes = _pairs(centred)
    return concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def decode_boxes(anchors: Value, deltas: Value, plus_one: bool = False) -> Value:
    """R-CNN's regression: (dx, dy) moves the centre by so many sizes, and (dw, dh) is the logarithm of the growth.

    Growth is capped at `LARGEST_LOG_GROWTH`. A model that weights its deltas divides them first.
    """
    sizes, (shifts, growth) = box_sizes(anchors, plus_one), _pairs(deltas)
    centres = shifts * sizes + (anchors[..., :2] + 0.5 * sizes)
    halves = 0.5 * (exp(minimum(growth, LARGEST_LOG_GROWTH)) * sizes)
    return concatenate([centres - halves, centres + halves - int(plus_one)], -1)


def clip_boxes(boxes: Value, image_sizes: Value, plus_one: bool = False) -> Value:
    """Move corners into an image whose (width, height) is along the last axis of `image_sizes`."""
    limits = concatenate([image_sizes, image_sizes], -1) - int(plus_one)
    return maximum(minimum(checked_boxes(boxes), limits), 0)
