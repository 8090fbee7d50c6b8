"""Spectrograms."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from frontends.keras.config.layers import Layer
from frontends.keras.ops.operations.networks import EPSILON, Padding, conv
from frontends.keras.ops.operations.spectra import stft
from frontends.keras.ops.registry import translator
from frontends.keras.ops.windows import DataFormat
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, FLOAT64
from ngcore.support.limits import require_tensor


def _mel_triangles(bins: int, bands: int, rate: float, lowest: float, highest: float) -> Any:
    require_tensor([bins, bands], FLOAT64.itemsize, "a mel filter bank")
    edges = np.linspace(math.log1p(lowest / 700), math.log1p(highest / 700), bands + 2)
    heights = (np.log1p(np.linspace(0, rate / 2, bins) / 700)[:, None] - edges[:-2]) / (edges[1] - edges[0])
    return np.maximum(np.minimum(heights, 2 - heights), 0)


@translator("MelSpectrogram", since=300)
def mel_spectrogram(
    x: Value,
    *,
    fft_length: int,
    sequence_stride: int,
    sequence_length: int | None = None,
    window: Literal["hann", "hamming"] | None = None,
    sampling_rate: float,
    num_mel_bins: int,
    min_freq: float,
    max_freq: float | None = None,
    power_to_db: bool = True,
    top_db: float = 80.0,
    mag_exp: float = 2.0,
    min_power: float = 1e-10,
    ref_power: float = 1.0,
    layer: Layer,
) -> Value:
    """The floor of `top_db` lies below the loudest cell of the whole batch."""
    x = ops.cast(x, FLOAT64 if layer.compute_dtype == FLOAT64 else FLOAT32)
    real, imaginary = stft(x, sequence_length or fft_length, sequence_stride, fft_length, window)
    power = ops.square(real) + ops.square(imaginary)
    triangles = _mel_triangles(
        fft_length // 2 + 1, num_mel_bins, sampling_rate, min_freq, max_freq or sampling_rate / 2
    )
    y = ops.matmul(power if mag_exp == 2 else power ** (mag_exp / 2), ops.constant(triangles, x.dtype))
    if power_to_db:
        y = ops.log(ops.maximum(y, min_power)) * (10 / math.log(10)) - 10 * math.log10(max(abs(ref_power), min_power))
        y = ops.maximum(y, ops.max(y) - top_db)
    return ops.cast(ops.swapaxes(y, -1, -2), layer.compute_dtype)


def _kernels(layer: Layer) -> list[str]:
    mode = layer.config.get("mode")
    return [f"{mode}_kernel"] if mode in ("real", "imag") else ["real_kernel", "imag_kernel"]


def _from_parts(parts: list[Value], mode: str) -> Value:
    if mode in ("real", "imag", "stft"):
        return ops.concatenate(parts, -1)
    if mode == "angle":
        return ops.atan2(parts[1], parts[0])
    power = ops.square(parts[0]) + ops.square(parts[1])
    if mode == "psd":
        return power + ops.pad(power[..., 1:-1], [1], [1], axes=[-1])
    magnitude = ops.sqrt(ops.maximum(power, EPSILON))
    return magnitude if mode == "magnitude" else ops.log(magnitude)


# The stored kernels hold the window and the scaling.
@translator("STFTSpectrogram", since=300, weights=_kernels, ignore=["fft_length", "window", "periodic", "scaling"])
def stft_spectrogram(
    x: Value,
    *,
    weights: Any,
    mode: Literal["log", "magnitude", "psd", "real", "imag", "angle", "stft"],
    frame_length: int,
    frame_step: int | None = None,
    padding: Padding = "valid",
    expand_dims: bool = False,
    data_format: DataFormat = "channels_last",
) -> Value:
    is_last = data_format == "channels_last"
    x = ops.with_rank(x, "the sound", 3)
    x = ops.swapaxes(x, 1, 2) if is_last else x
    signals = ops.merge_axes(x, 0, 2)[..., None]
    parts = [conv(signals, kernel, (frame_step or frame_length // 2,), padding) for kernel in weights.values()]
    # [batch, channel, frame, bin]
    y = ops.split_axis(_from_parts(parts, mode), 0, ops.lengths(x)[:2])
    if expand_dims:
        return ops.transpose(y, (0, 2, 3, 1)) if is_last else y
    y = ops.merge_axes(ops.swapaxes(y, 2, 3), 1, 3)
    return ops.swapaxes(y, 1, 2) if is_last else y
