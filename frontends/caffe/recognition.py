"""Telling Caffe's files from others. They have no magic number and go by any name."""

from __future__ import annotations

import re
from pathlib import Path

from frontends.common.wire import fields

_HEAD = 2**16
_NAME = re.compile(rb"[^\x00-\x1f\x7f]*")

_START = rb"(?:\xef\xbb\xbf)?"
_GAP = rb"(?:[\s,;]|#[^\n]*)*+"
_SETTING = (
    rb"(?!layers?\b)\w++\s*(?::\s*(?:\"[^\"\n]*\"|'[^'\n]*'|[\w.+-]++|\[[^\]]*\])"
    rb"|:?\s*(?:\{(?:[^{}]++|\{[^{}]*+\})*+\}|<[^<>]*+>))"
)
_TEXT_NET = re.compile(rb"%s(?:%s%s)*+%slayers?%s:?%s[{<\[]" % (_START, _GAP, _SETTING, _GAP, _GAP, _GAP))
_SOLVER = re.compile(rb"(?m)^[ \t]*base_lr[ \t]*:[ \t]*[\d.]")
_SOLVERS_NET = re.compile(rb"(?m)^[ \t]*(?:train_)?net(?:[ \t]*:[ \t]*[\"']|_param)")

# A net's fields. Its name, its inputs and a few settings may come before the layers.
_LAYER, _OLD_LAYER = 100, 2
_TEXTS, _NUMBERS = (1, 3), (4, 5, 7)
_MOST_FIELDS = 256


def recognises(path: Path, data: memoryview) -> bool:
    return is_text_net(data) or is_binary_net(data) or is_solver(data)


def is_text_net(data: memoryview) -> bool:
    return _TEXT_NET.match(data[:_HEAD]) is not None


def is_solver(data: memoryview) -> bool:
    return len(data) < _HEAD and all(pattern.search(data) for pattern in (_SOLVER, _SOLVERS_NET))


def is_binary_net(data: memoryview) -> bool:
    for number, value in fields(data, _MOST_FIELDS):
        if isinstance(value, int):
            if number not in _NUMBERS:
                return False
        elif number == _LAYER:
            return any(inner in (1, 2) and _is_name(name) for inner, name in fields(value, limit=1))
        elif number == _OLD_LAYER:
            return _is_old_layer(dict(fields(value, _MOST_FIELDS)))
        elif number in _TEXTS and not _is_name(value):
            return False
    return False


def _is_old_layer(layer: dict[int, int | memoryview]) -> bool:
    """V1 has a name and then a number for its type, where a Caffe2 operator has its type and then arguments.

    V0 has its name and type in a message, as a TensorFlow graph has its nodes; but no graph has text in field 3.
    """
    if isinstance(inner := layer.get(1), memoryview):
        described = dict(fields(inner))
        return all(map(_is_name, (described.get(1), described.get(2), layer.get(3))))
    return _is_name(layer.get(4)) and isinstance(layer.get(5), int)


def _is_name(value: int | memoryview | None) -> bool:
    return isinstance(value, memoryview) and _NAME.fullmatch(value) is not None
