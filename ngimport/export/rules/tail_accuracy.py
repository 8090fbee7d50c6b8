"""Keeping the digits of a sigmoid's or a normal distribution's tail, where they can matter.

onnxruntime's Sigmoid errs by 1e-7 whatever its result, and so does `1 - Erf`. That is nothing to a gate or to the next
layer's sums, and everything to a logarithm, a ranking or a user who reads a probability. The longer forms are written
only for those.
"""

from __future__ import annotations

import math

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Node, Value
from ngcore.ops.activations import LOG_SOFTMAX, SOFTMAX
from ngcore.ops.convolutions import CONVOLUTION, CONVOLUTION_TRANSPOSE
from ngcore.ops.normalization import BATCH_NORM, STANDARDIZE
from ngcore.ops.products import MATMUL
from ngcore.ops.quantization.block_weights import BLOCK_QUANTIZED_MATMUL
from ngcore.ops.recurrence import RECURRENT
from ngcore.ops.shapes import LENGTH
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

# These add a value up with others of its kind, see no difference between tiny numbers, or read no elements.
_BLIND = (
    *(CONVOLUTION, CONVOLUTION_TRANSPOSE, MATMUL, BLOCK_QUANTIZED_MATMUL, RECURRENT, BATCH_NORM, STANDARDIZE),
    *(ops.exp, ops.sigmoid, SOFTMAX, LOG_SOFTMAX),
    LENGTH,
)
_MAGNIFYING = (ops.log, ops.power, ops.sqrt)
# From here on, `1 - erf` has fewer than five digits.
_TAIL_START = 1.5
_STEP, _STEPS = 0.25, 26


def _is_blind(reader: Node, site: Site) -> bool:
    is_gate = site.is_in_body and reader.primitive is ops.multiply and not any(x.is_static for x in reader.inputs)
    return is_gate or reader.primitive in _BLIND


def _tail_can_matter(site: Site) -> bool:
    """Whether its value can reach an output, a logarithm or a decision without meeting a layer that mixes it in."""
    seen, waiting = {site.value}, [site.value]
    while waiting:
        # A value that a rule has made has no readers on record, and counts as an output.
        for reader in site.readers.get(waiting.pop(), [None]):
            if reader and _is_blind(reader, site):
                continue
            if not reader or reader.primitive in _MAGNIFYING or (result := reader.outputs[0]).dtype.kind in "biu":
                return True
            if result not in seen:
                seen.add(result)
                waiting.append(result)
    return False


@rule(ops.sigmoid)
def sigmoid(site: Site, x: Value) -> Value | None:
    return ops.cast(1 / (1 + ops.exp(-ops.widened(x))), x.dtype) if _tail_can_matter(site) else None


@rule(ops.erfc)
def erfc(site: Site, x: Value) -> Value | None:
    """For x > 0 it is x·exp(-x²)/π times the integral of exp(-t²)/(t² + x²), for which the trapezoidal rule excels."""
    if not _tail_can_matter(site):
        return None
    wide, places = ops.widened(x), _STEP * np.arange(_STEPS)
    weights = np.exp(-(places**2)) * np.where(places > 0, 2, 1) * (_STEP / math.pi)
    # Beyond 30 it is 0 even in float64.
    far = ops.minimum(wide, 30)
    squared = ops.square(far)
    tail = far * ops.exp(-squared) * ops.sum(weights / (squared[..., None] + places**2), -1)
    return ops.cast(ops.where(wide > _TAIL_START, tail, 1 - ops.erf(wide)), x.dtype)
