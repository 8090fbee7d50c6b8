"""Fourier transforms and the mel scale, as the front ends of audio models use them.

A complex number is a last axis of length 2, and a real one a last axis of length 1.
"""

from __future__ import annotations

from frontends.onnx.element_types import FLOAT, dtype_of
from frontends.onnx.ops.operands import scalar, size_in
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops import Size
from ngcore.ops.fourier import fourier
from ngcore.support.dtypes import FLOAT64
from ngcore.support.errors import ShapeError


@translator("DFT")
def dft_by_attribute(
    x: Value, dft_length: Value | None = None, *, axis: int = 1, inverse: bool = False, onesided: bool = False
) -> Value:
    return dft(x, dft_length, axis, inverse=inverse, onesided=onesided)


@translator("DFT", since=20)
def dft(
    x: Value, dft_length: Value | None = None, axis: int = -2, *, inverse: bool = False, onesided: bool = False
) -> Value:
    if (axis := position(axis, x.rank)) == x.rank - 1:
        raise ShapeError("its last axis holds the real and imaginary parts, and cannot be transformed")
    given = ops.length(x, axis)
    size = size_in(dft_length) if dft_length is not None else 2 * (given - 1) if inverse and onesided else given
    signal = ops.after(_complex(ops.moveaxis(x, axis, -2)), ops.at_least(given, 1, "its signal is empty"))
    if inverse and onesided:
        if ops.known_length(x, -1) != 2:
            raise ShapeError(f"half a spectrum must be complex, and is {list(x.axes)}")
        y = fourier(_mirrored(_fitted(signal, size // 2 + 1), size), inverse=True)[..., :1]
    else:
        y = fourier(_fitted(signal, size), inverse)
        y = _fitted(y, size // 2 + 1) if onesided else y
    return ops.moveaxis(y, -2, axis)


@translator("STFT")
def stft(
    signal: Value,
    frame_step: int,
    window: Value | None = None,
    frame_length: int | None = None,
    *,
    onesided: bool = True,
) -> Value:
    # The specification wants a last axis for the real part. Exporters leave it out, and onnxruntime lets them.
    signal = signal[..., None] if signal.rank == 2 else signal
    if signal.rank != 3:
        raise ShapeError(f"its signal must be [batch, samples] or [batch, samples, 1 or 2], not {list(signal.axes)}")
    if frame_length is None:
        frame_length = ops.known_length(signal, 1) if window is None else ops.known_length(window, 0)
    frames = ops.swapaxes(ops.patches(ops.widened(signal), ops.window([frame_length], frame_step), [1]), -2, -1)
    spectra = fourier(_complex(ops.scale_and_shift(frames, window, None, axis=2)))
    return ops.cast(_fitted(spectra, frame_length // 2 + 1) if onesided else spectra, signal.dtype)


def _complex(signal: Value) -> Value:
    return ops.pad(signal, [0], [1], axes=[-1]) if ops.known_length(signal, -1) == 1 else signal


def _fitted(signal: Value, size: Size) -> Value:
    """Cut short, or filled up with zeros."""
    return ops.pad(signal, [0], [size - ops.length(signal, -2)], axes=[-2])


def _mirrored(half: Value, size: Size) -> Value:
    """The whole spectrum of a real signal, whose upper bins are the conjugates of the lower."""
    upper = ops.flip(ops.slice_axis(half, -2, 1, (size + 1) // 2), -2)
    return ops.concatenate([half, upper * ops.constant([1, -1], half.dtype)], -2)


@translator("MelWeightMatrix")
def mel_weight_matrix(
    num_mel_bins: Value,
    dft_length: Value,
    sample_rate: Value,
    lower_edge_hertz: Value,
    upper_edge_hertz: Value,
    *,
    output_datatype: int = FLOAT,
) -> Value:
    bands, size, rate, lower, upper = (
        ops.cast(scalar(each), FLOAT64)
        for each in (num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz)
    )
    # The mel scale is log(1 + f / 700), up to a factor that cancels.
    low, high = ops.log1p(lower / 700), ops.log1p(upper / 700)
    hertz = 700 * ops.expm1(low + ops.arange(0, bands + 2) * ((high - low) / (bands + 2)))
    edges = (size + 1) * hertz // rate
    left, centre, right, bins = edges[:-2], edges[1:-1], edges[2:], ops.arange(0, size // 2 + 1)[:, None]
    slopes = ops.where(bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre))
    return ops.cast(ops.where(bins == centre, 1, ops.maximum(slopes, 0)), dtype_of(output_datatype))
