"""Strings as Unicode's code points."""

from __future__ import annotations

import re
from typing import Literal, TypeAlias

from frontends.tensorflow.ops.operands import INT32
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import text
from ngcore.ops.ragged import Ragged, sizes_of, splits_of
from ngcore.ops.text.scripts import script_codes
from ngcore.ops.text.unicode import ENCODINGS, MALFORMED, is_character
from ngcore.support.dtypes import INT64, DType
from ngcore.support.errors import Unsupported, listing

Errors: TypeAlias = Literal["strict", "replace", "ignore"]
OutputEncoding: TypeAlias = Literal["UTF-8", "UTF-16-BE", "UTF-32-BE"]
_REPLACEMENT, _LAST_CONTROL = 0xFFFD, 0x1F
# TensorFlow's library goes by a name's letters and digits alone.
_CODECS = {name.replace("-", ""): name for name in ENCODINGS} | {"usascii": "ascii", "iso88591": "latin-1"}


def _codec(name: str) -> str:
    if (found := _CODECS.get(re.sub("[^a-z0-9]", "", name.lower()))) is None:
        raise Unsupported(f"the encoding {name!r} is not supported; those that are: {listing(ENCODINGS)}")
    return found


def _mended(points: Ragged, is_bad: Value, errors: Errors, replacement: int) -> Ragged:
    if errors == "ignore":
        return points.where(~is_bad)
    if errors == "replace":
        return Ragged(ops.where(is_bad, replacement, points.values), points.sizes)
    check = ops.check(~is_bad, "its input is not valid Unicode")
    return Ragged(ops.after(points.values, check), ops.after(points.sizes, check))


def _decoded(x: Value, encoding: str, errors: Errors, replacement: int, controls: bool) -> tuple[Ragged, Value]:
    """The code points of each string, and their offsets."""
    points, offsets, counts = text.decode_unicode(ops.merge_axes(x, 0, x.rank), _codec(encoding))
    is_bad = points <= (_LAST_CONTROL if controls else MALFORMED)
    offsets = ops.compress(offsets, ~is_bad) if errors == "ignore" else offsets
    return _mended(Ragged(points, counts), is_bad, errors, replacement), offsets


@translator("UnicodeDecode", "UnicodeDecodeWithOffsets")
def decode(
    x: Value,
    *,
    input_encoding: str,
    errors: Errors = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: DType = INT64,
) -> list[Value]:
    if errors == "strict":
        # Here a control character is replaced, and no error.
        points, offsets = _decoded(x, input_encoding, errors, replacement_char, controls=False)
        if replace_control_characters:
            points = _mended(points, points.values <= _LAST_CONTROL, "replace", replacement_char)
    else:
        points, offsets = _decoded(x, input_encoding, errors, replacement_char, replace_control_characters)
    return [ops.cast(splits_of(points.sizes), Tsplits), points.values, offsets]


@translator("UnicodeEncode", ignore=["Tsplits"])
def encode(
    points: Value,
    splits: Value,
    *,
    output_encoding: OutputEncoding,
    errors: Errors = "replace",
    replacement_char: int = _REPLACEMENT,
) -> Value:
    rows = Ragged(points, sizes_of(splits, ops.length(ops.with_rank(points, "its code points", 1), 0)))
    return text.encode_unicode(*_mended(rows, ~is_character(points), errors, replacement_char), _codec(output_encoding))


@translator("UnicodeTranscode")
def transcode(
    x: Value,
    *,
    input_encoding: str,
    output_encoding: OutputEncoding,
    errors: Errors = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Value:
    points, _ = _decoded(x, input_encoding, errors, replacement_char, replace_control_characters)
    return ops.reshape(text.encode_unicode(*points, _codec(output_encoding)), ops.lengths(x))


@translator("UnicodeScript")
def script(points: Value) -> Value:
    return ops.cast(script_codes(points), INT32)
