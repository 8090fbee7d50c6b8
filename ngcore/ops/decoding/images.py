"""Image files as pixels."""

from __future__ import annotations

from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.lengths import Symbol
from ngcore.ops.decoding import NO_DERIVATIVE
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import ShapeError
from ngcore.support.media import UINT8, ImageDecoding, needing_pillow


def _image_type(file: Value, *columns: Value, decoding: ImageDecoding) -> TensorType:
    if (file.dtype, file.rank) not in ((STRING, 0), (UINT8, 1)):
        raise ShapeError(f"expected the bytes of one image, not {file.type}")
    sides = [Symbol() for _ in range(3 if decoding.frames == "all" else 2)]
    return TensorType(decoding.dtype, unnamed([*sides, decoding.channels or Symbol()]))


def _image(file: Array, *columns: Array, decoding: ImageDecoding) -> Array:
    with needing_pillow():
        from ngcore.support.media.images import decode

    return decode(file.item() if file.dtype == STRING else file.tobytes(), decoding, tuple(map(int, columns)))


DECODE_IMAGE = Primitive("decode_image", _image_type, _image, derivative=NO_DERIVATIVE)


def decode_image(file: Value, decoding: ImageDecoding, *columns: Value) -> Value:
    """[height, width, channel], behind an axis of frames if all are asked for. `file` is a string or its uint8.

    `columns` are the start and the stop of a crop that will follow, since a JPEG's colours at its edges depend on it.
    """
    return DECODE_IMAGE(file, *columns, decoding=decoding)
