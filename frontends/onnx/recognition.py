"""Telling ONNX's files from all others, without importing onnx."""

from __future__ import annotations

import re
from pathlib import Path

from frontends.common.wire import fields

_IR_VERSION, _GRAPH = 1, 7
_MODEL_NUMBERS = {_IR_VERSION, 5}
# The producer's name and version and the model's domain. A SavedModel or a CNTK model has messages here.
_MODEL_LABELS = {2, 3, 4}
_DIMS, _DATA_TYPE = 1, 2
_TENSOR_NAME_AND_BYTES = {8, 9}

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
    found = [(number, value) for number, value in fields(data) if number != _DIMS or not isinstance(value, int)]
    if len(found) < 2 or found[0][0] != _DATA_TYPE or not isinstance(found[0][1], int):
        return False
    contents = {number for number, value in found[1:] if isinstance(value, memoryview)}
    return bool(contents & _TENSOR_NAME_AND_BYTES) and all(4 <= number <= 12 for number, _ in found[1:])


def is_external_data(path: Path) -> bool:
    """Such a file is bare numbers, so only the name that exporters give it can tell."""
    return path.name.endswith((".onnx.data", ".onnx_data"))


def _is_model(data: memoryview) -> bool:
    found = dict(fields(data))
    if not isinstance(version := found.get(_IR_VERSION), int) or not 0 < version < 128:
        return False
    if any(isinstance(value, int) != (number in _MODEL_NUMBERS) for number, value in found.items()):
        return False
    labels = [value for number, value in found.items() if number in _MODEL_LABELS and isinstance(value, memoryview)]
    if any(re.search(rb"[\x00-\x08\x0e-\x1f]|^\n", label[:256]) for label in labels):
        return False
    return _GRAPH in found or any(labels)
