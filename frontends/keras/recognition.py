"""Telling Keras's files from all others, without importing h5py."""

from __future__ import annotations

import re
from pathlib import Path

CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
_HEAD = 2**16


def recognises(path: Path, data: memoryview) -> bool:
    if path.is_dir():
        return (path / CONFIG).is_file() and any(path.glob("model.weights.*"))
    return is_hdf5(data) or is_zip(data) or is_json(data) or is_yaml(data)


def is_hdf5(data: memoryview) -> bool:
    return bytes(data[:8]) == b"\x89HDF\r\n\x1a\n"


def is_zip(data: memoryview) -> bool:
    """Keras writes the metadata first. In an archive that was packed again, the list at the end shows the weights."""
    if bytes(data[:4]) != b"PK\x03\x04":
        return False
    listed = rb"PK\x01\x02.{42}model\.weights\.h5"
    return bytes(data[30:43]) == METADATA.encode() or re.search(listed, data[-_HEAD:], re.DOTALL) is not None


def is_json(data: memoryview) -> bool:
    """Scripts often dump the text of `to_json` as JSON once more, which makes it one string."""
    keys = rb"class_name|module|config|backend|keras_version"
    start = re.match(rb'(\xef\xbb\xbf)?\s*"?\{(\s|\\n)*\\?"(%s)\\?"\s*:' % keys, data[:_HEAD])
    return start is not None and re.search(rb'"class_name\\?"', data[:_HEAD]) is not None


def is_yaml(data: memoryview) -> bool:
    gap = rb"(\s|#[^\r\n]*|---)*+"
    start = rb"(\xef\xbb\xbf)?%s(backend: \w+%s)?class_name: \w+%sconfig:" % (gap, gap, gap)
    return re.match(start, data[:_HEAD]) is not None


def parts(path: Path) -> list[Path]:
    """The files of a .keras folder."""
    if not (path.is_dir() and recognises(path, memoryview(b""))):
        return []
    found = (path / CONFIG, path / METADATA, *path.glob("model*.weights.*"), *path.glob("assets/**/*"))
    return [file for file in found if file.is_file()]
