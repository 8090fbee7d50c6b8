"""Reads HDF5 with h5py, as a program of its own: libhdf5 can crash, or loop for ever, on a damaged file.

It opens no file. A message in either direction is a line of JSON, and then as many bytes as its "bytes" says.
While it works on a request it asks its parent for the parts of the file that it needs.
"""

from __future__ import annotations

import faulthandler
import io
import json
import signal
import sys
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

# For one group or dataset, which takes under a millisecond, and for each further byte that a dataset holds.
_SECONDS, _SECONDS_PER_BYTE = 2, 1e-7
# What libhdf5 may allocate beside a dataset's contents.
_SPARE_MEMORY = 2**30
_BLOCK = 2**14
_UNUSED = ("optimizer", "optimizer_weights")
_PARENT_SAYS, _TO_PARENT = sys.stdin.buffer, sys.stdout.buffer


def _send(message: dict[str, Any], payload: bytes = b"") -> None:
    _TO_PARENT.write(json.dumps({**message, "bytes": len(payload)}).encode() + b"\n")
    _TO_PARENT.write(payload)
    _TO_PARENT.flush()


def _receive() -> tuple[dict[str, Any], bytes]:
    message = json.loads(_PARENT_SAYS.readline() or sys.exit())
    return message, _PARENT_SAYS.read(message["bytes"])


class _ParentsFile(io.RawIOBase):
    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        _send({"read": [self._position, self._position + len(buffer)]})
        _, data = _receive()
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _allow(size: int = 0) -> None:
    """End this process if the next step, which reads `size` bytes, takes far more than it should."""
    seconds = _SECONDS + size * _SECONDS_PER_BYTE
    if sys.platform == "win32":  # which cannot count processor time alone
        faulthandler.dump_traceback_later(30 * seconds, exit=True)
    else:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (_SPARE_MEMORY + 4 * size, hard))


def _text(item: Any) -> Any:
    return item.decode(errors="surrogateescape") if isinstance(item, bytes) else str(item)


def _texts(attributes: Any) -> dict[str, Any]:
    """Keras's attributes are all text or lists of text. NumPy makes an empty list one of floats."""
    values = {_text(name): np.asarray(value) for name, value in attributes.items()}
    return {name: list(map(_text, x.flat)) if x.ndim else _text(x.item()) for name, x in values.items()}


def _describe(dataset: Any) -> dict[str, Any]:
    if dataset.external or dataset.is_virtual:
        raise PermissionError(dataset.name)
    is_plain = dataset.dtype.kind in "biufcV" and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
    is_whole = is_plain and dataset.id.get_storage_size() == dataset.nbytes
    return {
        "shape": list(dataset.shape),
        "dtype": _text(dataset.attrs.get("dtype", dataset.dtype.str)),
        "offset": dataset.id.get_offset() if is_whole else None,
    }


def _walk(file: Any) -> Iterator[tuple[str, str, dict[str, Any]]]:
    waiting, seen = [("", file["/"])], set()
    for path, group in waiting:
        if group.id in seen:
            continue
        seen.add(group.id)
        yield "groups", path, _texts(group.attrs)
        for name in group.id:
            _allow()
            inner, link = f"{path}/{_text(name)}".removeprefix("/"), group.id.links.get_info(name).type
            if link not in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT):
                raise PermissionError(inner)
            # A soft link may lead through an external one.
            if link == h5py.h5l.TYPE_HARD and inner not in _UNUSED:
                if isinstance(member := group[name], h5py.Group):
                    waiting.append((inner, member))
                else:
                    yield "datasets", inner, _describe(member)


def _answer(size: int, dataset: str | None = None, room: int = 0) -> tuple[dict[str, Any], bytes]:
    _allow(room)
    with h5py.File(io.BufferedReader(_ParentsFile(size), _BLOCK), "r") as file:
        if dataset is None:
            listed: dict[str, Any] = {"groups": {}, "datasets": {}}
            for kind, path, description in _walk(file):
                listed[kind][path] = description
            return listed, b""
        array = np.asarray(file[dataset.encode(errors="surrogateescape")][()])
        return ({"texts": list(map(_text, array.flat))}, b"") if array.dtype.kind in "OS" else ({}, array.tobytes())


def _serve() -> None:
    while True:
        request, _ = _receive()
        del request["bytes"]
        try:
            _send(*_answer(**request))
        except PermissionError as error:
            _send({"outside": str(error)})
        except Exception as error:  # h5py raises many kinds
            _send({"error": f"{error!s:.200}" or type(error).__name__})
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve()
