"""The one way to a model's files: those that the user names, and external data, assets, shards and init nets."""

from __future__ import annotations

import os
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path, PureWindowsPath

from frontends.common.foreign_files import explain_lfs_pointer
from ngcore.support.errors import Error, near_matches
from ngcore.support.mapped_files import mapped, snapshot


def contents(path: Path) -> memoryview:
    """The file's bytes; none for a folder."""
    if not os.path.exists(path):
        raise Error(
            "no such file", near_matches(path.name, map(os.path.basename, glob(f"{escape(str(path.parent))}/*")))
        )
    if path.is_dir():
        return memoryview(b"")
    if not path.is_file():
        raise Error("this is a pipe or a device, and only a regular file can be read")
    if not (data := mapped(path)):
        raise Error("the file is empty")
    return data


def in_any_case(path: Path) -> Path:
    """The path itself, unless it is missing and just one name in its folder differs from it in case alone."""
    if os.path.lexists(path) or not os.path.isdir(path.parent):
        return path
    alike = [each for each in path.parent.glob("*") if each.name.lower() == path.name.lower()]
    return alike[0] if len(alike) == 1 else path


class ModelFolder:
    """The folder of a file that the user named, or a folder that they named. Nothing outside it is opened."""

    def __init__(self, named: Path) -> None:
        named = named.absolute()
        self.path = named if named.is_dir() else named.parent
        real = _real(self.path)
        # A user who names a link means the folder that it leads to as well.
        self._homes = [real, *_download_stores(real), *([] if named.is_dir() else [_real(named).parent])]
        self._kept_bytes = 0

    def has(self, name: str) -> bool:
        """Whether the name is taken, if only by a link, which is not followed."""
        return os.path.lexists(self._inside(name))

    def spelling_of(self, name: str) -> str:
        """The name as it is stored, in whichever case. Copies from Windows or from old media come in any."""
        path = self.path
        for part in self._inside(name).relative_to(self.path).parts:
            path = in_any_case(path / part)
        return path.relative_to(self.path).as_posix()

    def read(self, name: str, *if_missing: str) -> memoryview:
        """A file's bytes, by its path from the folder. They are for reading at once, since the file may change."""
        real = _real(self._inside(name))
        if not any(map(real.is_relative_to, self._homes)):
            raise Error(
                "it is a link that leads outside the model's folder, so it is not read",
                "If you trust it, copy the file itself into the folder.",
            )
        if not os.path.exists(real):
            raise Error("no such file", *if_missing)
        if not real.is_file():
            raise Error("it is a folder, a pipe or a device, and only a regular file can be read")
        explain_lfs_pointer(data := mapped(real))
        return data

    def keep(self, name: str, *if_missing: str) -> memoryview:
        """As `read`, for bytes that are needed for as long as the model is loaded."""
        data = self.read(name, *if_missing)
        kept = snapshot(data, self._kept_bytes)
        self._kept_bytes += 0 if kept is data else len(data)
        return kept

    def _inside(self, name: str) -> Path:
        if not isinstance(name, str) or "\0" in name:
            raise Error("this is not a file's name")
        # Windows's reading finds either separator, and drives, wherever the model is opened.
        if (parts := PureWindowsPath(name)).anchor or ".." in parts.parts:
            raise Error("a path that is absolute or has '..' may lead outside the model's folder, so it is not read")
        return self.path / name


def _real(path: Path) -> Path:
    # Unlike `Path.resolve`, this leaves a loop of links for the opening to find.
    return Path(os.path.realpath(path))


def _download_stores(folder: Path) -> Iterator[Path]:
    """In Hugging Face's cache, REPOSITORY/snapshots/REVISION holds links into REPOSITORY/blobs or into a shared blobs.

    Those are not resolved, so a link of that name opens no way out.
    """
    for parent in folder.parents:
        if parent.name == "snapshots" and parent.parent.name.startswith(("models--", "datasets--", "spaces--")):
            yield from (parent.parent / "blobs", parent.parent.parent / "blobs")
