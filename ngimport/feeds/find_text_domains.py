"""Working out which strings suit an input, from the decoders, splits and vocabularies that they reach."""

from __future__ import annotations

import math

import numpy as np

from frontends.common.input_rows import RecordType
from ngcore import ops
from ngcore.ir.graph import Node, Value, static_value
from ngcore.ops.checks import AFTER
from ngcore.ops.decoding.images import DECODE_IMAGE
from ngcore.ops.decoding.packed import DECODE_RAW
from ngcore.ops.decoding.records import PARSE_RECORDS, Field
from ngcore.ops.decoding.sound import DECODE_WAV
from ngcore.ops.sets import FIND_SORTED
from ngcore.ops.text.ngram_counts import COUNT_NGRAMS
from ngcore.ops.text.numbers import PARSE_NUMBERS
from ngcore.ops.text.unicode import DECODE_UNICODE
from ngcore.ops.tuples import ITEM
from ngcore.support.dtypes import STRING, Ints, is_integer
from ngcore.support.errors import Error
from ngimport.feeds.contents import SPLITS, Contents, contents_of, text_readers
from ngimport.feeds.domains import Domain, Integers, Keys, Normal
from ngimport.feeds.find_domains import domains_of_value
from ngimport.feeds.text_domains import (
    USUAL_RATE,
    Base64,
    FileBytes,
    ImageFiles,
    Letters,
    Numerals,
    PackedNumbers,
    Records,
    Sentences,
    SoundFiles,
)
from ngimport.feeds.tracing import InputTrace

# Large enough for the usual crops, and not square, so that swapped sides show.
_IMAGE_SIDES = (300, 332)
_PACKED_NUMBERS = 16


def text_domain(trace: InputTrace, value: Value) -> Domain | None:
    """None for an input that is neither text nor the bytes of a file."""
    if contents := contents_of(trace, value):
        files = _encoded(contents)
        return FileBytes(files) if value.dtype != STRING else Base64(files) if contents.is_base64 else files
    if value.dtype != STRING:
        return None
    readers = list(text_readers(trace, value))
    words = _words(trace, readers)
    split = next((node for node, _ in readers if node.primitive in (*SPLITS, DECODE_UNICODE)), None)
    if split is None:
        return words
    delimiters = split.attributes.get("delimiters", b" ")
    separator = split.attributes.get("separator") or split.attributes.get("delimiter")
    return Sentences(words, separator or (b" " if b" " in delimiters else delimiters[:1]))


def _words(trace: InputTrace, readers: list[tuple[Node, int]]) -> Domain:
    """A vocabulary's words or a table's keys, or else the constants that they are compared with."""
    vocabularies = [node.attributes["vocabulary"] for node, _ in readers if node.primitive is COUNT_NGRAMS]
    if tokens := {token for each in vocabularies for token in each.tokens if isinstance(token, bytes)}:
        return Keys(np.array(sorted(tokens), STRING))
    for primitive in (FIND_SORTED, ops.equal):
        others = [trace.behind(node.inputs[1 - place]) for node, place in readers if node.primitive is primitive]
        words = {word for other in others if other.is_static for word in static_value(other).flat} - {b""}
        if words and (primitive is FIND_SORTED or len(words) > 1):
            return Keys(np.array(sorted(words), STRING))
    return Numerals() if any(node.primitive is PARSE_NUMBERS for node, _ in readers) else Letters()


def _encoded(contents: Contents) -> Domain:
    primitive, attributes, (result,) = contents.decoder.primitive, contents.decoder.attributes, contents.decoder.outputs
    if primitive is PARSE_RECORDS:
        type = RecordType(attributes["codec"], attributes["fields"])
        values = [contents.field_value(place) for place in range(len(type.fields))]
        domains = (_of_field(contents.trace, *pair) for pair in zip(type.fields, values, strict=True))
        return Records(type, tuple(domains))
    if primitive is DECODE_WAV:
        return SoundFiles(attributes["samples"] or USUAL_RATE)
    stated = _reshaped_to(contents.trace, result)
    if primitive is DECODE_IMAGE:
        decoding, sides = attributes["decoding"], stated[-3:] if len(stated) >= 3 else (*_IMAGE_SIDES, 3)
        return ImageFiles(decoding.formats[0], (*sides[:2], 1 if sides[2] == 1 and not decoding.channels else 3))
    if primitive is DECODE_RAW:
        dtype = attributes["dtype"].newbyteorder(">" if attributes["big_endian"] else "<")
        count = (attributes["width"] or 0) // dtype.itemsize or math.prod(stated or [_PACKED_NUMBERS])
        return PackedNumbers(Integers(0, 127) if is_integer(result.dtype) else Normal(), count, dtype)
    raise Error("it takes bytes in an encoding that cannot be generated", "Pass them with -i (feeds=).")


def _of_field(trace: InputTrace, field: Field, value: Value | None) -> Domain:
    required = None if value is None else text_domain(trace, value) or domains_of_value(trace, value).get(None)
    if is_integer(field.dtype) and not isinstance(required, Integers | Keys):
        return Integers(0, 1)
    return required or (Letters() if field.dtype == STRING else Normal())


def _reshaped_to(trace: InputTrace, decoded: Value) -> Ints:
    """The fixed lengths that the decoded numbers are given before anything moves them, if any are."""
    values, seen = [decoded], {decoded}
    for value in values:
        for node, place in trace.readers(value):
            primitive, (result,) = node.primitive, node.outputs
            if primitive.reshapes and not place:
                fixed = tuple(length for length in result.shape if isinstance(length, int))
                if math.prod(fixed) > max(4, value.type.least_size) and isinstance(result.shape[-1], int):
                    return fixed
            is_kept = primitive.elementwise or primitive in (AFTER, ITEM) or (primitive.reshapes and not place)
            if is_kept and result not in seen:
                seen.add(result)
                values.append(result)
    return ()
