"""PNG pixels as libpng gives them, in 8 or 16 bits. Pillow's own conversions round otherwise."""

from __future__ import annotations

from typing import Any

import numpy as np

from ngcore.support.dtypes import Array, DType
from ngcore.support.media import UINT8, UINT16
from ngcore.support.media.opening import opened

_DEPTH_AT, _KIND_AT = 24, 25
_GREY, _PALETTE, _GREY_ALPHA = 0, 3, 4
# libpng's fixed-point weights of 15 bits for 0.299, 0.587 and the rest.
_WEIGHTS: Array = np.array([9797, 19234, 3737])
_SRGB_GAMMA = 0.45455


def decode_png(data: bytes, channels: int | None, dtype: DType) -> Array:
    image, depth, kind = opened(data, "PNG"), data[_DEPTH_AT], data[_KIND_AT]
    stored = _stored(image, data, depth, kind)
    top, key = np.iinfo(stored.dtype).max, image.info.get("transparency")
    channels = channels or (3 + (key is not None) if kind == _PALETTE else stored.shape[-1])
    if kind == _PALETTE:
        stored = np.asarray(image.convert("RGB" if key is None else "RGBA"))
    colours = stored[..., : 1 if stored.shape[-1] < 3 else 3]
    if channels < 3:
        gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma") or 1
        pixels = colours if colours.shape[-1] == 1 else _grey(colours, gamma)
    else:
        pixels = np.broadcast_to(colours, (*colours.shape[:2], 3))
    opaque = None
    if channels % 2 == 0:
        if stored.shape[-1] % 2 == 0:
            alpha = stored[..., -1]
        elif key is not None:
            key = min(key, 1) * top if depth == 1 else np.multiply(key, top // (2**depth - 1))
            alpha = (colours != key).any(-1) * top
        else:
            # TensorFlow fills it with the highest value of the file's own depth, whatever the result's.
            alpha, opaque = np.zeros_like(stored[..., 0]), (2**depth - 1) & np.iinfo(dtype).max
        pixels = np.dstack([pixels, alpha.astype(stored.dtype)])
    if pixels.dtype != dtype:
        pixels = (pixels >> 8).astype(UINT8) if dtype == UINT8 else pixels.astype(UINT16) * 257
    if opaque is not None:
        pixels[..., -1] = opaque
    return pixels


def _stored(image: Any, data: bytes, depth: int, kind: int) -> Array:
    """[height, width, channel], stretched to 8 bits if it has fewer."""
    if depth < 16:
        return np.atleast_3d(np.asarray(image.convert("L") if image.mode == "1" else image))
    if kind == _GREY:
        return np.asarray(image, UINT16)[..., None]
    if kind == _GREY_ALPHA:
        return _read_as(data, "RGBA").view(">u2").astype(UINT16)
    # Pillow keeps the high bytes. Told that they are in the other order, it keeps the low ones.
    wide: Array = np.asarray(image, UINT16) << 8 | _read_as(data, f"{image.mode};16L")
    return wide


def _read_as(data: bytes, layout: str) -> Array:
    image = opened(data, "PNG")
    image.tile = [tile._replace(args=layout) for tile in image.tile]
    return np.asarray(image)


def _grey(colours: Array, gamma: float) -> Array:
    """A file that states its gamma is mixed in linear light."""
    top = np.iinfo(colours.dtype).max
    if abs(gamma - 1) <= 0.05:
        grey = (colours @ _WEIGHTS + (1 << 14) * (top > 255)) >> 15
    else:
        linear, back = (np.floor(top * (np.arange(top + 1) / top) ** x + 0.5).astype(int) for x in (1 / gamma, gamma))
        mixed = back[(linear[colours] @ _WEIGHTS + (1 << 14)) >> 15]
        grey = np.where((colours == colours[..., :1]).all(-1), colours[..., 0], mixed)
    return np.asarray(grey[..., None], colours.dtype)
