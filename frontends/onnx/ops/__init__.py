"""Translators for ONNX's operators, by family."""

from frontends.onnx.ops import (
    activations,
    control,
    convolutions,
    creation,
    definitions,
    detection,
    elementwise,
    features,
    indexing,
    losses,
    microsoft,
    normalization,
    pooling,
    products,
    quantization,
    random,
    recurrence,
    reductions,
    resizing,
    sampling,
    sequences,
    shapes,
    signals,
)
from frontends.onnx.ops.registry import REGISTRY

__all__ = ["REGISTRY"]
