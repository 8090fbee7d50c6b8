"""Finding a checkpoint's files from its prefix."""

from __future__ import annotations

import glob
import re
from functools import cache
from pathlib import Path

from frontends.common.folders import ModelFolder, in_any_case
from frontends.tensorflow.checkpoints.bundle import Bundle
from frontends.tensorflow.checkpoints.pieces import cut
from frontends.tensorflow.checkpoints.single_file import SingleFile
from frontends.tensorflow.recognition import SHARD_SUFFIX
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, listing, located, near_matches


def prefix_of(path: Path) -> Path:
    """The prefix of the checkpoint that `path` is a file of, or `path` itself."""
    return Path(re.sub(rf"(\.index|\.meta|{SHARD_SUFFIX}|-\d{{5}}-of-\d{{5}})$", "", str(path), flags=re.IGNORECASE))


class Checkpoint:
    """Either generation of checkpoint. A tensor is read and verified when it is first asked for."""

    def __init__(self, path: Path, folder: ModelFolder | None = None) -> None:
        """With a `folder` it is a model's own. Without, the user named it, and it may be anywhere."""
        # In the case that its files have, since they are found by this again when they are hashed.
        self.prefix = prefix_of(_index_of(prefix_of(path)))
        self._place = f"checkpoint {str(self.prefix)!r}"
        with located(self._place):
            store = _open(self.prefix, folder or ModelFolder(_first_file(self.prefix)))
        self.keys = store.keys
        self._read_whole = cache(store.read)

    def read(self, key: str, piece: str = "") -> Array:
        with located(self._place):
            if key not in self.keys:
                raise Error(
                    f"it has no tensor {key!r}",
                    near_matches(key, self.keys),
                    "Pass the checkpoint that was saved from this graph, with --weights (weights=).",
                )
            with located(f"tensor {key!r}"):
                return cut(self._read_whole(key), piece)


def _first_file(prefix: Path) -> Path:
    return prefix if prefix.is_file() else _index_of(prefix)


def _index_of(prefix: Path) -> Path:
    return in_any_case(Path(f"{prefix}.index"))


def _open(prefix: Path, home: ModelFolder) -> Bundle | SingleFile:
    def inside(path: Path) -> str:
        return path.absolute().relative_to(home.path).as_posix()

    if _index_of(prefix).is_file():
        return Bundle(home, inside(prefix))
    if prefix.is_file() and prefix.name != "checkpoint":
        return SingleFile(home, [inside(prefix)])
    if shards := _files(prefix, "-?????-of-?????"):
        return SingleFile(home, map(inside, shards))
    if _files(prefix, ".data-*"):
        raise Error(f"its index, {prefix.name + '.index'!r}, is missing", "The .data files cannot be read without it.")
    folder = prefix if prefix.is_dir() else prefix.parent
    others = sorted(str(prefix_of(index)) for index in folder.glob("*.index"))
    raise Error(
        "this is not a checkpoint's prefix" if prefix.exists() else f"it is missing: there is no {prefix.name}.index",
        f"The checkpoints in that folder are {listing(others, limit=6)}." if others else "",
        "Pass the prefix that a checkpoint's .index and .data-* files share, with --weights (weights=).",
    )


def _files(prefix: Path, pattern: str) -> list[Path]:
    return sorted(prefix.parent.glob(glob.escape(prefix.name) + pattern))
