"""Dropout and noise, which do nothing unless the model itself calls them with training=True."""

from __future__ import annotations

import math
from typing import Any

from frontends.keras.config.layers import Layer
from frontends.keras.ops.calls import keep_mask
from frontends.keras.ops.registry import translator
from frontends.keras.ops.windows import DataFormat, layout_of, named, rank_of
from ngcore import ops
from ngcore.ir.graph import Value


def _is_kept(x: Value, rate: float, noise_shape: Any) -> Value:
    stated = [None] * x.rank if noise_shape is None else noise_shape
    shape = [ops.length(x, axis - len(stated)) if size is None else size for axis, size in enumerate(stated)]
    return ops.random_uniform(shape) >= rate


@translator("Dropout", mask=keep_mask)
def dropout(x: Value, *, rate: float = 0.0, noise_shape: Any = None, training: bool = False) -> Value:
    return ops.where(_is_kept(x, rate, noise_shape), x / (1 - rate), 0) if training and rate else x


@translator(*named("SpatialDropout{}"), mask=keep_mask, ignore=["noise_shape"])
def spatial_dropout(
    x: Value, *, rate: float = 0.0, data_format: DataFormat = "channels_last", training: bool = False, layer: Layer
) -> Value:
    spatial = layout_of(x, rank_of(layer), data_format).spatial
    return dropout(x, rate=rate, noise_shape=[1 if i in spatial else None for i in range(x.rank)], training=training)


@translator("AlphaDropout", mask=keep_mask)
def alpha_dropout(x: Value, *, rate: float = 0.0, noise_shape: Any = None, training: bool = False) -> Value:
    """A dropped cell takes SELU's lowest value, and the whole is scaled back to its mean and variance."""
    if not (training and rate):
        return x
    lowest = -ops.SELU_ALPHA * ops.SELU_SCALE
    scale = 1 / math.sqrt((1 - rate) * (1 + rate * lowest**2))
    return scale * (ops.where(_is_kept(x, rate, noise_shape), x, lowest) - lowest * rate)


@translator("GaussianNoise", mask=keep_mask)
def gaussian_noise(x: Value, *, stddev: float = 0.0, training: bool = False) -> Value:
    return x + stddev * ops.random_normal(ops.lengths(x), x.dtype) if training and stddev else x


@translator("GaussianDropout", mask=keep_mask)
def gaussian_dropout(x: Value, *, rate: float = 0.0, training: bool = False) -> Value:
    if not (training and rate):
        return x
    return x * (1 + math.sqrt(rate / (1 - rate)) * ops.random_normal(ops.lengths(x), x.dtype))
