"""Telling Caffe2's files from others. They have no magic number and go by any name."""

from __future__ import annotations

import re
import struct
from pathlib import Path

from frontends.common.wire import fields

# A minidb record starts with the lengths of its key and of its value.
RECORD_HEADER = struct.Struct("<ii")

_LONGEST_KEY = 4096
_PRINTABLE = re.compile(rb"[^\x00-\x1f\x7f]*")
_OPERATOR_TYPE = re.compile(rb"[A-Za-z_][\w:.]*")

_PICKLED_DICT = re.compile(rb"(?s)\x80[\x02-\x05](\x95.{8})?(\}|ccollections\nOrderedDict|\x8c\x0bcollections)")
_DETECTRON_KEY = re.compile(rb"(blobs|_[wbs]|_momentum)[qr\x94}c]")
# The settings may come first.
_PICKLE_HEAD = 2**16

_GAP = rb"(?:[\s,;]|#[^\n]*)*+"
_TEXT_NET = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:" + _GAP + rb"(?:"
    rb"(?:name|type|num_workers|external_input|external_output)\s*:\s*(?:\"[^\"\n]*\"|'[^'\n]*'|\d+|\[[^\]]*\])"
    rb"|(?:device_option|arg)\s*:?\s*\{[^{}]*\}"
    rb"))*+" + _GAP + rb"op\s*:?\s*\[?\s*[{<]"
)


def recognises(path: Path, data: memoryview) -> bool:
    return is_minidb(data) or is_text_net(data) or is_binary_net(data) or is_detectron(data)


def is_detectron(data: memoryview) -> bool:
    """A pickled dict that has the key 'blobs', or else a layer's weights, near its start."""
    return bool(_PICKLED_DICT.match(data) and _DETECTRON_KEY.search(data[:_PICKLE_HEAD]))


def is_minidb(data: memoryview) -> bool:
    if len(data) < RECORD_HEADER.size:
        return False
    key_length, value_length = RECORD_HEADER.unpack_from(data)
    if not 0 < key_length <= _LONGEST_KEY or value_length <= 0:
        return False
    rest = data[RECORD_HEADER.size :]
    # Blobs and the examples of a data set both start with field 1.
    return bool(_PRINTABLE.fullmatch(rest[:key_length])) and bytes(rest[key_length : key_length + 1]) in b"\n"


def is_text_net(data: memoryview) -> bool:
    return _TEXT_NET.match(data) is not None


def is_binary_net(data: memoryview) -> bool:
    """Whether the bytes start with an operator, after the net's name if it has one."""
    match list(fields(data, limit=3)):
        case [(1, memoryview() as name), (2, memoryview() as operator), *rest] if _PRINTABLE.fullmatch(name):
            return _is_operator(operator, may_be_cut=not rest)
        case [(2, memoryview() as operator), *rest]:
            return _is_operator(operator, may_be_cut=not rest)
    return False


def _is_operator(data: memoryview, may_be_cut: bool) -> bool:
    """An operator has the names of its blobs, its own name and its type, then no number before field 9."""
    named = typed = False
    for number, value in fields(data, limit=len(data)):
        if not isinstance(value, memoryview):
            return typed and number > 8
        if number > 4:
            return typed
        if not _PRINTABLE.fullmatch(value):
            return False
        named, typed = True, number == 4 and bool(_OPERATOR_TYPE.fullmatch(value))
    return typed or (named and may_be_cut)
