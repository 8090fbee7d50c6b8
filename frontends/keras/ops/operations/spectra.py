"""Fourier transforms of a last axis. Keras holds a complex tensor as its real and its imaginary part."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from frontends.keras.ops.operands import function
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.fourier import fourier
from ngcore.support.dtypes import FLOAT64, INT64
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_tensor

# The share of the constant in each raised cosine.
_WINDOWS = {"hann": 0.5, "hamming": 0.54}


@function("ExtractSequences")
def frames(x: Value, sequence_length: int, sequence_stride: int) -> Value:
    count = ops.maximum(ops.cast((ops.length(x, -1) - sequence_length) // sequence_stride + 1, INT64), 0)
    return ops.take(x, ops.arange(0, count)[:, None] * sequence_stride + ops.arange(0, sequence_length), -1)


@function("FFT")
def fft(parts: Any, axis: Literal[-1] = -1) -> list[Value]:
    pairs = fourier(ops.stack(parts, -1))
    return [pairs[..., 0], pairs[..., 1]]


@function("RFFT")
def rfft(x: Value, fft_length: int | None = None) -> list[Value]:
    count = ops.length(x, -1) if fft_length is None else fft_length
    pairs = fourier(ops.pad(x[..., None], [0, 0], [count - ops.length(x, -1), 1], axes=[-2, -1]))
    return [pairs[..., : count // 2 + 1, part] for part in (0, 1)]


def _taper(name: str, count: int) -> Any:
    """TensorFlow's periodic window is the symmetric one if its length is odd."""
    require_tensor([count], FLOAT64.itemsize, "a window")
    angles = 2 * np.pi * np.arange(count) / max(count - count % 2, 1)
    return _WINDOWS[name] - (1 - _WINDOWS[name]) * np.cos(angles) if count > 1 else np.ones(count)


@function("STFT")
def stft(
    x: Value,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Literal["hann", "hamming"] | None = None,
    center: bool = True,
) -> list[Value]:
    if (spare := fft_length - sequence_length) < 0:
        raise ShapeError(f"a window of {sequence_length} does not fit a transform of length {fft_length}")
    if center:
        x = ops.pad(x, [fft_length // 2], [fft_length // 2], "reflect", axes=[-1], mirror_once=True)
    pieces = frames(x, fft_length, sequence_stride)
    if window:
        pieces *= ops.pad(ops.constant(_taper(window, sequence_length), x.dtype), [spare // 2], [spare - spare // 2])
    return rfft(pieces)
