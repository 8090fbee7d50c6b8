"""The features that keyword spotters take from sound. They are computed in float64 and rounded once."""

from __future__ import annotations

import math

import numpy as np

from ngcore.ir.composites import composite
from ngcore.ir.graph import Value, constant
from ngcore.ops.checks import after, check
from ngcore.ops.creation import arange
from ngcore.ops.elementwise import cast, floor, log, log1p, maximum, minimum, sqrt, where
from ngcore.ops.fourier import fourier
from ngcore.ops.gathering import take
from ngcore.ops.products import matmul
from ngcore.ops.shapes import length, reshape, transpose, with_rank
from ngcore.ops.slicing import pad
from ngcore.support.dtypes import FLOAT64, INT64
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_tensor

_QUIETEST = 1e-12


def spectrogram(samples: Value, window: int, stride: int, squared: bool) -> Value:
    """From [sample, channel] to [channel, frame, bin], through a periodic Hann window padded to a power of two."""
    samples = with_rank(samples, "the sound", 2)
    if window < 2 or stride < 1:
        raise ShapeError(f"it needs a window of 2 or more and a stride of 1 or more, not {window} and {stride}")
    size = 1 << (window - 1).bit_length()
    require_tensor([size], FLOAT64.itemsize, "a window")
    count = maximum(cast((length(samples, 0) + (stride - window)) // stride, INT64), 0)
    frames = take(transpose(samples), arange(0, count)[:, None] * stride + arange(0, window), 1)
    frames = cast(frames, FLOAT64) * constant(np.hanning(window + 1)[:-1])
    pairs = fourier(pad(frames[..., None], [0, 0], [size - window, 1], axes=[2, 3]))[:, :, : size // 2 + 1]
    power = cast(pairs[..., 0] * pairs[..., 0] + pairs[..., 1] * pairs[..., 1], samples.dtype)
    return power if squared else sqrt(power)


@composite
def mel_bands(power: Value, rate: Value, *, lowest: float, highest: float, bands: int) -> Value:
    """The magnitudes under triangles that are evenly spaced in mels. One node, which shows what `rate` stands for."""
    bins = cast(arange(0, length(power, -1)), FLOAT64)[:, None]
    spacing = 0.5 * cast(rate, FLOAT64) / cast(length(power, -1) - 1, FLOAT64)
    edges = np.linspace(math.log1p(lowest / 700), math.log1p(highest / 700), bands + 2)
    heights = (log1p(bins * spacing / 700) - constant(edges[:-2])) / (edges[1] - edges[0])
    is_used = (bins >= floor(1.5 + lowest / spacing)) & (bins <= floor(highest / spacing))
    return matmul(sqrt(cast(power, FLOAT64)), where(is_used, maximum(minimum(heights, 2 - heights), 0), 0))


def mfcc(power: Value, rate: Value, lowest: float, highest: float, bands: int, count: int) -> Value:
    """The first `count` mel-frequency cepstral coefficients of a squared spectrogram, [channel, frame, bin]."""
    power, rate = with_rank(power, "the spectrogram", 3), reshape(rate, [])
    if not 0 <= lowest < highest < math.inf or not 1 <= count <= bands:
        raise ShapeError(f"it cannot take {count} coefficients from {bands} bands of {lowest:g} to {highest:g} Hz")
    require_tensor([bands, count], FLOAT64.itemsize, "a cosine transform")
    bins = cast(length(power, -1), INT64)
    is_sound = check((rate > 0) & (bins > 1), "it needs a positive rate and 2 bins or more, not {} and {}", rate, bins)
    energies = log(maximum(mel_bands(power, rate, lowest=lowest, highest=highest, bands=bands), _QUIETEST))
    cosines = math.sqrt(2 / bands) * np.cos(np.outer(np.arange(bands) + 0.5, np.arange(count)) * math.pi / bands)
    # Bands that reach past the last bin give zeros in TensorFlow and in TensorFlow Lite.
    fits = floor(highest / (0.5 * cast(rate, FLOAT64) / cast(bins - 1, FLOAT64))) < cast(bins, FLOAT64)
    return after(cast(where(fits, matmul(energies, constant(cosines)), 0), power.dtype), is_sound)
