"""Files as they travel to a worker, which opens no path of the driver's: it might have another file there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ngcore.support.errors import Error
from ngimport.batches.folders import FileItems
from ngimport.batches.portions import Portion
from ngimport.support.fingerprints import reading

PIECE_BYTES = 16 << 20


class Piece(NamedTuple):
    """The next bytes of a file."""

    # From the worker's own folder.
    name: str
    data: bytes

    def append_in(self, folder: Path) -> None:
        (path := folder / self.name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(self.data)


def pieces_of(path: Path, name: str) -> Iterator[Piece]:
    with reading(path), path.open("rb") as file:
        yield Piece(name, file.read(PIECE_BYTES))
        while data := file.read(PIECE_BYTES):
            yield Piece(name, data)


class PackedPortion(NamedTuple):
    # Its files are named as their pieces are.
    portion: Portion
    pieces: list[Piece]

    @staticmethod
    def of(portion: Portion) -> PackedPortion:
        values, pieces = dict(portion.values), list[Piece]()
        for number, (input, files) in enumerate(portion.values.items()):
            if isinstance(files, FileItems):
                # A file keeps its own name, which may tell its format.
                names = [
                    f"{number}/{item}/{path.name}" for item, path in zip(portion.items, files.paths(), strict=True)
                ]
                values[input] = FileItems(Path(), names, files.are_media)
                for path, name in zip(files.paths(), names, strict=True):
                    # An item that cannot be read is left out, and so fails.
                    with suppress(Error, OSError):
                        pieces += list(_item_pieces(path, name))
        return PackedPortion(portion._replace(values=values), pieces)

    def unpacked_in(self, folder: Path) -> Portion:
        for piece in self.pieces:
            piece.append_in(folder)
        values = {
            input: FileItems(folder, each.names, each.are_media) if isinstance(each, FileItems) else each
            for input, each in self.portion.values.items()
        }
        return self.portion._replace(values=values)


def _item_pieces(path: Path, name: str) -> Iterator[Piece]:
    """An item that is a folder is a set of test data."""
    for file, its_name in (
        [(each, f"{name}/{each.name}") for each in path.iterdir()] if path.is_dir() else [(path, name)]
    ):
        if file.is_file():
            yield from pieces_of(file, its_name)
