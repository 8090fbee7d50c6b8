"""Telling ONNX's files from all others, without importing onnx."""

from __future__ import annotations

import re
from pathlib import Path

from frontends.common.wire import fields

_IR_VERSION, _GRAPH = 1, 7
_MODEL_NUMBERS = {_IR_VERSION, 5}
# The producer's name and version and the model's domain. A SavedModel or a CNTK model has messages here.
_MODEL_LABELS = {2, 3, 4}
# Nodes, name, initialisers and inputs: what a graph can begin with.
_GRAPH_FIELDS = {1, 2, 5, 11}
_DIMS, _DATA_TYPE, _TENSOR_NAME, _RAW_DATA = 1, 2, 8, 9
_TENSOR_FIELDS = {_DIMS, _DATA_TYPE, *range(4, 13)}

# By the names that onnx.serialization gives them.
_TEXT_FORMS = {
    "textproto": rb"(\s|#[^\n]*\n)*ir_version\s*:",
    "json": rb'\s*\{\s*"ir(_v|V)ersion"\s*:',
    "onnxtxt": rb"(\s|#[^\n]*\n)*<[^>]*\bir_version\s*:",
}


def recognises(path: Path, data: memoryview) -> bool:
    return bool(data) and (_is_model(data) or text_form(data) is not None or is_tensor(data) or is_external_data(path))


def text_form(data: memoryview) -> str | None:
    head = bytes(data[:4096]).removeprefix(b"\xef\xbb\xbf")
    return next((form for form, pattern in _TEXT_FORMS.items() if re.match(pattern, head)), None)


def is_tensor(data: memoryview) -> bool:
    """Whether this is a lone TensorProto, as in the test data that comes with many models."""
    found = dict(fields(data))
    if not _is_small(found.get(_DATA_TYPE)) or not set(found) <= _TENSOR_FIELDS:
        return False
    shaped_bytes = isinstance(found.get(_DIMS), int) and isinstance(found.get(_RAW_DATA), memoryview)
    return shaped_bytes or _is_label(found.get(_TENSOR_NAME))


def is_external_data(path: Path) -> bool:
    """Such a file is bare numbers, so only the name that exporters give it can tell."""
    return path.name.lower().endswith((".onnx.data", ".onnx_data"))


def _is_model(data: memoryview) -> bool:
    found = dict(fields(data))
    if not _is_small(found.get(_IR_VERSION)):
        return False
    if any(isinstance(value, int) != (number in _MODEL_NUMBERS) for number, value in found.items()):
        return False
    if labels := [value for number, value in found.items() if number in _MODEL_LABELS and value]:
        return all(map(_is_label, labels))
    graph = found.get(_GRAPH)
    return isinstance(graph, memoryview) and any(number in _GRAPH_FIELDS for number, _ in fields(graph, limit=1))


def _is_small(value: int | memoryview | None) -> bool:
    return isinstance(value, int) and 0 < value < 64


def _is_label(value: int | memoryview | None) -> bool:
    if not isinstance(value, memoryview):
        return False
    text = bytes(value[:256]).decode(errors="surrogateescape").rstrip()
    # CatBoost's version has several lines.
    return bool(text) and (text[0] + re.sub(r"[\t\r\n]", "", text)).isprintable()
