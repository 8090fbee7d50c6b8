"""Telling TensorFlow's files from others, and from each other."""

from __future__ import annotations

import re
from enum import Enum, auto
from pathlib import Path

from frontends.common.wire import fields

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt", "saved_model")
TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
SHARD_SUFFIX = r"\.data-\d{5}-of-\d{5}"

_OPERATOR = re.compile(rb"[A-Za-z_][\w.>]*")
_COMMENTS = rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*\n)*"


class Kind(Enum):
    GRAPH = auto()
    META_GRAPH = auto()
    SAVED_MODEL = auto()
    # The rest are no models.
    CHECKPOINT_PART = auto()
    CHECKPOINT_LIST = auto()
    SAVED_MODEL_PART = auto()


_TEXT_OPENINGS = {
    Kind.GRAPH: rb"node\s*:?\s*[{<]" + _COMMENTS + rb"(name|op)\s*:|(versions|library)\s*:?\s*[{<]",
    Kind.META_GRAPH: rb"(meta_info_def|graph_def)\s*:?\s*[{<]",
    Kind.SAVED_MODEL: rb"saved_model_schema_version\s*:|meta_graphs\s*:?\s*[{<]",
    Kind.CHECKPOINT_LIST: rb"model_checkpoint_path\s*:",
}


def recognises(path: Path, data: memoryview) -> bool:
    if path.is_dir():
        names = (child.name.lower() for child in path.iterdir() if not child.is_dir())
        return any(name in SAVED_MODEL_NAMES or name.endswith((".meta", ".index")) for name in names)
    return bool(text_kind(data) or binary_kind(path, data))


def text_kind(data: memoryview) -> Kind | None:
    head = bytes(data[: 2**16])
    return next((kind for kind, start in _TEXT_OPENINGS.items() if re.match(_COMMENTS + b"(%s)" % start, head)), None)


def binary_kind(path: Path, data: memoryview) -> Kind | None:
    if data[-len(TABLE_MAGIC) :] == TABLE_MAGIC:
        return Kind.CHECKPOINT_PART
    if _is_graph(data):
        return Kind.GRAPH
    if _is_meta_graph(data):
        return Kind.META_GRAPH
    if _is_meta_graph(_field(data, 2)):
        return Kind.SAVED_MODEL
    # A shard is bare numbers and an index has its mark at the very end, so these can only go by name.
    if re.search(rf"({SHARD_SUFFIX}|\.index)$", path.name.lower()):
        return Kind.CHECKPOINT_PART
    return Kind.SAVED_MODEL_PART if path.name.lower() in ("keras_metadata.pb", "fingerprint.pb") else None


def _field(message: memoryview, wanted: int) -> memoryview:
    """The bytes of the first field with that number; none if it is absent."""
    found = (value for number, value in fields(message) if number == wanted and isinstance(value, memoryview))
    return next(found, memoryview(b""))


def _is_graph(message: memoryview) -> bool:
    node = _field(message, 1)
    if [number for number, _ in fields(node, limit=2)] != [1, 2]:
        return False
    # A node of ONNX starts alike, but has its operator where TensorFlow's has a device such as "/cpu:0".
    is_node = _OPERATOR.fullmatch(_field(node, 2)) and not _OPERATOR.fullmatch(_field(node, 4))
    # So does a layer of early Caffe, which then names its result where a graph has its version.
    return bool(is_node) and not _field(message, 3)


def _is_meta_graph(message: memoryview) -> bool:
    # The list of operators comes before the graph, so it may be all that a truncated file holds.
    first_operator = _field(_field(_field(message, 1), 2), 1)
    return _is_graph(_field(message, 2)) or bool(_OPERATOR.fullmatch(_field(first_operator, 1)))
