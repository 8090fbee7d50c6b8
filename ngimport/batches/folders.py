"""Which files of a folder are a job's items."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from frontends.common.input_rows import counted
from ngcore.support.errors import Error, listing
from ngcore.support.files import is_array_file
from ngimport.feeds.data_sets import data_sets, is_data_set
from ngimport.feeds.file_headers import head_if_nameless
from ngimport.feeds.images import is_image_item
from ngimport.feeds.media.choosing import is_sound_item

PROGRESS_SUFFIX = ".partial"


def _is_array(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz", ".pb") or is_array_file(head_if_nameless(path))


# A folder's items are of the first of these kinds that it has, so a README or a list of labels beside them is none.
_KINDS: dict[str, Callable[[Path], bool]] = {
    "image": is_image_item,
    "sound": is_sound_item,
    "array file": _is_array,
    "table": lambda path: path.suffix.lower() in (".csv", ".tsv", ".ctf", ".parquet", ".jsonl", ".ndjson"),
    "text file": lambda path: path.suffix.lower() == ".txt",
}


@dataclass(frozen=True)
class FileItems:
    """Files that are an item each. Their names are paths from `root`."""

    root: Path
    names: Sequence[str]
    are_media: bool = False
    # Whether they are a folder's, and not a list of the user's own.
    is_folder: bool = False

    def __len__(self) -> int:
        return len(self.names)

    def paths(self) -> Iterator[Path]:
        return (self.root / name for name in self.names)


def list_folder(folder: Path, recursive: bool = False) -> tuple[FileItems, list[str]]:
    """The items in the order of their names, and notes on what was left out."""
    root = folder.absolute()
    if (sets := data_sets(folder)) and not is_data_set(folder):
        return FileItems(root, [each.folder.name for each in sets], is_folder=True), [
            f"the items are the sets of test data in {folder}"
        ]
    files: list[str] = []
    unread: list[str] = []
    _walk(root, "", files, unread, recursive)
    hint = "--recursive (recursive=) reads subfolders." if unread and not recursive else ""
    for kind, is_kind in _KINDS.items():
        if names := [name for name in files if is_kind(root / name)]:
            notes = [f"the items are {counted(len(names), kind)} in {folder}, in the order of their names"]
            if len(names) < len(files):
                notes.append(f"skipped, as they are not {kind}s: {listing(sorted(set(files).difference(names)), 4)}")
            if unread:
                notes.append(f"skipped the folders {listing(unread, 4)}. {hint}".strip())
            return FileItems(root, names, kind in ("image", "sound"), is_folder=True), notes
    raise Error(f"{folder}: this folder holds no images, sounds, arrays, tables or sets of ONNX's test data", hint)


def _walk(folder: Path, prefix: str, files: list[str], unread: list[str], recursive: bool) -> None:
    """Links to folders are not followed, since they may lead in a circle. A broken link is an item, which fails."""
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.startswith("."):
            continue
        if not os.path.isdir(path):
            files.append(prefix + name)
        elif name.endswith(PROGRESS_SUFFIX):
            continue
        elif recursive and not os.path.islink(path):
            _walk(Path(path), f"{prefix}{name}/", files, unread, recursive)
        else:
            unread.append(prefix + name)
