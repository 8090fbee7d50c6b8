"""One image file as pixels of 0 to 255, upright and of a wanted size. This is the only module that needs Pillow."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ngcore.dtypes import FLOAT64, Array
from ngcore.errors import Error
from ngcore.limits import require_tensor

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_RESAMPLING = Image.Resampling.BILINEAR


class Picture(NamedTuple):
    # [height, width, channel]
    pixels: Array
    # What was done, for the user.
    steps: list[str]


def read_picture(path: Path, channels: int | None, width: int | None, height: int | None, fit: str) -> Picture:
    """What is None stays as the image has it, except that a side follows the other in proportion."""
    steps: list[str] = []
    image = _upright(path, steps)
    channels = channels or (1 if Image.getmodebase(image.mode) == "L" and image.mode != "P" else 3)
    factor = width / image.width if width else height / image.height if height else 1
    size = (width or max(1, round(image.width * factor)), height or max(1, round(image.height * factor)))
    _require_room(size, channels, FLOAT64.itemsize)
    image = _coloured(image, _MODES[channels], steps)
    if size != image.size:
        image = _resized(image, size, fit if width and height else None, steps)
    elif not (width or height):
        steps.append("not resized (--shape sets a size)")
    pixels = np.atleast_3d(np.asarray(image, FLOAT64))
    if pixels.shape[-1] < channels:
        pixels = np.dstack([pixels, pixels, pixels, np.full_like(pixels, 255)][:channels])
    return Picture(pixels, steps)


def _upright(path: Path, steps: list[str]) -> Image.Image:
    try:
        with Image.open(path) as image:
            if image.format == "EPS":
                raise Error("this is PostScript, a program that Pillow would run", "Save it as PNG or JPEG.")
            _require_room(image.size, len(image.getbands()))
            if getattr(image, "is_animated", False):
                steps.append("first frame only")
            if image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9):
                steps.append("turned upright by its EXIF orientation")
            # Pillow widens the 16 bits of a PGM file.
            return ImageOps.exif_transpose(
                image.convert("I;16") if (image.format, image.mode) == ("PPM", "I") else image
            )
    except UnidentifiedImageError:
        raise Error("this is no image that Pillow can read", "Save it as PNG or JPEG.") from None
    except Error:
        raise
    # Pillow's decoders and its EXIF code meet damage with exceptions of every kind.
    except Exception as error:
        raise Error(f"the image cannot be read: {error}") from None


def _require_room(size: tuple[int, int], channels: int, item_size: int = 1) -> None:
    require_tensor((*size[::-1], channels), item_size, "an image")


def _coloured(image: Image.Image, mode: str, steps: list[str]) -> Image.Image:
    """In `mode`, except that deep grey stays floating-point: Pillow would clip it to 8 bits, not scale it."""
    if image.mode.startswith("I;16"):
        steps.append("16 bits scaled to 255")
        return Image.fromarray(np.asarray(image, np.float32) / 257)
    if image.mode in ("I", "F"):
        steps.append("32-bit values taken for pixels as they are")
        return image.convert("F")
    if image.has_transparency_data and mode != "RGBA":
        image = image.convert("RGBA")
        if np.asarray(image.getchannel("A")).min() < 255:
            steps.append("laid on white where transparent")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    elif image.mode not in ("1", "L", "P", "RGB", "RGBA", "LA", "PA"):
        steps.append(f"converted from {image.mode}")
        image = image.convert("RGB")
    return image.convert(mode)


def _resized(image: Image.Image, size: tuple[int, int], fit: str | None, steps: list[str]) -> Image.Image:
    """Without `fit`, the size is in proportion but for rounding."""
    if fit is None or size[0] * image.height == size[1] * image.width:
        verb, resized = "resized", image.resize(size, _RESAMPLING)
    elif fit == "stretch":
        verb, resized = "stretched", image.resize(size, _RESAMPLING)
    elif fit == "pad":
        # `ImageOps.pad` fails where the short side would round to nothing.
        factor = min(size[0] / image.width, size[1] / image.height)
        inner = image.resize((max(1, round(image.width * factor)), max(1, round(image.height * factor))), _RESAMPLING)
        verb, resized = "resized and padded with black", Image.new(image.mode, size)
        resized.paste(inner, ((size[0] - inner.width) // 2, (size[1] - inner.height) // 2))
    else:
        verb, resized = "cropped about the centre and resized", ImageOps.fit(image, size, _RESAMPLING)
    steps.append(f"{verb} to {size[0]}×{size[1]} (bilinear)")
    return resized
