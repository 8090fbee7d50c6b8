"""Which files a model is made of, and whether they are still the same."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from frontends.common.folders import ModelFolder, in_any_case
from frontends.tensorflow.recognition import SAVED_MODEL_NAMES, SHARD_SUFFIX
from ngcore.support.errors import Error
from ngcore.support.files import PathLike, Stamp

# What a model's folder may hold that nothing here reads, but that its framework or its tests need.
_COMPANIONS = ("*.pb", "test_data_set_*/*.pb", "variables/*", "assets.extra/*")


class ChangedFile(Error):
    pass


def model_files(path: Path) -> list[Path]:
    """A file; a SavedModel's graph and assets, for its folder; or a checkpoint's index and shards, for its prefix.

    What the model could not read is left out, such as a link that leads outside its folder.
    """
    if path.is_file():
        return [path]
    if path.is_dir():
        folder = ModelFolder(path)
        assets = sorted((path / folder.spelling_of("assets")).glob("*"))
        names = [*map(folder.spelling_of, SAVED_MODEL_NAMES), *(each.relative_to(path).as_posix() for each in assets)]
    else:
        folder = ModelFolder(in_any_case(Path(f"{path}.index")))
        pattern = re.compile(rf"{re.escape(path.name)}(\.index|{SHARD_SUFFIX}|-\d{{5}}-of-\d{{5}})", re.IGNORECASE)
        names = sorted(each.name for each in folder.path.glob("*") if pattern.fullmatch(each.name))
    return [folder.path / name for name in names if _can_read(folder, name)]


def protected_files(paths: Iterable[PathLike | None]) -> Iterator[Path]:
    """What no output may replace. Each path is a file, a model's folder or a checkpoint's prefix."""
    for path in map(Path, filter(None, paths)):
        yield from model_files(path)
        if path.is_dir():
            yield from (file for pattern in _COMPANIONS for file in path.glob(pattern))
        elif not path.exists():
            yield from (Path(f"{path}.meta"), path.parent / "checkpoint")


def _can_read(folder: ModelFolder, name: str) -> bool:
    try:
        folder.read(name)
    except Error:
        return False
    return True


def stamp(path: Path) -> Stamp:
    with _reading(path):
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
        require_same({path: earlier}, "{} was saved again while it was being read")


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
