"""Whether files are still the same."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ngcore.support.errors import Error
from ngcore.support.files import Stamp


class ChangedFile(Error):
    pass


def stamp(path: Path) -> Stamp:
    with reading(path):
        return Stamp.of(path.stat())


def require_same(stamps: Mapping[Path, Stamp], message: str, *hints: str) -> None:
    """`message` has a place for the file's name."""
    for path, earlier in stamps.items():
        if not path.is_file() or stamp(path) != earlier:
            raise ChangedFile(message.format(repr(os.fspath(path))), *hints)


@contextmanager
def unchanged(path: Path) -> Iterator[None]:
    """Around the reading of a file. If it changed, that is also the cause of any other error."""
    earlier = stamp(path)
    try:
        yield
    finally:
        require_same({path: earlier}, "{} was modified while it was being read")


def sha256(path: Path) -> str:
    # This loads OpenSSL, which a model that only runs need not wait for.
    import hashlib

    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)!r}: {error.strerror}") from None
