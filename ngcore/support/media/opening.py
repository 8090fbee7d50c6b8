"""Opening an image's bytes with Pillow, within the limits."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from PIL import Image

from ngcore.support.errors import Error, listing
from ngcore.support.limits import require_tensor

_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "GIF": "Gif",
    "BMP": "Bmp",
    "WEBP": "WebP",
    "TIFF": "Tiff",
    "JPEG2000": "Jpeg2K",
    "PPM": "Ppm",
}
# Beyond the first number of pixels, a file must have a byte for so many. A blank PNG of one bit comes nearest.
_ANY_FILE_MAY_HOLD, _PIXELS_PER_BYTE = 2**24, 10_000
# Pillow's pixels take 4 bytes, and the arithmetic on them as much for each channel.
_WORKING_BYTES = 4


def format_of(data: bytes, formats: Sequence[str]) -> str:
    for format in formats:
        import_module(f"PIL.{_PLUGINS[format]}ImagePlugin")
        if (accepts := Image.OPEN[format][1]) and accepts(data[:16]) is True:
            return format
    raise Error(f"this is not an image of the formats {listing(formats)}: it starts with {data[:12]!r}")


def opened(data: bytes, format: str) -> Any:
    """Nothing is decoded yet. `Image.open` would apply Pillow's own limit, with a warning, in place of ours."""
    image = Image.OPEN[format][0](io.BytesIO(data), "")
    require_room(data, image.height, image.width)
    return image


def require_room(data: bytes, *sides: int) -> None:
    """Decoders make up the pixels that a file lacks, so a few bytes could keep one busy for minutes."""
    require_tensor((*sides, 4), _WORKING_BYTES, "decoding an image")
    pixels = math.prod(sides)
    if pixels > max(_ANY_FILE_MAY_HOLD, _PIXELS_PER_BYTE * len(data)):
        raise Error(f"the image declares {'×'.join(map(str, sides))} pixels, too many for its {len(data):,} bytes")


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    # The decoders meet damage with exceptions of every kind.
    except Exception as error:
        raise Error(f"the image is truncated or damaged: {error}") from None
