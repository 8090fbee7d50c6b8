"""Which recordings and saved arrays near a model are its own. Like models fit each other's, so only names tell."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from frontends.common.file_names import share_in_common, words_of
from frontends.common.frontend import FoundModel
from frontends.registry import FRONTENDS
from ngcore.support.errors import Error
from ngcore.support.files import reading_arrays
from ngimport.feeds.data_sets import data_sets

_RECORDING = re.compile(r"(?i)record")
_OUTPUTS = re.compile(r"(?i)expected|golden|reference|outputs?")
_INPUTS = re.compile(r"(?i)inputs?|samples?|feeds?")
_ROLES = re.compile(r"record(ings?|ed)?|expected|golden|reference|outputs?|inputs?|samples?|feeds?|model|predict|net")
_SUBFOLDER = "recordings"


class Evidence(NamedTuple):
    path: Path
    kind: Literal["recording", "data set", "outputs", "inputs"]
    # The files that it is made of.
    files: tuple[Path, ...]
    # The names of the frontends whose framework made it, if it says.
    formats: frozenset[str] = frozenset()
    # Whether it can be no other model's. If it might be, it counts only where it matches.
    is_own: bool = False


def evidence_for(
    models: Sequence[FoundModel], root: Path, is_left_out: Callable[[Path], bool]
) -> dict[FoundModel, list[Evidence]]:
    near: dict[Path, list[FoundModel]] = {}
    for model in models:
        for folder in _folders_of(model, root):
            near.setdefault(folder, []).append(model)
    found: dict[FoundModel, list[Evidence]] = {model: [] for model in models}
    for folder, rivals in near.items():
        for evidence in _in_folder(folder, rivals):
            if not is_left_out(evidence.path):
                owners = _owners(evidence, rivals, folder)
                is_own = len(owners) == 1 and (not evidence.formats or owners[0].format in evidence.formats)
                for model in owners:
                    found[model].append(evidence._replace(is_own=is_own))
    return found


def _folders_of(model: FoundModel, root: Path) -> list[Path]:
    """The model if it is a folder, the folder that it is in, and the one above that if it is a version's."""
    home = model.path.parent
    folders = [*[model.path] * model.path.is_dir(), home, *[home.parent] * home.name.isdigit()]
    return [folder for folder in dict.fromkeys(folders) if folder.is_relative_to(root)]


def _in_folder(folder: Path, models: list[FoundModel]) -> Iterator[Evidence]:
    for each in data_sets(folder):
        formats = frozenset(name for name, frontend in FRONTENDS.items() if frontend.data_set_format is each.format)
        files = set(each.folder.glob(f"*{each.format.suffix}")) - {model.path for model in models}
        yield Evidence(each.folder, "data set", tuple(sorted(files)), formats)
    for file in sorted([*folder.glob("*"), *(folder / _SUBFOLDER).glob("*")]):
        if file.suffix.lower() != ".npz" or file.name.startswith("._"):
            continue
        try:
            maker = _maker(file)
        except Error:  # a damaged recording must fail its model, and not pass for none
            maker = "" if _RECORDING.search(file.name) or file.parent != folder else None
        if maker is not None:
            yield Evidence(file, "recording", (file,), _formats_of(maker))
        elif (
            _OUTPUTS.search(file.name) or _RECORDING.search(file.name) or any(file.stem == x.path.stem for x in models)
        ):
            yield Evidence(file, "outputs", (file,))
        elif _INPUTS.search(file.name):
            yield Evidence(file, "inputs", (file,))


def _maker(file: Path) -> str | None:
    """The framework that a recording names; None for a plain file of arrays. No other array is read."""
    if not file.is_file():
        raise Error("it is no regular file")
    with reading_arrays(), np.load(file, allow_pickle=False) as arrays:
        header = arrays.get("recording")
        return None if header is None or header.dtype.kind != "U" else str(json.loads(header.item())["framework"])


def _formats_of(maker: str) -> frozenset[str]:
    references = {name: frontend.reference for name, frontend in FRONTENDS.items()}
    return frozenset(name for name, each in references.items() if maker in (each.title, *each.other_titles))


def _owners(evidence: Evidence, models: list[FoundModel], folder: Path) -> list[FoundModel]:
    """Those that are named most like it. What all their names share tells nothing: `a.npz` is not `a_int8.tflite`'s."""
    own = Counter[str]() if evidence.kind == "data set" else words_of(evidence.path.stem, _ROLES)
    words = {model: _words(model, folder) for model in models}
    by_maker = [model for model in models if model.format in evidence.formats]
    if namesakes := [model for model in models if own and words[model] == own]:
        return [model for model in namesakes if model in by_maker] or namesakes
    models = by_maker or models
    shared = Counter({word: 1 for word in words[models[0]] if all(word in words[model] for model in models)})
    likeness = {model: share_in_common(own - shared, words[model] - shared) for model in models}
    return [model for model in models if likeness[model] == max(likeness.values())]


def _words(model: FoundModel, folder: Path) -> Counter[str]:
    names = [*model.path.relative_to(folder).parts, *([model.weights.name] if model.weights else [])]
    stems = (re.sub(r"\.[A-Za-z]\w*$", "", name) for name in names)
    return Counter(words_of(" ".join(stems), re.compile(rf"{_ROLES.pattern}|deploy|init|weights?")).keys())
