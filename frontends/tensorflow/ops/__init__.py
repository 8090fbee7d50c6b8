"""TensorFlow's operators, by family."""

from frontends.tensorflow.ops import (
    activations,
    blocks,
    convolutions,
    creation,
    elementwise,
    gathering,
    matrices,
    normalization,
    passthrough,
    pooling,
    reductions,
    resizing,
    segments,
    shapes,
    slicing,
    spectra,
    variables,
)
from frontends.tensorflow.ops.registry import REGISTRY

__all__ = ["REGISTRY"]
