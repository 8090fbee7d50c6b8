"""Translators for ONNX's operators, by family."""

from frontends.onnx.ops import (
    activations,
    convolutions,
    creation,
    definitions,
    elementwise,
    indexing,
    losses,
    normalization,
    pooling,
    products,
    random,
    reductions,
    resizing,
    sampling,
    shapes,
    signals,
)
from frontends.onnx.ops.registry import REGISTRY

__all__ = ["REGISTRY"]
