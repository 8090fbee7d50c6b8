"""Which of a folder's Keras files are models, and which weights go with an architecture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from frontends.common.folders import contents
from frontends.common.frontend import Finder, FoundModel, Ignored
from frontends.keras.files.containers import open_container
from frontends.keras.files.file_names import weights_beside
from frontends.keras.recognition import is_hdf5, is_json, is_yaml, is_zip, parts
from ngcore.support.errors import Error

_WHOLE, _ARCHITECTURE, _WEIGHTS, _OTHER, _DAMAGED = range(5)


def _members_of(folder: Path) -> list[str]:
    return [file.relative_to(folder).parts[0] for file in parts(folder)]


def _models_among(files: Sequence[Path]) -> Iterator[FoundModel | Ignored]:
    kinds = {file: _kind(file) for file in files}
    architectures = {file: weights_beside(file) for file, kind in kinds.items() if kind == _ARCHITECTURE}
    spare = [file for file, kind in kinds.items() if kind == _WEIGHTS and file not in architectures.values()]
    if spare and list(architectures.values()) == [None]:  # as a training run leaves them, one for each epoch
        yield from (FoundModel(file, weights) for file in architectures for weights in spare)
    else:
        yield from (Ignored(file, "these weights have no architecture of their own beside them") for file in spare)
        for file, weights in architectures.items():
            if weights and kinds.get(weights) == _WHOLE:
                yield Ignored(file, f"{weights.name!r} holds an architecture as well as the weights")
            else:
                yield FoundModel(file, weights)
    for file, kind in kinds.items():
        if kind == _WHOLE or (kind == _DAMAGED and file not in architectures.values()):
            yield FoundModel(file)


def _kind(file: Path) -> int:
    try:
        data = contents(file)
        if not (is_hdf5(data) or is_json(data) or is_yaml(data)):
            return _WHOLE if file.suffix.lower() not in (".h5", ".hdf5") or is_zip(data) else _DAMAGED
        saved = open_container(file)
    except Error:
        return _DAMAGED
    if is_hdf5(data):
        return _WHOLE if saved.config else _WEIGHTS if saved.store else _OTHER
    # Optimisers, tokenizers and single layers are saved in the same form. Keras 1 lists a Sequential's layers bare.
    settings = (saved.config or {}).get("config")
    return _ARCHITECTURE if isinstance(settings, list) or "layers" in (settings or saved.config or ()) else _OTHER


FINDER = Finder(r"\.(keras|h5|hdf5)$", _models_among, _members_of)
