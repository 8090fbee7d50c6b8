"""CNTK's primitive operators, by family. Its layers and most of its losses are blocks of these."""

from frontends.cntk.ops import (
    batches,
    convolution,
    criteria,
    cropping,
    delays,
    elementwise,
    indexing,
    normalization,
    pooling,
    products,
    recurrent_stack,
    reductions,
    regions,
    sampling,
    selection,
    shapes,
)
from frontends.cntk.ops.registry import REGISTRY

__all__ = ["REGISTRY"]
