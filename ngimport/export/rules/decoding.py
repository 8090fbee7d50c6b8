"""Decoders and parsers. ONNX cannot take a string's bytes apart, and onnxruntime has no ImageDecoder."""

from __future__ import annotations

from typing import Any

from ngcore.ir.graph import Value
from ngcore.ops.decoding.images import DECODE_IMAGE
from ngcore.ops.decoding.packed import DECODE_RAW, TRANSCODE
from ngcore.ops.decoding.records import PARSE_RECORDS, Codec
from ngcore.ops.decoding.sound import DECODE_WAV
from ngcore.support.errors import Unsupported
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


@rule(PARSE_RECORDS)
def records(site: Site, *operands: Value, codec: Codec, **attributes: Any) -> Value:
    raise Unsupported(f"ONNX cannot parse {codec.title}")


@rule(DECODE_IMAGE)
def image(site: Site, *operands: Value, **attributes: Any) -> Value:
    raise Unsupported("onnxruntime decodes no images")


@rule(DECODE_WAV, DECODE_RAW, TRANSCODE)
def other_bytes(site: Site, *operands: Value, **attributes: Any) -> Value:
    raise Unsupported("ONNX cannot read or write the bytes of a string")
