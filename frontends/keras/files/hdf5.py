"""The groups, attributes and arrays of an HDF5 file.

h5py runs in `hdf5_worker.py`, and says where each array lies. The arrays are then views of the file's bytes.
"""

from __future__ import annotations

import atexit
import json
import math
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ngcore.support.dtypes import STRING, Array, DType, as_dtype
from ngcore.support.errors import Error, located
from ngcore.support.limits import declared_bytes, require_tensor
from ngcore.support.mapped_files import require_unchanged

_DAMAGED = "the HDF5 data is damaged or cut short"
# "::" keeps libhdf5 from loading the filter that a file names. Threads would count against the worker's memory.
_VARIABLES = {"HDF5_PLUGIN_PRELOAD": "::", "OPENBLAS_NUM_THREADS": "1"}


class _Worker:
    """Started on first use and kept, since starting takes far longer than reading a file."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, data: memoryview, **request: Any) -> tuple[dict[str, Any], bytes]:
        with self._lock:
            try:
                answer, payload = self._converse(data, {"size": len(data), **request})
            except BaseException:
                self.stop()
                raise
        if "outside" in answer:
            raise Error(f"{answer['outside']!r} is a link to another file or is stored in one, so it is not read")
        if "error" in answer:
            raise Error(f"{_DAMAGED}: {answer['error']}")
        return answer, payload

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _converse(self, data: memoryview, message: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = _start()
        to_worker, from_worker, part = self._process.stdin, self._process.stdout, data[:0]
        assert to_worker and from_worker
        try:
            while True:
                to_worker.write(json.dumps({**message, "bytes": len(part)}).encode() + b"\n")
                to_worker.write(part)
                to_worker.flush()
                answer = json.loads(from_worker.readline())
                if "read" not in answer:
                    return answer, from_worker.read(answer["bytes"])
                message, part = {}, data[slice(*answer["read"])]
        except (OSError, ValueError):
            raise Error(f"{_DAMAGED}: libhdf5 crashed on it, or did not finish") from None


def _start() -> subprocess.Popen[bytes]:
    script, pipe = Path(__file__).absolute().with_name("hdf5_worker.py"), subprocess.PIPE
    command = [sys.executable, "-P", str(script)]
    paths = os.pathsep.join(map(os.path.abspath, filter(None, sys.path)))
    variables = {**os.environ, **_VARIABLES, "PYTHONPATH": paths}
    try:
        # Not in the user's folder, which Windows could then neither rename nor delete.
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=variables, cwd=script.anchor
        )
    except OSError as error:
        raise Error(f"cannot start {sys.executable!r} to read HDF5: {error.strerror}") from None


# By process, since a forked one must not talk to its parent's.
_workers: dict[int, _Worker] = {}


def _worker() -> _Worker:
    return _workers.setdefault(os.getpid(), _Worker())


atexit.register(lambda: _worker().stop())


@dataclass(frozen=True, eq=False)
class Dataset:
    file: memoryview
    path: str
    shape: tuple[int, ...]
    dtype: DType
    # None unless the file holds the elements as they are, in one piece.
    offset: int | None

    @property
    def unstored_bytes(self) -> int:
        return declared_bytes(self.shape, self.dtype.itemsize) if self.offset is None else 0

    def read(self) -> Array:
        with located(f"dataset {self.path!r}"):
            require_unchanged(self.file)
            if self.offset is not None:
                return self._array(self.file[self.offset :])
            require_tensor(self.shape, self.dtype.itemsize)
            room = self.unstored_bytes + len(self.file)
            answer, payload = _worker().ask(self.file, dataset=self.path, room=room)
            if "texts" not in answer:
                return self._array(memoryview(payload))
            return np.array([text.encode(errors="surrogateescape") for text in answer["texts"]], STRING).reshape(
                self.shape
            )

    def _array(self, data: memoryview) -> Array:
        count = math.prod(self.shape)
        if self.dtype.kind in "OSU" or count * self.dtype.itemsize > len(data):
            raise Error(f"{_DAMAGED}: it lacks the numbers of a shape {list(self.shape)}")
        array = np.frombuffer(data, self.dtype, count).reshape(self.shape)
        return array.astype(self.dtype.newbyteorder("="), copy=False) if not self.dtype.isnative else array


@dataclass(frozen=True)
class Hdf5:
    """By path, without a leading slash. The root group is ""."""

    # Each group's attributes, which are text or lists of text.
    groups: dict[str, dict[str, Any]]
    datasets: dict[str, Dataset]


def read_hdf5(data: memoryview) -> Hdf5:
    listed, _ = _worker().ask(data)
    datasets = {
        path: Dataset(data, path, tuple(each["shape"]), _dtype(path, each["dtype"]), each["offset"])
        for path, each in listed["datasets"].items()
    }
    return Hdf5(listed["groups"], datasets)


def _dtype(path: str, name: str) -> DType:
    with suppress(TypeError, ValueError, SyntaxError):
        return as_dtype(name)
    raise Error(f"the dataset {path!r} has the unknown dtype {name!r:.40}")
