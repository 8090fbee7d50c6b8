"""Colour spaces and adjustments. The last axis is red, green and blue, or hue, saturation and value."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value

_SEXTANTS = 6


def _three_channels(x: Value) -> Value:
    return ops.with_length(x, -1, 3, "the image has {} channels, and needs {}")


def _hue_and_range(rgb: Value) -> tuple[Value, Value, Value]:
    """The hue in sextants, and the lowest and the highest channel. Each keeps a last axis of length 1."""
    red, green, blue = ops.split(_three_channels(rgb), 3, -1)
    low, high = ops.min(rgb, -1, keepdims=True), ops.max(rgb, -1, keepdims=True)
    spread = ops.where(high > low, high - low, 1)
    from_others = ops.where(green == high, (blue - red) / spread + 2, (red - green) / spread + 4)
    hue = ops.where(high > low, ops.where(red == high, (green - blue) / spread, from_others), 0)
    return ops.where(hue < 0, hue + _SEXTANTS, hue), low, high


def _pure_color(hue: Value) -> Value:
    """Red, green and blue at full saturation and value, from a hue in sextants."""
    distances = abs(hue - np.array([3, 2, 4]))
    return ops.clip(distances * np.array([1, -1, -1]) + np.array([-1, 2, 2]), 0, 1)


def _saturation(low: Value, high: Value) -> Value:
    return ops.where(high > 0, (high - low) / ops.where(high > 0, high, 1), 0)


def rgb_to_hsv(rgb: Value) -> Value:
    """The hue runs from 0 to 1."""
    hue, low, high = _hue_and_range(rgb)
    return ops.concatenate([hue / _SEXTANTS, _saturation(low, high), high], -1)


def hsv_to_rgb(hsv: Value) -> Value:
    hue, saturation, value = ops.split(_three_channels(hsv), 3, -1)
    return (1 - saturation + saturation * _pure_color(hue * _SEXTANTS)) * value


def adjust_hue(rgb: Value, turns: Value) -> Value:
    """Each pixel keeps its lowest and its highest number, so any range of numbers will do."""
    hue, low, high = _hue_and_range(rgb)
    return low + (high - low) * _pure_color((hue + turns * _SEXTANTS) % _SEXTANTS)


def adjust_saturation(rgb: Value, factor: Value) -> Value:
    hue, low, high = _hue_and_range(rgb)
    saturation = ops.clip(_saturation(low, high) * factor, 0, 1)
    return (1 - saturation + saturation * _pure_color(hue)) * high


def adjust_contrast(images: Value, factor: Value) -> Value:
    """Scale each channel about its mean. The last three axes are the height, the width and any number of channels."""
    mean = ops.mean(images, (-3, -2), keepdims=True)
    return (images - mean) * factor + mean
