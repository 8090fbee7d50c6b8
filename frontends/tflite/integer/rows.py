"""Softmax and normalisation, along the last axis."""

from __future__ import annotations

import numpy as np

from frontends.tflite.integer.codes import centred, scaled
from frontends.tflite.integer.functions import interpolated, interpolation_table
from frontends.tflite.integer.gemmlowp import exp_of_negative, inverse_root, logarithm, reciprocal
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import StaticEncoding
from ngcore.ops.quantization.fixed_point import Multiplier, bit_length, high_product, narrowed, rounding_shift
from ngcore.support.dtypes import FLOAT64, INT64, extremes

# The bits before the point in a scaled distance from the row's maximum, and in a sum of exponentials.
_DISTANCE_BITS, _SUM_BITS = 5, 12


def _distances(x: Value) -> Value:
    x = ops.cast(x, np.int32)
    return ops.cast(ops.max(x, -1, keepdims=True) - x, INT64)


def _tables(own: StaticEncoding, beta: float) -> tuple[Value, Value]:
    """For each distance, its scaled negative and the exponential of that."""
    ratio = Multiplier.of(min(beta * float(own.scale) * (1 << 31 - _DISTANCE_BITS), (1 << 30) - 1.0))
    distances = ops.constant(np.arange(256))
    reach = ops.right_shift(ops.constant((1 << _DISTANCE_BITS) - 1 << 31 - _DISTANCE_BITS), ratio.exponent)
    exponents = ratio.times(-ops.minimum(distances, reach))
    exponentials = ops.where(distances <= reach, exp_of_negative(exponents, _DISTANCE_BITS), 0)
    return ops.where(distances <= reach, exponents, -(1 << 31)), exponentials


def _total(exponentials: Value, distances: Value) -> Value:
    return ops.sum(ops.take(rounding_shift(exponentials, _SUM_BITS), distances), -1, keepdims=True)


def softmax(x: Value, own: StaticEncoding, result: StaticEncoding, beta: float) -> Value:
    """The result's scale is fixed by its dtype, whatever the file states."""
    distances = _distances(x)
    if x.dtype == np.int16:
        return _softmax_16(scaled(-distances, float(own.scale * np.float32(beta)) / (10 / 65535)))
    _, exponentials = _tables(own, beta)
    inverse, excess = reciprocal(_total(exponentials, distances), _SUM_BITS)
    shares = high_product(ops.take(exponentials, distances), inverse)
    steps = rounding_shift(shares, excess + 31 - 8 * result.dtype.itemsize)
    return narrowed(steps + extremes(result.dtype)[0], result.dtype)


def _softmax_16(exponents: Value) -> Value:
    """They span -10 to 0 in 65535 steps."""
    exps = interpolation_table(ops.exp, 10 / 65535, 32767, 2 / 65535, FLOAT64)
    inverses = interpolation_table(lambda x: 1 / (1 + x), 1 / 65535, -32768, 2 / 65535, FLOAT64)
    exponentials = interpolated(exps, ops.maximum(exponents + 32767, -32768))
    total = ops.sum(exponentials, -1, keepdims=True)
    size = bit_length(total)
    normal = (ops.left_shift(total, 31 - size) + (1 << 13)) // (1 << 14) - (3 << 15)
    shares = exponentials * interpolated(inverses, ops.clip(normal, -32768, 32767))
    return ops.cast(ops.clip(rounding_shift(shares, size - 1), 0, 32767), np.int16)


def log_softmax(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    """The result spans -16 to 0."""
    distances, (exponents, exponentials) = _distances(x), _tables(own, 1)
    log_total = logarithm(_total(exponentials, distances), _SUM_BITS, _DISTANCE_BITS)
    steps = rounding_shift(ops.take(exponents, distances) - log_total, 31 - _DISTANCE_BITS - 4)
    return narrowed(steps + extremes(result.dtype)[1], result.dtype)


def l2_normalize(x: Value, own: StaticEncoding, result: StaticEncoding) -> Value:
    """The result spans -1 to 1."""
    x = centred(x, own)
    fraction, exponent = inverse_root(ops.sum(x * x, -1, keepdims=True))
    if result.dtype == np.uint8:
        return narrowed(Multiplier(fraction, exponent).times(128 * x) + 128, result.dtype)
    return narrowed(Multiplier(fraction, exponent + 7).times(x), result.dtype)
