"""Caffe2's operators, by family."""

from frontends.caffe2.ops import (
    activations,
    checks,
    control,
    convolutions,
    detection,
    elementwise,
    fills,
    gathering,
    images,
    int8,
    int8_layers,
    keypoints,
    losses,
    normalization,
    pooling,
    products,
    recurrence,
    reductions,
    rowwise,
    segments,
    sequences,
    shapes,
)
from frontends.caffe2.ops.base import REGISTRY

__all__ = ["REGISTRY"]
