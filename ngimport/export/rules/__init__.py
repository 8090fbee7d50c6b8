"""What each primitive and composite is in ONNX. Families that recognise several nodes as one come first."""

from ngimport.export.rules import (
    activations,
    bits,
    checks,
    control,
    convolutions,
    decoding,
    elementwise,
    indexing,
    lists,
    normalization,
    pooling,
    products,
    quantization,
    recurrence,
    reductions,
    regions,
    resizing,
    segments,
    shapes,
    signals,
    suppression,
    tail_accuracy,
)
from ngimport.export.selection.sites import Rules

_FUSING = (tail_accuracy, activations, convolutions, products, normalization, signals)
_PLAIN = (bits, control, elementwise, indexing, lists, pooling, recurrence, reductions, regions, resizing, segments)

RULES = Rules.joined(
    *(family.rule for family in (*_FUSING, *_PLAIN, checks, decoding, quantization, shapes, suppression))
)
