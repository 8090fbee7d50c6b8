"""Reading and writing NumPy's files, never with pickle."""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from frontends.foreign import explain_lfs_pointer
from frontends.formats import PathLike, contents
from ngcore.dtypes import FLOAT32, Array, is_float, is_integer
from ngcore.errors import Error, located
from ngimport.drafts import drafted


def is_array_file(head: bytes) -> bool:
    return head.startswith((np.lib.format.MAGIC_PREFIX, b"PK\x03\x04", b"PK\x05\x06"))


def read_arrays(path: PathLike) -> Array | dict[str, Any]:
    """The array of an .npy file, or those of an .npz file by name. NAME[0], NAME[1], ... become one list."""
    with located(path):
        data = contents(Path(path))
        explain_lfs_pointer(data)
        if not is_array_file(bytes(data[:6])):
            raise Error("this is not a NumPy .npy or .npz file", "`numpy.save` and `numpy.savez` write them.")
        try:
            with open(path, "rb") as file:
                loaded = np.load(file, allow_pickle=False)
                arrays = loaded if isinstance(loaded, np.ndarray) else dict(loaded)
        except (ValueError, EOFError, OSError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise Error(f"its arrays cannot be read: {error}") from None
        if isinstance(arrays, dict) and not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise Error("this archive holds files that are not NumPy arrays")
        return _gathered(arrays) if isinstance(arrays, dict) else arrays


def _gathered(arrays: Mapping[str, Array]) -> dict[str, Any]:
    gathered: dict[str, Any] = {}
    for key, array in arrays.items():
        name = re.sub(r"\[\d+\]\Z", "", key)
        if name == key or name in arrays or f"{name}[0]" not in arrays:
            gathered[key] = array
        elif name not in gathered:
            keys = takewhile(arrays.__contains__, (f"{name}[{index}]" for index in count()))
            gathered[name] = [arrays[each] for each in keys]
    if lost := arrays.keys() - flattened(gathered).keys():
        raise Error(f"it has {min(lost)!r}, but not all the arrays numbered before that")
    return gathered


def flattened(values: Mapping[str, Any]) -> dict[str, Array]:
    """A list of arrays as NAME[0], NAME[1], ..., and an absent optional value as nothing."""
    arrays: dict[str, Array] = {}
    for name, value in values.items():
        if isinstance(value, list):
            arrays |= {f"{name}[{index}]": item for index, item in enumerate(value)}
        elif value is not None:
            arrays[name] = value
    return arrays


def storable(array: Array) -> Array:
    """NumPy's files have no name for bfloat16, int4 and their relatives. These wider dtypes hold them exactly."""
    if array.dtype.type in np.ScalarType or not (is_float(array.dtype) or is_integer(array.dtype)):
        return array
    return array.astype(FLOAT32 if is_float(array.dtype) else np.int8)


def refuse_overwriting(flag: str, target: PathLike | None, read: Iterable[PathLike | None]) -> None:
    """Raise if the file that `flag` is to write is one of those that were `read`."""
    existing = (path for path in read if path and os.path.exists(path))
    if target and os.path.exists(target) and any(os.path.samefile(path, target) for path in existing):
        raise Error(f"{flag} {os.fspath(target)} would overwrite the model or one of its inputs")


def write_arrays(path: PathLike, arrays: Mapping[str, Any]) -> None:
    # Not `np.savez`, whose own parameters would clash with arrays called "file" or "allow_pickle".
    with drafted(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in flattened(arrays).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, storable(array), allow_pickle=False)
