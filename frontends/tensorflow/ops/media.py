"""Images and sound: their files, and the features of keyword spotters."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from frontends.common.nodes import SourceNode
from frontends.tensorflow.ops.operands import INT32, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import audio
from ngcore.ops.decoding.images import decode_image
from ngcore.ops.decoding.packed import transcode
from ngcore.ops.decoding.sound import decode_wav
from ngcore.support.dtypes import FLOAT32, INT64, Array, DType
from ngcore.support.errors import ShapeError, Unsupported
from ngcore.support.media import UINT8, UINT16, ImageDecoding, needing_pillow
from ngcore.support.media.wav import write_wav

_Channels = Literal[0, 1, 3, 4]
# Most decoders also take the other common formats, since datasets misname their files.
_DECODERS = {
    "DecodeJpeg": ImageDecoding(("JPEG", "PNG", "GIF"), frames="one"),
    "DecodeAndCropJpeg": ImageDecoding(("JPEG",)),
    "DecodePng": ImageDecoding(("PNG", "JPEG", "GIF"), frames="one", fast=True),
    "DecodeGif": ImageDecoding(("GIF", "JPEG", "PNG"), 3, frames="all", fast=True),
    "DecodeBmp": ImageDecoding(("BMP",), raw_bmp=True),
    "DecodeWebP": ImageDecoding(("WEBP",), frames="all"),
    "DecodeImage": ImageDecoding(("JPEG", "PNG", "GIF", "BMP", "WEBP"), raw_bmp=True, fast=True),
}


@translator("DecodePng", "DecodeGif", "DecodeBmp", "DecodeWebP", "DecodeImage")
def decode_any(
    file: Value,
    *,
    node: SourceNode,
    channels: _Channels = 0,
    dtype: DType = UINT8,
    expand_animations: bool | None = None,
) -> Value:
    if dtype not in (UINT8, UINT16, FLOAT32):
        raise ShapeError(f"pixels cannot be decoded as {dtype}")
    decoding = replace(_DECODERS[node.op], channels=channels or _DECODERS[node.op].channels, dtype=dtype)
    # The rank would follow from each file's format, and a graph has one rank.
    is_still = node.op == "DecodeImage" if expand_animations is None else expand_animations
    return decode_image(file, replace(decoding, frames="still") if is_still else decoding)


# A truncated file is an error here, also where TensorFlow would fill in its missing rows.
@translator("DecodeJpeg", "DecodeAndCropJpeg", ignore=["try_recover_truncated", "acceptable_fraction"])
def decode_jpeg(
    file: Value,
    crop_window: Value | None = None,
    *,
    node: SourceNode,
    channels: _Channels = 0,
    ratio: Literal[1, 2, 4, 8] = 1,
    fancy_upscaling: bool = True,
    dct_method: Literal["", "INTEGER_FAST", "INTEGER_ACCURATE"] = "",
) -> Value:
    is_fast = dct_method != "INTEGER_ACCURATE"
    decoding = replace(_DECODERS[node.op], channels=channels or None, ratio=ratio, fast=is_fast, smooth=fancy_upscaling)
    if crop_window is None:
        return decode_image(file, decoding)
    window = ops.cast(ops.with_length(crop_window, 0, 4, "a crop window has {} numbers instead of {}"), INT64)
    starts, stops = window[:2], window[:2] + window[2:]
    image = decode_image(file, decoding, starts[1], stops[1])
    is_inside = (starts >= 0) & (stops > starts) & (stops <= ops.shape_of(image)[:2])
    fits = ops.check(is_inside, "the window {} is not inside an image of shape {}", window, ops.shape_of(image))
    top, left, height, width = sizes(window)
    return ops.after(image[top : top + height, left : left + width], fits)


def _jpeg_shape(file: Array) -> list[int]:
    with needing_pillow():
        from ngcore.support.media.images import jpeg_shape

    return jpeg_shape(file.item())


@translator("ExtractJpegShape")
def extract_jpeg_shape(file: Value, *, output_type: DType = INT32) -> Value:
    return ops.reshape(transcode(_jpeg_shape, ops.with_rank(file, "the file", 0), dtype=output_type, rank=1), [3])


def _encoded(pixels: Array, format: str, **settings: Any) -> bytes:
    with needing_pillow():
        from ngcore.support.media.images import encode

    if pixels.dtype != UINT8:
        raise Unsupported(f"images of {pixels.dtype} are not encoded")
    return encode(pixels, format, **settings)


def _jpeg(pixels: Array, quality: Array, **settings: Any) -> bytes:
    if not 0 <= quality.item() <= 100:
        raise ShapeError(f"the quality must be from 0 to 100, not {quality}")
    return _encoded(pixels, "JPEG", quality=quality.item(), **settings)


@translator("EncodeJpeg", "EncodeJpegVariableQuality")
def encode_jpeg(
    image: Value,
    quality: Value | None = None,
    *,
    format: Literal["", "grayscale", "rgb"] = "",
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: Literal["in"] = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: bytes = b"",
) -> Value:
    if format:
        image = ops.with_length(image, -1, 3 if format == "rgb" else 1, "the image has {} channels instead of {}")
    settings: dict[str, Any] = {"progressive": progressive, "optimize": optimize_size, "xmp": xmp_metadata}
    settings |= {} if chroma_downsampling else {"subsampling": 0}
    dpi = (x_density, y_density)
    return transcode(partial(_jpeg, dpi=dpi, **settings), image, ops.constant(95) if quality is None else quality)


def _pngs(images: Array, level: int) -> Array:
    files = [_encoded(images[at], "PNG", compress_level=level) for at in np.ndindex(images.shape[:-3])]
    return np.array(files, object).reshape(images.shape[:-3])


@translator("EncodePng")
def encode_png(images: Value, *, compression: int = -1) -> Value:
    return transcode(partial(_pngs, level=compression), images, rank=max(images.rank - 3, 0))


@translator("DecodeWav")
def decode_sound(file: Value, *, desired_channels: int = -1, desired_samples: int = -1) -> list[Value]:
    return decode_wav(file, *(None if count == -1 else count for count in (desired_samples, desired_channels)))


@translator("EncodeWav")
def encode_sound(samples: Value, rate: Value) -> Value:
    return transcode(lambda samples, rate: write_wav(samples, rate.item()), samples, ops.with_rank(rate, "the rate", 0))


@translator("AudioSpectrogram")
def audio_spectrogram(samples: Value, *, window_size: int, stride: int, magnitude_squared: bool = False) -> Value:
    return audio.spectrogram(samples, window_size, stride, magnitude_squared)


@translator("Mfcc")
def mfcc(
    power: Value,
    sample_rate: Value,
    *,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Value:
    limits = lower_frequency_limit, upper_frequency_limit
    rate = ops.with_rank(sample_rate, "the rate", 0)
    return audio.mfcc(power, rate, *limits, filterbank_channel_count, dct_coefficient_count)
