"""JPEG pixels as libjpeg gives them under each of its settings.

Pillow offers two: the accurate transform with interpolated colours, or the fast one with repeated colours. TensorFlow's
default is fast and interpolated. So the planes are read unconverted, and libjpeg's last two steps are done here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import Error
from ngcore.support.media import UINT8, ImageDecoding
from ngcore.support.media.opening import opened

# libjpeg's factors are fixed-point numbers of 16 bits.
_ONE, _HALF = 1 << 16, 1 << 15
_RED, _BLUE, _GREEN_BY_BLUE, _GREEN_BY_RED = (round(x * _ONE) for x in (1.402, 1.772, 0.34414, 0.71414))
_GREY = [round(x * _ONE) for x in (0.299, 0.587, 0.114)]


def decode_jpeg(data: bytes, decoding: ImageDecoding, columns: Ints = ()) -> Array:
    image = opened(data, "JPEG")
    channels = decoding.channels or min(image.layers, 3)
    if channels not in (1, 3) or (channels, image.layers) == (1, 4):
        raise Error(f"a JPEG image in {image.mode} cannot be given {channels} channels")
    planes = _planes(data, decoding.ratio, decoding.fast)
    is_luma = _has_luma(image)
    if image.layers == 1 or (is_luma and channels == 1):
        return planes[0][..., None].repeat(channels, -1)
    factors = _stretch_factors(image, decoding.ratio)
    if decoding.fast and decoding.smooth and decoding.ratio < 8:
        # libjpeg starts a crop at a whole block, and takes the ends of that for the image's edges.
        block = 8 // decoding.ratio * max(layer[1] for layer in image.layer)
        span = slice(max(columns[0], 0) // block * block, max(columns[1], 0)) if columns else slice(None)
        planes = [_interpolated(plane, span, *each) for plane, each in zip(planes, factors, strict=True)]
    elif not (decoding.fast or decoding.smooth) and set(factors) != {(1, 1)}:
        # Repeated colours come only with the fast transform, so this one setting is not exact.
        repeated = _planes(data, decoding.ratio, fast=True)
        planes = [own if each == (1, 1) else other for own, other, each in zip(planes, repeated, factors, strict=True)]
    colours = _rgb(*planes[:3]) if is_luma else planes[:3]
    if image.layers == 4:
        inks = [255 - each if is_luma else each for each in colours] + planes[3:]
        *lights, white = (each.astype(np.uint16) if "adobe" in image.info else 255 - each.astype(int) for each in inks)
        colours = [each * white // 255 for each in lights]
    if channels == 1:
        colours = [(np.dstack(colours) @ _GREY + _HALF) >> 16]
    return np.dstack(colours).astype(UINT8, copy=False)


def _planes(data: bytes, ratio: int, fast: bool) -> list[Array]:
    """Told that the file is in the colours that it asks for, libjpeg converts nothing."""
    image = opened(data, "JPEG")
    image._size = (-(-image.width // ratio), -(-image.height // ratio))
    image.tile = [image.tile[0]._replace(extents=(0, 0, *image.size), args=(image.mode, image.mode))]
    image.decoderconfig = (ratio, int(fast))
    image.load()
    return [np.asarray(band) for band in image.split()]


def _has_luma(image: Any) -> bool:
    """Whether its first three planes are YCbCr, by libjpeg's reading of the markers."""
    if image.layers == 3 and "jfif" in image.info:
        return True
    if "adobe_transform" in image.info:
        return bool(image.info["adobe_transform"])
    return bool(image.layers == 3 and bytes(layer[0] for layer in image.layer) != b"RGB")


def _stretch_factors(image: Any, ratio: int) -> list[tuple[int, int]]:
    """Down and across, for each plane. In a reduced image, a larger transform does as much of this as it can."""
    tallest, widest = (max(layer[axis] for layer in image.layer) for axis in (2, 1))
    factors = []
    for _, across, down, _ in image.layer:
        down, across, spare = tallest // down, widest // across, ratio
        while spare > 1 and down % 2 == across % 2 == 0:
            down, across, spare = down // 2, across // 2, spare // 2
        factors.append((down, across))
    return factors


def _doubled(x: Array, axis: int, biases: tuple[int, int] = (0, 0)) -> Array:
    """Three parts of the nearer sample and one of the further, unscaled."""
    x = np.moveaxis(x, axis, 0)
    edged, thrice = np.concatenate([x[:1], x, x[-1:]]), 3 * x
    doubled = np.empty_like(x, shape=(2 * len(x), x.shape[1]))
    doubled[::2], doubled[1::2] = thrice + edged[:-2] + biases[0], thrice + edged[2:] + biases[1]
    return np.moveaxis(doubled, 0, axis)


def _interpolated(repeated: Array, span: slice, down: int, across: int) -> Array:
    is_wide = across == 2 and down <= 2 and repeated.shape[1] > 4 and repeated[:, span].shape[1] > 2
    if not is_wide and (down, across) != (2, 1):
        return repeated
    plane = repeated.copy()
    own = (part := plane[:, span])[::down, ::across].astype(np.int16)
    if across == 1:
        smooth = _doubled(own, 0, (1, 2)) >> 2
    else:
        smooth = _doubled(own, 1, (1, 2)) >> 2 if down == 1 else _doubled(_doubled(own, 0), 1, (8, 7)) >> 4
    part[...] = smooth[: part.shape[0], : part.shape[1]]
    return plane


def _rgb(luma: Array, blue: Array, red: Array) -> list[Array]:
    blue, red = (np.subtract(each, 128, dtype=np.int32) for each in (blue, red))
    shifts = _RED * red, -_GREEN_BY_BLUE * blue - _GREEN_BY_RED * red, _BLUE * blue
    return [(luma + ((shift + _HALF) >> 16)).clip(0, 255).astype(UINT8) for shift in shifts]
