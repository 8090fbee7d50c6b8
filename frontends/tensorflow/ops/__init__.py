"""TensorFlow's operators, by family."""

from frontends.tensorflow.ops import (
    activations,
    blocks,
    control,
    convolutions,
    creation,
    detection,
    elementwise,
    gathering,
    gradients,
    lists,
    matrices,
    normalization,
    passthrough,
    pooling,
    quantization,
    recurrence,
    reductions,
    resizing,
    segments,
    shapes,
    slicing,
    spectra,
    tables,
    variables,
)
from frontends.tensorflow.ops.registry import REGISTRY

__all__ = ["REGISTRY"]
