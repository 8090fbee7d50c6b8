"""Writing a file whole or not at all, and keeping arrays in one without pickle."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ngcore.dtypes import FLOAT32, Array, is_float, is_integer
from ngcore.errors import Error
from ngcore.limits import require_within

PathLike = str | os.PathLike[str]


@contextmanager
def drafted(path: PathLike) -> Iterator[Path]:
    """A place to write to, which takes the place of `path` once the block has ended well."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            raise Error(f"cannot write {os.fspath(path)!r}: it is not a regular file")
        with TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder) / "draft"
            yield draft
            # Otherwise a power cut could leave the new name on contents that never reached the disk.
            with open(draft, "r+b") as file:
                os.fsync(file)
            os.replace(draft, target)
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)!r}: {error.strerror}") from None


def storable(array: Array) -> Array:
    """NumPy's files have no name for bfloat16, int4 and their relatives. These wider dtypes hold them exactly."""
    if array.dtype.type in np.ScalarType or not (is_float(array.dtype) or is_integer(array.dtype)):
        return array
    return array.astype(FLOAT32 if is_float(array.dtype) else np.int8)


def save_arrays(path: PathLike, arrays: Mapping[str, Array]) -> None:
    # Not `np.savez`, whose own parameters would clash with arrays called "file" or "allow_pickle".
    with drafted(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, storable(array), allow_pickle=False)


@contextmanager
def reading_arrays() -> Iterator[None]:
    """Around NumPy's and zipfile's readers, which meet damage with exceptions of every kind."""
    try:
        yield
    except Error:
        raise
    except OSError as error:
        raise Error(f"it cannot be read: {error.strerror or error}") from None
    except Exception as error:
        raise Error(f"its arrays cannot be read: {error}") from None


def load_arrays(path: PathLike) -> Array | dict[str, Array]:
    """The array of an .npy file, or those of an .npz file by name."""
    with reading_arrays(), open(path, "rb") as file:
        if not is_array_file(file.read(6)):
            raise Error("this is not a NumPy .npy or .npz file", "`numpy.save` and `numpy.savez` write them.")
        file.seek(0)
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        if (unpacked := sum(entry.file_size for entry in loaded.zip.infolist())) > os.path.getsize(path):
            require_within("memory", "unpacking its arrays needs", unpacked)
        arrays = dict(loaded)
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise Error("this archive holds files that are not NumPy arrays")
    return arrays


def is_array_file(head: bytes) -> bool:
    return head.startswith((np.lib.format.MAGIC_PREFIX, b"PK\x03\x04", b"PK\x05\x06"))
