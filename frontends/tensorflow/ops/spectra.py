"""Complex numbers, and the Fourier transforms of a last axis with which audio models start."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from frontends.tensorflow.ops.elementwise import unary
from frontends.tensorflow.ops.operands import size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.complex_numbers import from_pairs, to_pairs
from ngcore.ops.fourier import fourier
from ngcore.support.dtypes import FLOAT64, INT64

# These only repeat the precision of the operand.
_PRECISIONS = ("Tout", "Treal", "Tcomplex")


def _conjugate(pairs: Value) -> Value:
    return pairs * ops.constant(np.array([1, -1]), pairs.dtype)


OF_COMPLEX: dict[str, Callable[[Value], Value]] = {
    "Real": lambda z: to_pairs(z)[..., 0],
    "Imag": lambda z: to_pairs(z)[..., 1],
    "Angle": lambda z: ops.atan2(to_pairs(z)[..., 1], to_pairs(z)[..., 0]),
    # In float64 the squares of float32 cannot overflow.
    "ComplexAbs": lambda z: ops.cast(ops.norm(ops.cast(to_pairs(z), FLOAT64), -1), to_pairs(z).dtype),
    "Conj": lambda z: from_pairs(_conjugate(to_pairs(z))),
    "FFT": lambda z: from_pairs(fourier(to_pairs(z))),
    "IFFT": lambda z: from_pairs(fourier(to_pairs(z), inverse=True)),
}
for _op, _operation in OF_COMPLEX.items():
    translator(_op, ignore=_PRECISIONS)(unary(_operation))


@translator("Complex", ignore=_PRECISIONS)
def complex_(real: Value, imaginary: Value) -> Value:
    return from_pairs(ops.where(ops.constant([True, False]), real[..., None], imaginary[..., None]))


def _fitted(x: Value, axis: int, length: ops.Size) -> Value:
    """Cropped, or filled with zeros if it is empty. It is TensorFlow's Python that pads a short signal."""
    given, needed = ops.cast(ops.length(x, axis), INT64), ops.cast(length, INT64)
    fits = ops.check((given == 0) | (given >= needed), "it has {} numbers to transform, and needs {}", given, needed)
    return ops.after(ops.pad(x, [0], [needed - given], axes=[axis]), fits)


@translator("RFFT", ignore=_PRECISIONS)
def real_fourier(x: Value, fft_length: Value) -> Value:
    length = size(fft_length)
    pairs = ops.pad(_fitted(x, -1, length)[..., None], [0], [1], axes=[-1])
    return from_pairs(fourier(pairs)[..., : length // 2 + 1, :])


@translator("IRFFT", ignore=_PRECISIONS)
def inverse_real_fourier(z: Value, fft_length: Value) -> Value:
    length = size(fft_length)
    half = _fitted(to_pairs(z), -2, length // 2 + 1)
    # A real signal's spectrum is its own conjugate mirror image.
    mirrored = _conjugate(ops.flip(half[..., 1 : (length + 1) // 2, :], -2))
    return fourier(ops.concatenate([half, mirrored], -2), inverse=True)[..., 0]
