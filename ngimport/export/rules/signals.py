"""The Fourier transform."""

from __future__ import annotations

import math

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.complex_numbers import FROM_PAIRS, TO_PAIRS
from ngcore.ops.fourier import FOURIER
from ngcore.support.dtypes import FLOAT64
from ngcore.support.errors import Unsupported
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()


# Up to this length a product is cheap, and more accurate than onnxruntime's DFT is where the length is no power of two.
_LONGEST_PRODUCT = 1024


@rule(FOURIER)
def by_operator(site: Site, x: Value, *, inverse: bool) -> Value | None:
    size = x.shape[-2]
    if site.opset < 17 or (isinstance(size, int) and size <= _LONGEST_PRODUCT and size.bit_count() > 1):
        return None
    signals = ops.merge_axes(x, 0, x.rank - 2)
    return ops.reshape(emit("DFT", [signals], signals.type, inverse=inverse or None), ops.lengths(x))


@rule(FOURIER)
def by_product(site: Site, x: Value, *, inverse: bool) -> Value:
    size = ops.cast(ops.length(x, -2), "int64")
    numbers = ops.arange(0, size)
    angles = ops.cast(numbers[:, None] * numbers % size, FLOAT64) * (2 * math.pi / ops.cast(size, FLOAT64))
    wide = ops.widened(x)
    cos, sin = ops.cast(ops.cos(angles), wide.dtype), ops.cast(ops.sin(angles if inverse else -angles), wide.dtype)
    real, imaginary = wide[..., 0], wide[..., 1]
    parts = [ops.matmul(real, cos) - ops.matmul(imaginary, sin), ops.matmul(real, sin) + ops.matmul(imaginary, cos)]
    y = ops.stack(parts, -1)
    return ops.cast(y / ops.cast(size, wide.dtype) if inverse else y, x.dtype)


@rule(TO_PAIRS, FROM_PAIRS)
def complex_numbers(site: Site, x: Value) -> Value:
    """`selection/complex_numbers.py` has done away with those that it can."""
    raise Unsupported("ONNX has no arithmetic on complex numbers")
