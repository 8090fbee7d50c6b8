"""Caffe2's operators, by family."""

from frontends.caffe2.ops import (
    activations,
    convolutions,
    elementwise,
    fills,
    gathering,
    images,
    losses,
    normalization,
    pooling,
    products,
    reductions,
    segments,
    shapes,
)
from frontends.caffe2.ops.base import REGISTRY

__all__ = ["REGISTRY"]
