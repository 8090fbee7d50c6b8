"""From an image file of any format to its pixels as they are stored, and back. EXIF and colour profiles do nothing."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np
from PIL import Image

from ngcore.support.dtypes import FLOAT32, Array, Ints
from ngcore.support.errors import Error, Unsupported
from ngcore.support.media import UINT8, UINT16, ImageDecoding
from ngcore.support.media.jpeg import decode_jpeg
from ngcore.support.media.opening import format_of, opened, reporting_damage, require_room
from ngcore.support.media.png import decode_png

_ANIMATED = ("GIF", "WEBP")


def decode(data: bytes, decoding: ImageDecoding, columns: Ints = ()) -> Array:
    format = format_of(data, decoding.formats)
    if format in _ANIMATED and decoding.frames == "still":
        raise Unsupported(f"a {format} file would add an axis of frames", "Save it as PNG or JPEG.")
    with reporting_damage():
        if format == "JPEG":
            frames = decode_jpeg(data, decoding, columns)[None]
        elif format == "PNG":
            frames = decode_png(data, decoding.channels, UINT8 if decoding.dtype == UINT8 else UINT16)[None]
        elif format == "BMP" and decoding.raw_bmp:
            frames = _raw_bmp(data, decoding.channels)[None]
        else:
            frames = _frames(data, format, decoding)
    if decoding.dtype == FLOAT32:
        frames = frames.astype(FLOAT32) * np.float32(1 / np.iinfo(frames.dtype).max)
    elif frames.dtype != decoding.dtype:
        frames = frames.astype(UINT16) << 8
    return frames if decoding.frames == "all" else frames[0]


def _frames(data: bytes, format: str, decoding: ImageDecoding) -> Array:
    image = opened(data, format)
    count = getattr(image, "n_frames", 1) if decoding.frames != "first" else 1
    if count > 1 and decoding.frames == "one":
        raise Error(f"the image has {count} frames, and this decoder takes one")
    require_room(data, count, image.height, image.width)
    channels = decoding.channels or (4 if format == "WEBP" and (image.mode == "RGBA" or count > 1) else 3)
    if channels not in ((3,) if format == "GIF" else (3, 4)):
        raise Error(f"a {format} image cannot be given {channels} channels")
    if image.mode.startswith(("I", "F")):
        raise Unsupported(f"a {format} image of more than 8 bits is not decoded", "Save it as PNG.")
    frames = np.zeros((count, image.height, image.width, channels), UINT8)
    for number in range(count):
        image.seek(number)
        pixels = np.asarray(image.convert("RGBA"))
        # TensorFlow draws a GIF's frames on black and on each other, whatever they say of their disposal.
        frames[number] = pixels[..., :channels] * (pixels[..., 3:] > 0 if format == "GIF" else 1)
        image.dispose = None
    return frames


def _raw_bmp(data: bytes, channels: int | None) -> Array:
    start, _, width, height, _, bits = struct.unpack_from("<iiiihh", data, 10)
    own, row = bits // 8, (bits // 8 * width + 3) // 4 * 4
    if own not in (1, 3, 4) or channels == 1:
        raise Error(f"a BMP image of {bits} bits cannot be given {channels or 'its own'} channels")
    if width <= 0 or not height or start < 0 or len(data) != start + row * abs(height):
        raise Error(f"the image is truncated or damaged: {len(data):,} bytes are not {width}×{abs(height)} pixels")
    rows = np.frombuffer(data, UINT8, offset=start).reshape(-1, row)[:: -1 if height > 0 else 1, : width * own]
    stored = rows.reshape(-1, width, own)
    colours = stored[..., [0, 0, 0] if own == 1 else [2, 1, 0]]
    return np.dstack([colours, stored[..., 3] if own == 4 else np.full_like(stored[..., 0], 255)])[
        ..., : channels or own
    ]


def jpeg_shape(data: bytes) -> list[int]:
    format_of(data, ["JPEG"])
    with reporting_damage():
        image = opened(data, "JPEG")
    return [image.height, image.width, image.layers]


def encode(pixels: Array, format: str, **settings: Any) -> bytes:
    """From [height, width, channel] of uint8. The `settings` are Pillow's."""
    if pixels.ndim != 3 or not pixels.size or pixels.shape[-1] not in ((1, 3) if format == "JPEG" else (1, 2, 3, 4)):
        raise Error(f"a {format} file cannot hold an image of shape {list(pixels.shape)}")
    file = io.BytesIO()
    with reporting_damage():
        Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(file, format, **settings)
    return file.getvalue()
