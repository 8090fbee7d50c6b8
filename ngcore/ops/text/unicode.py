"""Between strings and Unicode's code points."""

from __future__ import annotations

import codecs
from typing import NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.containers import Several, TupleType, box
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.text.joining import join_segments
from ngcore.ops.text.primitives import NO_DERIVATIVE, require_text
from ngcore.support.dtypes import INT64, STRING, Array
from ngcore.support.strings import mapped

INT32 = np.dtype(np.int32)
# Stands for bytes that are no character.
MALFORMED = -1
FIRST_SURROGATE, LAST_SURROGATE, LAST_CODE_POINT = 0xD800, 0xDFFF, 0x10FFFF
# For each of Python's codecs: the bytes of its shortest characters, and the code points from which they take as
# many more.
ENCODINGS: dict[str, tuple[int, list[int]]] = {
    "ascii": (1, []),
    "latin-1": (1, []),
    "utf-8": (1, [0x80, 0x800, 0x10000]),
    "utf-16-be": (2, [0x10000]),
    "utf-16-le": (2, [0x10000]),
    "utf-32-be": (4, []),
    "utf-32-le": (4, []),
}


def _mark(error: UnicodeError) -> tuple[str, int]:
    """A surrogate, which no valid text decodes to, that tells how many bytes were bad."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(FIRST_SURROGATE + error.end - error.start), error.end


codecs.register_error("ngcore.mark", _mark)


def _decode_type(x: Value, *, encoding: str) -> TensorType:
    characters = (Axis(),)
    counts = TensorType(INT64, require_text(x).axes)
    return TupleType((TensorType(INT32, characters), TensorType(INT64, characters), counts))


def _decode(x: Array, *, encoding: str) -> Array:
    texts = mapped(lambda data: data.decode(encoding, "ngcore.mark"), x)
    points = np.frombuffer("".join(texts.flat).encode("utf-32-le", "surrogatepass"), "<i4")
    unit, thresholds = ENCODINGS[encoding]
    is_bad = (points >= FIRST_SURROGATE) & (points <= LAST_SURROGATE)
    widths = np.where(is_bad, points - FIRST_SURROGATE, unit * (1 + np.searchsorted(thresholds, points, "right")))
    counts, sizes = mapped(len, texts, INT64), mapped(len, x, INT64).reshape(-1)
    offsets = np.cumsum(widths) - widths - np.repeat(np.cumsum(sizes) - sizes, counts.reshape(-1))
    return box(Several((np.where(is_bad, MALFORMED, points), offsets, counts)))


DECODE_UNICODE = Primitive("decode_unicode", _decode_type, _decode, derivative=NO_DERIVATIVE)


class Characters(NamedTuple):
    # Of all strings in one vector, as int32, and each one's first byte within its string.
    code_points: Value
    offsets: Value
    # For each string.
    sizes: Value


def decode_unicode(x: Value, encoding: str = "utf-8") -> Characters:
    """Each longest run of bytes that begins a character and does not end it is one `MALFORMED`."""
    return Characters(*ops.unpack(DECODE_UNICODE(x, encoding=encoding)))


def _encode(code_points: Array, *, encoding: str) -> Array:
    distinct, places = np.unique(code_points, return_inverse=True)
    return mapped(lambda point: chr(point).encode(encoding), distinct).take(places.reshape(-1)).reshape(places.shape)


ENCODE_CHARACTERS = Primitive(
    "encode_characters", lambda x, *, encoding: TensorType(STRING, x.axes), _encode, derivative=NO_DERIVATIVE
)


def is_character(code_points: Value) -> Value:
    is_surrogate = (code_points >= FIRST_SURROGATE) & (code_points <= LAST_SURROGATE)
    return (code_points >= 0) & (code_points <= LAST_CODE_POINT) & ~is_surrogate


def encode_unicode(code_points: Value, counts: Value, encoding: str = "utf-8") -> Value:
    """For each of the `counts`, a string of that many consecutive code points, which must all be characters."""
    return join_segments(ENCODE_CHARACTERS(code_points, encoding=encoding), counts)
