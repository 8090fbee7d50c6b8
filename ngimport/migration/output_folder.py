"""The folder that a migration writes. It replaces only what it wrote itself and nobody has changed since."""

from __future__ import annotations

import os
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath

from ngcore.support.errors import Error
from ngcore.support.files import drafted, writing
from ngimport.migration.ledger import LEDGER, Entry, Ledger, open_ledger
from ngimport.migration.summary import SUMMARIES
from ngimport.support.fingerprints import sha256

# What may be written for one model, in the order in which it is put in place.
WEIGHTS, ONNX, RECORDING, DATA, PAGE = SUFFIXES = (
    ".onnx.data",
    ".onnx",
    ".recording.npz",
    ".report.json",
    ".report.html",
)
DRAFTS = ".ngimport-drafts"
OWN_NAMES = (LEDGER, f"{LEDGER}-journal", DRAFTS, *SUMMARIES)

# Most file systems end a name at 255 bytes.
_LONGEST_STEM = 200


class OutputFolder:
    """Its files go by their paths from it, with forward slashes."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self.path, self.ledger, self.drafts = path, ledger, path / DRAFTS

    def intact_digest(self, name: str) -> str | None:
        """None unless the file is as ngimport left it."""
        file = self.path / name
        if self.ledger.files.get(name) and os.path.isfile(file) and not os.path.islink(file):
            with suppress(Error):
                return digest if (digest := sha256(file)) in self.ledger.files[name] else None
        return None

    def replace_files(self, model: str, entry: Entry, drafts: Mapping[str, Path]) -> dict[str, str]:
        """Make these drafts all of a model's files. It returns the new names of the earlier ones that were kept.

        An ONNX file that no new one replaces may be the last good copy of its model, and so may one of another folder.
        """
        earlier = self.ledger.models.get(model, entry)
        self.ledger.note_model(model, entry)
        onnx, weights = earlier.stem + ONNX, earlier.stem + WEIGHTS
        is_same = all(
            self.intact_digest(name) == (sha256(drafts[name]) if name in drafts else None) for name in (onnx, weights)
        )
        keeps = onnx not in drafts or earlier.folder != entry.folder
        moves = {}
        # The model goes before its weights and comes after them, so that it is never seen with another's.
        for name in (onnx, weights, *(earlier.stem + suffix for suffix in (RECORDING, DATA, PAGE))):
            is_model = name in (onnx, weights)
            if name in self.ledger.files and (name not in drafts or (is_model and not is_same)):
                moves[name] = self.retire(name, keeps and is_model)
        for name, draft in drafts.items():
            moves[name] = self.publish(name, draft) or moves.get(name)
        return {old: new for old, new in moves.items() if new}

    def publish(self, name: str, draft: Path) -> str | None:
        """Move the draft into place. It returns the new name of a changed file that was in the way."""
        target, digest = self.path / name, sha256(draft)
        if digest == (earlier := self.intact_digest(name)):
            return None
        moved = None if earlier else self.retire(name)
        # Noted first, or a run that died here would leave a file that the next one took for the user's.
        self.ledger.note_file(name, [*filter(None, [earlier]), digest])
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
        with drafted(target) as place:
            shutil.move(draft, place)
        return moved

    def write(self, name: str, text: str) -> None:
        with writing(self.path / name):
            (draft := self.drafts / name).write_text(text, "utf-8")
        self.publish(name, draft)

    def retire(self, name: str, keeps: bool = False) -> str | None:
        """Free a name. An intact file is deleted, unless one `keeps` it. For any other, the new name is returned."""
        file, moved = self.path / name, None
        with writing(file):
            if not keeps and self.intact_digest(name):
                file.unlink()
            elif os.path.lexists(file):
                others = (f"{name}.old{number if number > 1 else ''}" for number in count(1))
                moved = next(other for other in others if not os.path.lexists(self.path / other))
                self.ledger.note_file(moved, [])
                file.rename(self.path / moved)
        self.ledger.forget_file(name)
        return moved

    def stems_for(self, wishes: Mapping[str, tuple[PurePosixPath, str]]) -> dict[str, str]:
        """By model, from the path to mirror and its name without an extension. A model keeps the stem that it had."""
        folders = {_folded(_plain(parent.as_posix())) for path, _ in wishes.values() for parent in path.parents}
        taken = {_folded(entry.stem) for entry in self.ledger.models.values()}
        wanted = Counter(_folded(_plain(str(path.parent / short))) for path, short in wishes.values())
        stems = {}
        for model, (path, short) in wishes.items():
            if (entry := self.ledger.models.get(model)) and self._is_free(entry.stem):
                stems[model] = entry.stem
                continue
            home = PurePosixPath(_plain(str(path.parent)))
            home = home if self._can_hold(home) else PurePosixPath()
            is_shared = wanted[_folded(_plain(str(path.parent / short)))] > 1
            stems[model] = next(
                stem
                for stem in (str(home / name) for name in _names(_plain(path.name if is_shared else short)))
                if _folded(stem) not in taken and folders.isdisjoint(_folded(stem) + suffix for suffix in SUFFIXES)
                if self._is_free(stem)
            )
            taken.add(_folded(stems[model]))
        return stems

    def _is_free(self, stem: str) -> bool:
        return all(stem + x in self.ledger.files or not os.path.lexists(self.path / (stem + x)) for x in SUFFIXES)

    def _can_hold(self, folder: PurePosixPath) -> bool:
        """Nothing is written through a link."""
        paths = [self.path / each for each in (folder, *folder.parents) if each.name]
        is_own = bool(folder.parts) and _folded(folder.parts[0]) in OWN_NAMES
        return not is_own and not any(x.is_symlink() or (x.exists() and not x.is_dir()) for x in paths)


def _names(first: str) -> Iterator[str]:
    yield first
    yield from (f"{first}-{number}" for number in count(2))


def _plain(path: str) -> str:
    """Other programs are to open these files, and many take only UTF-8."""
    parts = ("".join(c if c.isprintable() else "_" for c in part) for part in path.split("/"))
    return "/".join(part.encode()[:_LONGEST_STEM].decode(errors="ignore") for part in parts)


def _folded(name: str) -> str:
    """As the file systems of macOS and Windows compare names."""
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def open_output(path: Path) -> Iterator[OutputFolder]:
    if not os.path.lexists(path / LEDGER):
        _require_room(path, {})
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
    with open_ledger(path / LEDGER) as ledger:
        _require_room(path, ledger.files)
        output = OutputFolder(path, ledger)
        ledger.note_file(DRAFTS, [])
        shutil.rmtree(output.drafts, ignore_errors=True)  # a run that was killed leaves its own
        with writing(output.drafts):
            output.drafts.mkdir(mode=0o700)
        try:
            yield output
        finally:
            shutil.rmtree(output.drafts, ignore_errors=True)


def _require_room(path: Path, written: Mapping[str, object]) -> None:
    for name in (*SUMMARIES, DRAFTS):
        if os.path.lexists(path / name) and name not in written:
            raise Error(
                f"writing to {os.fspath(path)} would overwrite {name!r}, and nothing shows that ngimport wrote that",
                "Move it away, or choose another output folder.",
            )
