"""Keypoint R-CNN's last step: from a heat map for each region and keypoint to a place in the image."""

from __future__ import annotations

from frontends.caffe2.ops.base import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import ShapeError

_LEAST_DETERMINANT = 1e-4
_LONGEST_STEP = 1.5


def _refined(heatmaps: Value, row: Value, column: Value) -> tuple[Value, Value, Value]:
    """The step (x, y) from a cell to the peak of the quadratic through it and its neighbours, and the height there."""
    mirrored = ops.pad(heatmaps, [1, 1], [1, 1], "reflect", axes=[2, 3])
    maps = [ops.indices_along(row, 0), ops.indices_along(row, 1)]

    def at(down: int, right: int) -> Value:
        return ops.pick(mirrored, [*maps, row + (1 + down), column + (1 + right)])

    centre, gx, gy = at(0, 0), (at(0, 1) - at(0, -1)) / 2, (at(1, 0) - at(-1, 0)) / 2
    xx, yy = at(0, -1) - 2 * centre + at(0, 1), at(-1, 0) - 2 * centre + at(1, 0)
    xy = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / 4
    determinant = xx * yy - xy * xy
    level = ops.absolute(determinant) < _LEAST_DETERMINANT
    dx, dy = (ops.where(level, 0, each / determinant) for each in (xy * gy - yy * gx, xy * gx - xx * gy))
    excess = ops.maximum(ops.maximum(ops.absolute(dx), ops.absolute(dy)) / _LONGEST_STEP, 1)
    dx, dy = dx / excess, dy / excess
    return dx, dy, centre + gx * dx + gy * dy + (xx * dx * dx + yy * dy * dy) / 2 + xy * dx * dy


@translator("HeatmapMaxKeypoint")
def heatmap_max_keypoint(heatmaps: Value, boxes: Value, *, should_output_softmax: bool = False) -> Value:
    """[regions, 4, keypoints]: each peak's x, y and height, and its cell's probability or else 0."""
    if (heatmaps.rank, boxes.rank) != (4, 2):
        raise ShapeError(f"it takes heat maps of rank 4 and a matrix of boxes, not {heatmaps.type} and {boxes.type}")
    size = ops.length(heatmaps, 2)
    heatmaps = ops.with_length(heatmaps, 3, size, "its heat maps must be square, and are {} wide and {} high")
    boxes = ops.with_length(boxes, 0, ops.length(heatmaps, 0), "there are {} boxes and heat maps for {}")
    cells = ops.merge_axes(heatmaps, 2, 4)
    peak = ops.argmax(cells, 2, keepdims=False)
    row, column = peak // size, peak % size
    dx, dy, height = _refined(heatmaps, row, column)

    def in_image(axis: int, cell: Value, step: Value) -> Value:
        start, end = boxes[:, axis, None], boxes[:, axis + 2, None]
        share = (ops.cast(cell, boxes.dtype) + 0.5 + step) / ops.cast(size, boxes.dtype)
        return start + share * ops.maximum(end - start, 1)

    probability = ops.max(ops.softmax(cells, [2]), 2) if should_output_softmax else ops.full_like(height, 0)
    return ops.stack([in_image(0, column, dx), in_image(1, row, dy), height, probability], 1)
