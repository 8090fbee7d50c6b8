"""One image file as pixels of 0 to 255, upright and of a wanted size. This is the only module that needs Pillow."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ngcore.support.dtypes import FLOAT64, Array
from ngcore.support.errors import Error
from ngcore.support.limits import require_tensor
from ngimport.feeds.bands import ON_WHITE, OPAQUE, UPRIGHT, Bands, read_tiff

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_RESAMPLING = Image.Resampling.BILINEAR
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# How ImageJ, OME and tifffile describe a file with a page for each channel.
_CHANNELS_AS_PAGES = r'\nchannels=(?!1\b)|SizeC="(?!1")|"axes": "\w*C'
# Of 16 bits of colour Pillow keeps the high byte. Told that they are in the other order, it keeps the low one.
_OTHER_BYTE_ORDER = {
    f"{mode};16{order}": f"{mode};16{other}"
    for mode in ("RGB", "RGBA", "RGBX")
    for order, other in {"B": "L", "L": "B", "N": "B" if np.little_endian else "L"}.items()
}


class Picture(NamedTuple):
    # [height, width, channel]
    pixels: Array
    # What was done, for the user.
    steps: list[str]


def read_picture(path: Path, channels: int | None, width: int | None, height: int | None, fit: str) -> Picture:
    """What is None stays as the image has it, except that a side follows the other in proportion."""
    steps: list[str] = []
    layers = _layers(path, channels, steps)
    own = layers[0].size
    channels = channels or sum(len(layer.getbands()) for layer in layers)
    factor = width / own[0] if width else height / own[1] if height else 1
    size = (width or max(1, round(own[0] * factor)), height or max(1, round(own[1] * factor)))
    _require_room(size, channels, FLOAT64.itemsize)
    if size != own:
        layers = [_resized(layer, size, fit if width and height else None, steps) for layer in layers]
    elif not (width or height):
        steps.append("not resized (--shape sets a size)")
    return Picture(np.dstack([np.asarray(layer, FLOAT64) for layer in layers]), list(dict.fromkeys(steps)))


def _layers(path: Path, channels: int | None, steps: list[str]) -> list[Image.Image]:
    """The channels, in images that Pillow resizes as they are. It would weigh a colour by a fourth band beside it."""
    try:
        # Given a path, Pillow maps an uncompressed file, and then scrambles one that is stored on its side.
        with path.open("rb") as file:
            decoded = _decoded(file, channels, steps)
    except UnidentifiedImageError:
        raise Error("this is not an image that Pillow can read", "Save it as PNG or JPEG.") from None
    except Error:
        raise
    # The decoders and the EXIF code meet damage with exceptions of every kind.
    except Exception as error:
        raise Error(f"the image cannot be read: {error}") from None
    if isinstance(decoded, Bands):
        return list(map(Image.fromarray, decoded.as_channels(channels, steps)))
    channels = channels or (1 if Image.getmodebase(decoded.mode) == "L" and decoded.mode != "P" else 3)
    coloured = _coloured(decoded, _MODES[channels], steps)
    return list(coloured.split()) if channels == 4 else [coloured]


def _decoded(file: BinaryIO, channels: int | None, steps: list[str]) -> Image.Image | Bands:
    """Upright. What does not fit in Pillow's modes of 8 bits comes as bands."""
    is_tiff = file.read(4) in _TIFF_MAGIC
    try:
        image = Image.open(file)
    except UnidentifiedImageError:
        if not is_tiff:
            raise
        return read_tiff(file, steps)
    if image.format == "EPS":
        raise Error("this is PostScript, a program that Pillow would run", "Save it as PNG or JPEG.")
    if is_tiff and not _suits_pillow(image, channels):
        return read_tiff(file, steps)
    tiles = list(image.tile)
    _require_room(image.size, len(image.getbands()))
    if getattr(image, "is_animated", False):
        steps.append("first frame only")
    if image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9):
        steps.append(UPRIGHT)
    if is_tiff and image.mode == "RGB" and image.getexif().get(ExifTags.Base.SamplesPerPixel, 3) > 3:
        steps.append("bands after the third left out")
    low_bytes = _low_bytes(file, tiles)
    upright = ImageOps.exif_transpose(image)
    if low_bytes is not None:
        values = np.asarray(upright, np.uint16) << 8 | low_bytes
        return Bands.of(values, 16, steps, is_colour=True, has_alpha=image.mode == "RGBA")
    if not image.mode.startswith(("I", "F")):
        return upright
    # Pillow widens the 16 bits of a PGM file.
    is_unsigned = image.mode.startswith("I;16") or (image.format, image.mode) == ("PPM", "I")
    return Bands.of(np.atleast_3d(np.asarray(upright)), 16 if is_unsigned else None, steps)


def _suits_pillow(tiff: Image.Image, channels: int | None) -> bool:
    """It opens many other kinds of TIFF too, and gives wrong numbers for them."""
    tags = tiff.getexif()
    if re.search(_CHANNELS_AS_PAGES, str(tags.get(ExifTags.Base.ImageDescription))) and tiff.mode != "RGB":
        return False
    bits, kind = (np.ravel(tags.get(tag, 1))[0] for tag in (ExifTags.Base.BitsPerSample, ExifTags.Base.SampleFormat))
    extra = np.ravel(tags.get(ExifTags.Base.ExtraSamples, ())).tolist()
    is_unsigned, is_planar = kind == 1, tags.get(ExifTags.Base.PlanarConfiguration) == 2
    if tags.get(ExifTags.Base.SamplesPerPixel, 1) == 1 and (bits > 8 or not is_unsigned):
        is_black_at_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 1
        is_swapped = tags.endian == ">" and tiff.info["compression"] != "raw"
        return bool(is_black_at_zero and (bits == 16 if is_unsigned else bits > 8 and not is_swapped))
    if not is_unsigned or (is_planar and (bits > 8 or (extra and (tiff.mode, extra) != ("RGBA", [2])))):
        return False
    # It drops a band of data, and undoes premultiplied alpha in 8 bits. Neither matters to an input of colours alone.
    takes_colours = tiff.mode in ("RGB", "RGBA") and channels in (1, 3)
    return extra in ([], [2]) or (takes_colours and (bits == 8 or 1 not in extra))


def _low_bytes(file: BinaryIO, tiles: list[Any]) -> Array | None:
    """Of colours that have 16 bits. A tile's arguments are its mode, or start with it."""
    arguments = [tile.args if isinstance(tile.args, tuple) else (tile.args,) for tile in tiles]
    if not tiles or not all(each and str(each[0]) in _OTHER_BYTE_ORDER for each in arguments):
        return None
    again = Image.open(file)
    again.tile = [
        tile._replace(args=(_OTHER_BYTE_ORDER[mode], *rest) if rest else _OTHER_BYTE_ORDER[mode])
        for tile, (mode, *rest) in zip(tiles, arguments, strict=True)
    ]
    return np.asarray(ImageOps.exif_transpose(again))


def _require_room(size: tuple[int, int], channels: int, item_size: int = 1) -> None:
    require_tensor((*size[::-1], channels), item_size, "an image")


def _coloured(image: Image.Image, mode: str, steps: list[str]) -> Image.Image:
    if mode == "RGBA" and not image.has_transparency_data:
        steps.append(OPAQUE)
    if image.has_transparency_data and mode != "RGBA":
        image = image.convert("RGBA")
        if np.asarray(image.getchannel("A")).min() < 255:
            steps.append(ON_WHITE)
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
