"""Which files a model is made of, and whether they are still the same."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from typing import NamedTuple

from ngcore.errors import Error


class Stamp(NamedTuple):
    """What changes when a file is rewritten or replaced. It costs no reading, and holds on one machine only."""

    inode: int
    size: int
    modified: int


def files_at(path: Path) -> list[Path]:
    """A folder stands for the files in it, and a checkpoint's prefix for those that it starts."""
    if path.exists():
        found = list(path.rglob("*")) if path.is_dir() else [path]
    else:
        found = [file for rest in (".*", "-?????-of-?????") for file in path.parent.glob(escape(path.name) + rest)]
    return sorted(file for file in found if file.is_file())


def stamp(path: Path) -> Stamp:
    with _reading(path):
        status = path.stat()
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns)


def sha256(path: Path) -> str:
    # This loads OpenSSL, which a model that only runs need not wait for.
    import hashlib

    with _reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)!r}: {error.strerror}") from None
