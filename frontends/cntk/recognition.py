"""Telling CNTK's files from their first bytes. Their extensions say nothing."""

from __future__ import annotations

import re
from enum import Enum, auto
from pathlib import Path

from frontends.common.wire import fields

_MODEL_KEYS = {b"version", b"type", b"uid", b"name", b"root", b"inputs", b"primitive_functions", b"state"}
_TRAINER_KEYS = {b"Version", b"Learners", b"ExternalState", b"DistributedState"}
_FIRST_SAMPLE = re.compile(r"\s*(\d+[ \t]*)?\|(#|[^\s|]+[ \t]+[-+.\d])")
_NETWORK_BUILDER = re.compile(rb"(?m)^[ \t]*(BrainScript|NDL|Simple)NetworkBuilder\s*=")


class Kind(Enum):
    MODEL = auto()
    TRAINER_STATE = auto()
    LARGE_MODEL = auto()
    VERSION_1_MODEL = auto()
    CONFIGURATION = auto()


def recognises(path: Path, data: memoryview) -> bool:
    return kind_of(data) is not None


def is_text_format(start: str) -> bool:
    return _FIRST_SAMPLE.match(start) is not None


def kind_of(data: memoryview) -> Kind | None:
    head = bytes(data[:16384])
    if head.startswith("BCN\0".encode("utf-16-le")):
        return Kind.VERSION_1_MODEL
    if head.startswith(b"ktnc") and _first_key(data[8:]) in _MODEL_KEYS:
        return Kind.LARGE_MODEL
    if (key := _first_key(data)) in _MODEL_KEYS:
        return Kind.MODEL
    if key in _TRAINER_KEYS:
        return Kind.TRAINER_STATE
    return Kind.CONFIGURATION if b"\0" not in head and _NETWORK_BUILDER.search(head) else None


def _first_key(data: memoryview) -> bytes | None:
    """A Dictionary is a version and a map. SavedModels and old ONNX files start alike, but hold no such key."""
    match list(fields(data, limit=2)):
        case [(1, 1 | 2), (2, memoryview() as first_entry)]:
            number, key = next(fields(first_entry), (0, 0))
            return bytes(key[:32]) if number == 1 and isinstance(key, memoryview) else None
    return None
