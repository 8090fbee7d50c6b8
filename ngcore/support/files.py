"""Writing a file whole or not at all, and keeping arrays in one without pickle."""

from __future__ import annotations

import os
import shutil
import stat
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from ngcore.support.dtypes import FLOAT32, STRING, Array, DType, Ints, is_float, is_integer
from ngcore.support.errors import Error
from ngcore.support.limits import require_within
from ngcore.support.strings import mapped, to_paddable, to_str
from ngcore.support.termination import temporary_folder

PathLike = str | os.PathLike[str]

_PADDED_BYTES = 1 << 24


class Stamp(NamedTuple):
    """What changes when a file is rewritten or replaced. It costs no reading, and holds on one machine only."""

    inode: int
    size: int
    modified: int

    @staticmethod
    def of(status: os.stat_result) -> Stamp:
        return Stamp(status.st_ino, status.st_size, status.st_mtime_ns)


@contextmanager
def drafted(path: PathLike, protected: Iterable[PathLike] = (), folder: Path | None = None) -> Iterator[Path]:
    """The one way to write an output: a place that takes the place of `path` once the block has ended well.

    It never replaces one of the `protected` files, and keeps the permissions of any other. The draft is in `folder`, or
    else beside `path`.
    """
    require_replaceable(path, protected)
    target = Path(os.path.realpath(path))
    with writing(path), temporary_folder(folder or target.parent) as private:
        draft = private / target.name
        yield draft
        # Otherwise a power cut could leave the new name on contents that never reached the disk.
        with open(draft, "r+b") as file:
            os.fsync(file)
        if target.exists():
            _copy_permissions(target, draft)
        os.replace(draft, target)


def require_replaceable(path: PathLike, protected: Iterable[PathLike] = ()) -> None:
    """What `drafted` checks, for a caller that would rather know before hours of work."""
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise Error(f"cannot write {os.fspath(path)!r}: it is not a regular file")
    if any(os.path.exists(each) and os.path.samefile(each, path) for each in protected):
        raise Error(f"writing {os.fspath(path)} would overwrite the model or one of its inputs")


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)!r}: {error.strerror or error}") from None


def _copy_permissions(earlier: Path, draft: Path) -> None:
    # Unlike `copymode`, this also brings an access control list. It brings the times too, which are not wanted.
    shutil.copystat(earlier, draft)
    os.utime(draft)
    if sys.platform == "win32":
        return
    status = earlier.stat()
    try:
        os.chown(draft, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
    except OSError:
        # What was granted to one group must not pass to another.
        if draft.stat().st_gid != status.st_gid:
            draft.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


def scratch_file() -> IO[bytes]:
    """It has no name."""
    return TemporaryFile(dir=scratch_parent())


def scratch_parent() -> str | None:
    """On a disk if that can be had: many systems keep /tmp in memory. None is Python's own choice."""
    return os.environ.get("TMPDIR") or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else None)


def storable(array: Array) -> Array:
    """NumPy's files have no name for bfloat16, int4 and their relatives. These wider dtypes hold them exactly."""
    if array.dtype.type in np.ScalarType or not (is_float(array.dtype) or is_integer(array.dtype)):
        return array
    return array.astype(FLOAT32 if is_float(array.dtype) else np.int8)


def save_arrays(path: PathLike, arrays: Mapping[str, Array], protected: Iterable[PathLike] = ()) -> None:
    # Not `np.savez`, whose own parameters would clash with arrays called "file" or "allow_pickle".
    with drafted(path, protected) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive_member(archive, name, array.dtype) as member:
                write_array(member, array)


def archive_member(archive: zipfile.ZipFile, name: str, dtype: DType) -> IO[bytes]:
    # Its date is fixed, so the same arrays are the same bytes. Text is mostly padding.
    entry = zipfile.ZipInfo(f"{name}.npy")
    entry.compress_type = zipfile.ZIP_DEFLATED if dtype == STRING else zipfile.ZIP_STORED
    return archive.open(entry, "w", force_zip64=True)


def write_array(file: IO[bytes], array: Array) -> None:
    if array.dtype == STRING:
        write_in_pieces(file, array.shape, STRING, lambda: [array])
    else:
        np.save(file, storable(array), allow_pickle=False)


def write_in_pieces(file: IO[bytes], shape: Ints, dtype: DType, pieces: Callable[[], Iterable[Array]]) -> None:
    """An .npy file. Without pickle it has text only at one width, to which a little is padded at a time."""
    is_text = dtype == STRING
    if is_text:
        dtype = np.dtype((str, max((len(to_str(text)) for piece in pieces() for text in piece.flat), default=1) or 1))
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for piece in pieces():
        flat = piece.reshape(-1)
        step = max(1, _PADDED_BYTES // dtype.itemsize if is_text else len(flat))
        for start in range(0, len(flat), step):
            part = flat[start : start + step]
            file.write((mapped(to_paddable, part) if is_text else part).astype(dtype, copy=False).tobytes())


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
