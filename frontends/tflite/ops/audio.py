"""The custom operators with which speech models start."""

from __future__ import annotations

from frontends.tflite.ops.registry import translator
from ngcore.ir.graph import Value
from ngcore.ops import audio


@translator("AudioSpectrogram")
def spectrogram(samples: Value, *, window_size: int, stride: int, magnitude_squared: bool = False) -> Value:
    return audio.spectrogram(samples, window_size, stride, magnitude_squared)


@translator("Mfcc")
def mfcc(
    power: Value,
    rate: Value,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    """The interpreter reads the limits as integers."""
    limits = int(lower_frequency_limit), int(upper_frequency_limit)
    return audio.mfcc(power, rate, *limits, filterbank_channel_count, dct_coefficient_count)
