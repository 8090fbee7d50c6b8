"""Image files."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.decoding.images import decode_image
from ngcore.support.media import ImageDecoding

_DECODING = ImageDecoding(("JPEG", "PNG", "BMP", "WEBP", "TIFF", "JPEG2000", "PPM"), channels=3)
# ITU-R 601's weights, in the 16 bits that ONNX's reference has from Pillow.
_LUMA = np.array([19595, 38470, 7471], np.int32)


@translator("ImageDecoder")
def image_decoder(file: Value, *, pixel_format: Literal["RGB", "BGR", "Grayscale"] = "RGB") -> Value:
    colours = decode_image(file, _DECODING)
    if pixel_format == "Grayscale":
        weighted = ops.sum(ops.cast(colours, _LUMA.dtype) * ops.constant(_LUMA), -1)
        return ops.cast((weighted[..., None] + 2**15) // 2**16, colours.dtype)
    return ops.flip(colours, -1) if pixel_format == "BGR" else colours
