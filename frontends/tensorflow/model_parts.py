"""The files behind a SavedModel's folder or a checkpoint's prefix."""

from __future__ import annotations

import re
from pathlib import Path

from frontends.common.folders import ModelFolder, in_any_case
from frontends.tensorflow.recognition import SAVED_MODEL_NAMES, SHARD_SUFFIX
from ngcore.support.errors import Error


def parts(path: Path) -> list[Path]:
    """A SavedModel's graph and assets, or a checkpoint's index and shards.

    What the model could not read is left out, such as a link that leads outside its folder.
    """
    if path.is_dir():
        folder = ModelFolder(path)
        assets = sorted((path / folder.spelling_of("assets")).glob("*"))
        names = [*map(folder.spelling_of, SAVED_MODEL_NAMES), *(each.relative_to(path).as_posix() for each in assets)]
    else:
        folder = ModelFolder(in_any_case(Path(f"{path}.index")))
        pattern = re.compile(rf"{re.escape(path.name)}(\.index|{SHARD_SUFFIX}|-\d{{5}}-of-\d{{5}})", re.IGNORECASE)
        names = sorted(each.name for each in folder.path.glob("*") if pattern.fullmatch(each.name))
    return [folder.path / name for name in names if _can_read(folder, name)]


def companions(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for pattern in ("*.pb", "variables/*", "assets.extra/*") for file in path.glob(pattern)]
    return [] if path.exists() else [Path(f"{path}.meta"), path.parent / "checkpoint"]


def _can_read(folder: ModelFolder, name: str) -> bool:
    try:
        folder.read(name)
    except Error:
        return False
    return True
