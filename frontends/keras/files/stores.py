"""The two ways in which Keras lays weights out in HDF5."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any, TypeAlias

from frontends.keras.files.hdf5 import Dataset, Hdf5
from ngcore.support.errors import Error

# Keras 2.12 to 2.14 reach a model's layers through this attribute first.
_OLD_NAME_OF_LAYERS = "layer_checkpoint_dependencies"


@dataclass(frozen=True)
class ListedWeights:
    """The .h5 layout: a group for each of the model's layers, which lists its weights and those of all inside it."""

    layers: dict[str, list[tuple[str, Dataset]]]


@dataclass(frozen=True)
class NestedWeights:
    """The .keras layout: groups that follow Python's attributes, such as `layers/lstm_1/cell`, with numbered arrays."""

    groups: dict[str, dict[str, Dataset]] = field(default_factory=dict)


Store: TypeAlias = ListedWeights | NestedWeights


def plain_path(path: str) -> str:
    """Releases differ in which attributes are private, and on Windows some join them with backslashes."""
    parts = (part.lstrip("_") for part in path.replace("\\", "/").split("/") if part)
    return "/".join("layers" if part == _OLD_NAME_OF_LAYERS else part for part in parts)


def store_of(file: Hdf5) -> Store | None:
    for root in ("model_weights", ""):
        if names := _names(file.groups.get(root, {}), "layer_names"):
            return ListedWeights({name: _listed(file, f"{root}/{name}".strip("/")) for name in names})
    return nested_weights([file]) if any(path.endswith("vars") for path in file.groups) else None


def nested_weights(shards: Iterable[Hdf5]) -> NestedWeights:
    store = NestedWeights()
    for shard in shards:
        is_old = any(_OLD_NAME_OF_LAYERS in path for path in shard.groups)
        renamed = _without_gaps(map(plain_path, shard.groups)) if is_old else {}
        for path, dataset in shard.datasets.items():
            group, _, key = plain_path(path).rpartition("/")
            owner, found, key = f"/{renamed.get(group, group)}/{key}".rpartition("/vars/")
            if found:
                store.groups.setdefault(owner[1:], {})[key] = dataset
    return store


def _without_gaps(paths: Iterable[str]) -> dict[str, str]:
    """Up to Keras 2.13 a layer with weights is counted twice, so that the group after "dense" is "dense_2"."""

    def numbered(part: str) -> tuple[str, int]:
        name, _, number = part.rpartition("_")
        return (name, int(number)) if name and number.isdecimal() and len(number) < 9 else (part, 0)

    renamed: dict[str, str] = {}
    siblings: dict[tuple[str, str], dict[int, int]] = {}
    for parts in sorted([*map(numbered, path.split("/"))] for path in paths):
        old: list[str] = []
        new: list[str] = []
        for name, number in parts:
            ranks = siblings.setdefault(("/".join(old), name), {})
            rank = ranks.setdefault(number, len(ranks))
            old.append(f"{name}_{number}" if number else name)
            new.append(f"{name}_{rank}" if rank else name)
        renamed["/".join(old)] = "/".join(new)
    return renamed


def _names(attributes: dict[str, Any], key: str) -> list[str]:
    """A long list is cut into numbered attributes."""
    keys = [key] if key in attributes else takewhile(attributes.__contains__, (f"{key}{n}" for n in count()))
    return [name for each in keys for name in attributes[each]]


def _listed(file: Hdf5, group: str) -> list[tuple[str, Dataset]]:
    if group not in file.groups:
        raise Error(f"the group {group!r} is listed, but missing")
    names = _names(file.groups[group], "weight_names")
    paths = ["/".join(filter(None, f"{group}/{name}".split("/"))) for name in names]
    if missing := [path for path in paths if path not in file.datasets]:
        raise Error(f"the weight {missing[0]!r} is listed, but missing")
    return [(name, file.datasets[path]) for name, path in zip(names, paths, strict=True)]
