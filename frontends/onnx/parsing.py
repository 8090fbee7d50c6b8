"""From a file's bytes to a ModelProto and its initialisers.

Protobuf copies whatever it parses, and again whenever a field of bytes is read. So the initialisers'
elements are cut out of a binary file first, and stay where they are mapped.
"""

from __future__ import annotations

import warnings
from collections.abc import Collection

from google.protobuf import message

from frontends.common.wire import varint
from frontends.onnx.recognition import text_form
from frontends.onnx.schema import FLOAT_DATA_FIELD, GRAPH_FIELD, INITIALIZER_FIELD, RAW_DATA_FIELD, SCHEMA, Message
from frontends.onnx.tensors import ExternalData, StoredTensor
from ngcore.support.errors import Error

_VARINT, _BYTES = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_KINDS = {_VARINT, _BYTES, *_FIXED_WIDTHS}
_DAMAGED = "it is truncated or damaged: its bytes are not a whole ONNX model"
# These are packed exactly as raw_data would be.
_FLOAT_FIELDS = {FLOAT_DATA_FIELD, RAW_DATA_FIELD}


def parse_model(data: memoryview, external: ExternalData) -> tuple[Message, list[StoredTensor]]:
    """The model, and the initialisers that were cut out of its graph."""
    if form := text_form(data):
        return _parse_text(data, form), []
    model, graphs = _parse_without(SCHEMA.new("ModelProto"), data, [GRAPH_FIELD])
    initializers: list[StoredTensor] = []
    for graph in graphs:
        _, tensors = _parse_without(model.graph, graph, [INITIALIZER_FIELD])
        initializers += (_parse_tensor(tensor, external) for tensor in tensors)
    return model, initializers


def _parse_text(data: memoryview, form: str) -> Message:
    from google.protobuf import json_format, text_format
    from onnx import ModelProto, parser, serialization

    try:
        # onnx warns on every use that its own text form is experimental.
        with warnings.catch_warnings(action="ignore"):
            return serialization.registry.get(form).deserialize_proto(bytes(data).decode("utf-8-sig"), ModelProto())
    except (text_format.ParseError, json_format.ParseError, parser.ParseError, ValueError, RuntimeError) as error:
        raise Error(f"it is not a whole ONNX model in the form {form}: {error!s:.200}") from None


def _parse_tensor(data: memoryview, external: ExternalData) -> StoredTensor:
    tensor, runs = _parse_without(SCHEMA.new("TensorProto"), data, _FLOAT_FIELDS)
    if len(runs) > 1:
        return StoredTensor(_merge(SCHEMA.new("TensorProto"), data), external)
    return StoredTensor(tensor, external, runs[0] if runs else None)


def _parse_without(target: Message, data: memoryview, numbers: Collection[int]) -> tuple[Message, list[memoryview]]:
    """Parse all but the length-delimited fields with these numbers, and return the bytes of those."""
    kept, cut = [], []
    at, kept_from, end = 0, 0, len(data)
    while at < end:
        start = at
        tag, at = varint(data, at)
        number, kind = tag >> 3, tag & 7
        if not number or kind not in _KINDS:
            raise Error(_DAMAGED)
        size, body = (_FIXED_WIDTHS[kind], at) if kind in _FIXED_WIDTHS else varint(data, at)
        at = body if kind == _VARINT else body + size
        if at > end:
            raise Error(_DAMAGED)
        if kind == _BYTES and number in numbers:
            kept.append(data[kept_from:start])
            cut.append(data[body:at])
            kept_from = at
    return _merge(target, b"".join([*kept, data[kept_from:]])), cut


def _merge(target: Message, data: bytes | memoryview) -> Message:
    try:
        target.MergeFromString(bytes(data))
    except message.DecodeError:
        raise Error(_DAMAGED) from None
    return target
