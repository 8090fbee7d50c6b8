"""Finding the models in a folder and below it. Each format's `Finder` says which of its files make one."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from frontends.common.folders import contents
from frontends.common.foreign_files import explain_by_magic
from frontends.common.frontend import Finder, FoundModel, Frontend, Ignored
from ngcore.support.errors import Error, last_resort, listing

Finding = FoundModel | Ignored

# These hold copies of models, or those of libraries.
_TOOLS_FOLDERS = {".git", ".hg", ".svn", ".dvc", "__MACOSX", "__pycache__"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# A data set may have millions, so no more of them is read.
_COMMON_DATA = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF|fLaC|\x93NUMPY|PK\x03\x04.{26}[^\x00]*?\.npy", re.DOTALL
)
# What macOS keeps of a file's attributes, under the file's own name with "._" in front.
_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_OTHER_MODELS = re.compile(
    r"(?i)\.(pb|pth?|ckpt|safetensors|gguf|ort|mlmodel|pdmodel|params|joblib|model|engine|zip|tar|t?gz|7z|rar|xz|bz2)$"
)
_UNKNOWN = "this is not a model file that ngimport reads"
_MOST_LISTED = 8


def search(
    root: Path, frontends: Collection[Frontend], is_left_out: Callable[[Path], bool] = lambda path: False
) -> Iterator[Finding]:
    """In the order of their names, a folder's own before those of its subfolders. Links to folders are not followed."""
    formats = [(frontend, frontend.finder() if frontend.finder else Finder()) for frontend in frontends]
    waiting = [root]
    while waiting:
        folder = waiting.pop()
        try:
            entries = sorted(entry for entry in folder.iterdir() if not is_left_out(entry))
        except OSError as error:
            yield Ignored(folder, f"this folder cannot be listed: {error.strerror}")
            continue
        if folder != root and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
            yield Ignored(folder, "this is a Python environment")
            continue
        for frontend, finder in formats:
            if members := finder.members_of(folder):
                yield FoundModel(folder, format=frontend.name)
                entries = [entry for entry in entries if entry.name not in members]
        folders = {entry for entry in entries if os.path.isdir(entry)}
        yield from _among([entry for entry in entries if entry not in folders], formats)
        links = set(filter(os.path.islink, folders))
        yield from (_link_to_folder(link, root) for link in sorted(links))
        waiting += sorted((each for each in folders - links if each.name not in _TOOLS_FOLDERS), reverse=True)


def _link_to_folder(link: Path, root: Path) -> Ignored:
    target, home = Path(os.path.realpath(link)), os.path.realpath(root)
    if target.is_relative_to(home):
        return Ignored(link, f"this is a link to {target.relative_to(home).as_posix()!r}")
    return Ignored(link, "this is a link to a folder elsewhere, which is not followed")


def _among(files: list[Path], formats: list[tuple[Frontend, Finder]]) -> Iterator[Finding]:
    by_format: dict[str, list[Path]] = {}
    for file in files:
        if isinstance(owner := _format_of(file, formats), Ignored):
            yield owner
        elif owner:
            by_format.setdefault(owner, []).append(file)
    for frontend, finder in formats:
        if own := by_format.get(frontend.name):
            try:
                with last_resort("finding its other files"):
                    found = sorted(finder.models_among(own), key=lambda each: each.path)
            except (Error, OSError):
                found = list(map(FoundModel, own))  # opening each will say what is wrong
            yield from (x._replace(format=frontend.name) if isinstance(x, FoundModel) else x for x in found)


def _format_of(file: Path, formats: list[tuple[Frontend, Finder]]) -> str | Ignored | None:
    """A frontend's name; or nothing for a file that no one would take for a model."""
    named = next((frontend.name for frontend, x in formats if re.search(x.usual_names, file.name, re.IGNORECASE)), None)
    try:
        if (head := _head(file)).startswith(_APPLE_DOUBLE):
            return None
        if _COMMON_DATA.match(head):
            return named
        data = contents(file)
        with last_resort("recognising it"):
            if owner := next((frontend.name for frontend, _ in formats if frontend.recognises(file, data)), named):
                return owner
        explain_by_magic(data)
        reason = _UNKNOWN
    except Error as error:
        reason = " ".join([f"{error.message}.", *error.hints]) if error.hints else error.message
    except OSError as error:
        return named or Ignored(file, f"it cannot be read: {error.strerror}")
    return named or (Ignored(file, reason) if _OTHER_MODELS.search(file.name) else None)


def _head(file: Path) -> bytes:
    if not file.is_file():  # opening a pipe would wait for its writer
        return b""
    with file.open("rb") as opened:
        return opened.read(256)


def distinct(models: Collection[FoundModel]) -> dict[FoundModel, FoundModel]:
    """From each model to the one that stands for it: itself, unless links give the same files several names."""

    def paths(model: FoundModel) -> list[Path]:
        return [path for path in (model.path, model.weights) if path]

    originals: dict[tuple[str, ...], FoundModel] = {}
    keys = {model: tuple(map(os.path.realpath, paths(model))) for model in models}
    for model in sorted(models, key=lambda model: sum(map(os.path.islink, paths(model)))):
        originals.setdefault(keys[model], model)
    return {model: originals[keys[model]] for model in models}


def only_model(folder: Path, frontends: Collection[Frontend], has_weights: bool) -> FoundModel | None:
    """None if there is none, but a format recognises the folder and can say why.

    For one who `has_weights` of their own choice, models that differ only in theirs are one.
    """
    models: list[FoundModel] = []
    ignored: list[str] = []
    for found in search(folder, frontends):
        if isinstance(found, Ignored):
            ignored.append(f"{found.path.relative_to(folder).as_posix()}: {found.reason}")
            continue
        models = [*dict.fromkeys(distinct([*models, found._replace(weights=None) if has_weights else found]).values())]
        if len(models) > _MOST_LISTED:
            break
    if not models:
        if any(frontend.recognises(folder, memoryview(b"")) for frontend in frontends):
            return None
        inside = f"It holds {listing(sorted(os.listdir(folder)))}."
        raise Error("this folder holds no model", *(ignored[:_MOST_LISTED] or [inside]))
    if len(models) == 1:
        return models[0]
    lines = [f"  {model.path}" + (f" --weights {model.weights}" if model.weights else "") for model in models]
    raise Error(
        "this folder holds more than one model",
        "Pass one of them, or convert them all with `ngimport migrate`:",
        *lines[:_MOST_LISTED],
        *["  ..."] * (len(lines) > _MOST_LISTED),
    )
