"""Opening any of Keras's containers, down to a configuration and a store of weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from frontends.common.folders import ModelFolder, contents
from frontends.keras.files.archives import Archive, Folder, Zip
from frontends.keras.files.file_names import weights_beside
from frontends.keras.files.hdf5 import Hdf5, read_hdf5
from frontends.keras.files.stores import ListedWeights, Store, nested_weights, plain_path, store_of
from frontends.keras.files.texts import from_json, from_yaml
from frontends.keras.recognition import CONFIG, METADATA, WEIGHTS, is_hdf5, is_json, is_zip, recognises
from ngcore.support.errors import Error, listing, located
from ngcore.support.mapped_files import snapshot

_SHARD_LIST = "model.weights.json"


@dataclass(frozen=True)
class Saved:
    container: str
    config: dict[str, Any] | None
    store: Store | None
    # As far as the file states them: "keras_version" and "backend".
    writer: Mapping[str, Any]
    # Such as vocabularies, by their paths in the layout of `NestedWeights`.
    assets: Mapping[str, Callable[[], memoryview]] = field(default_factory=dict)
    # The weights file, if it was found and not named.
    found: Path | None = None


def open_saved(path: Path, weights: Path | None) -> Saved:
    saved = open_container(path)
    if saved.config is None:
        raise _no_architecture(saved)
    if weights is None and saved.store is None and (weights := weights_beside(path)):
        with located(weights):
            ModelFolder(path).read(weights.name)
        saved = replace(saved, found=weights)
    if weights is None:
        return saved
    with located(weights):
        other = open_container(weights) if recognises(weights, contents(weights)) else None
        if other is None or other.store is None:
            raise Error("it holds no Keras weights", "They are in the HDF5 file that `save_weights` or `save` writes.")
    # Kernels are flipped or not by the backend that stored them.
    writer = {**other.writer, **saved.writer, **{key: other.writer[key] for key in other.writer.keys() & {"backend"}}}
    return replace(saved, store=other.store, writer=writer, assets=other.assets)


def open_container(path: Path) -> Saved:
    if path.is_dir():
        return _from_archive(Folder(path), ".keras folder")
    data = snapshot(contents(path))
    if is_hdf5(data):
        return _from_hdf5(read_hdf5(data))
    if is_zip(data):
        return _from_archive(Zip(data), ".keras")
    config = from_json(bytes(data)) if is_json(data) else from_yaml(bytes(data))
    return Saved("JSON" if is_json(data) else "YAML", config, None, _writer(config))


def _writer(stated: Mapping[str, Any]) -> dict[str, Any]:
    return {key: stated[key] for key in ("keras_version", "backend") if key in stated}


def _from_hdf5(file: Hdf5) -> Saved:
    root = file.groups[""]
    config = from_json(str(root["model_config"])) if "model_config" in root else None
    store, writer = store_of(file), _writer(file.groups.get("model_weights", {}) | root)
    names = [name for found in store.layers.values() for name, _ in found] if isinstance(store, ListedWeights) else []
    # Keras 1 does not state its backend. TensorFlow ends the name of each weight in ":0", and Theano does not.
    if "backend" not in writer and names and not any(name.endswith(":0") for name in names):
        writer["backend"] = "theano"
    return Saved("HDF5", config, store, writer)


def _from_archive(archive: Archive, container: str) -> Saved:
    def parsed(name: str) -> dict[str, Any]:
        with located(name):
            return from_json(bytes(archive.read(name)))

    def shard(name: str) -> Hdf5:
        with located(name):
            return read_hdf5(archive.read(name))

    names = archive.names()
    shards = [name for name in names if name.endswith(".weights.h5")] if _SHARD_LIST in names else [WEIGHTS]
    assets = {plain_path(name[7:]): partial(archive.read, name) for name in names if name.startswith("assets/")}
    writer = _writer(parsed(METADATA)) if METADATA in names else {}
    return Saved(container, parsed(CONFIG), nested_weights(map(shard, shards)), writer, assets)


def _no_architecture(saved: Saved) -> Error:
    if saved.store is None:
        return Error("this is an HDF5 file, but it holds no Keras model: it has no 'model_config' and no weights")
    layers = saved.store.layers if isinstance(saved.store, ListedWeights) else saved.store.groups
    return Error(
        "this file holds only a Keras model's weights, and its architecture is missing",
        f"It has the weights of {listing(layers, limit=4)}.",
        "Pass the JSON of `model.to_json()` as the model, and this file with --weights (weights=).",
        "Or build the model in Keras, load these weights, and write all of it with `model.save`.",
    )
