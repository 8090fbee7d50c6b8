"""CNTK's primitive operators, by family. Its layers and most of its losses are blocks of these."""

from frontends.cntk.ops import (
    batches,
    convolution,
    criteria,
    cropping,
    elementwise,
    indexing,
    normalization,
    pooling,
    products,
    reductions,
    sampling,
    shapes,
)
from frontends.cntk.ops.registry import REGISTRY

__all__ = ["REGISTRY"]
