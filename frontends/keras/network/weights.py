"""Giving each layer its weights. Keras goes by their order alone, so each class states which it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from frontends.common.nodes import Port, weight_port
from frontends.keras.config.layers import MODELS, Layer, snake_case
from frontends.keras.files.containers import Saved
from frontends.keras.files.hdf5 import Dataset
from frontends.keras.files.stores import ListedWeights, NestedWeights, plain_path
from frontends.keras.ops import REGISTRY
from frontends.keras.ops.operator_names import is_operation, operator_of
from frontends.keras.ops.registry import Weight
from ngcore.support.errors import Error, listing

_Named = Sequence[tuple[str, Dataset]]
# The attributes that hold a wrapper's layers.
_ATTRIBUTES = {"Bidirectional": ["forward_layer", "backward_layer"], "RNN": ["cell"]}
_LISTS = {"Sequential": "layers", "Functional": "layers", "StackedRNNCells": "cells", "Pipeline": "pipeline_layers"}


def assign_weights(model: Layer, saved: Saved) -> dict[str, Port]:
    """Fill in every layer's `weights`, and return them all under names such as "encoder/dense/kernel"."""
    if isinstance(saved.store, ListedWeights):
        _from_lists(model, saved.store)
    elif isinstance(saved.store, NestedWeights):
        _from_groups(model, saved.store, saved)
    elif any(map(_expected, model.walk())):
        raise Error(
            "this file holds only a Keras model's architecture, and its weights are missing",
            "Pass the HDF5 file that has them with --weights (weights=).",
        )
    named: dict[str, Port] = {}
    _name(model, "", named)
    return named


def _expected(layer: Layer) -> list[Weight] | None:
    """A layer's own weights, or None if its class is unknown."""
    if translator := REGISTRY.for_layer(layer, operator_of(layer)):
        return translator.weights_of(layer)
    return [] if layer.inner or layer.class_name in ("InputLayer", "Lambda") or is_operation(layer) else None


def _give(layer: Layer, found: _Named) -> None:
    names, expected = [name for name, _ in found], _expected(layer)
    if expected is not None and len(expected) == len(found):
        names = [weight.name.removeprefix("cell/") for weight in expected]
    elif expected is not None:
        wanted = listing(weight.name for weight in expected)
        layer.mismatch = f"the file has {len(found)} weights for it, and those of Keras's class are: {wanted}"
    if len(set(names)) < len(names):
        names = [f"{name}_{index}" for index, name in enumerate(names)]
    for name, (_, dataset) in zip(names, found, strict=True):
        layer.weights[name] = weight_port(name, dataset.read, dataset.unstored_bytes)


def _name(layer: Layer, scope: str, named: dict[str, Port]) -> None:
    for name, port in layer.weights.items():
        if named.get(port.node.name) != port:
            port.node.name = scope + name
            while named.setdefault(port.node.name, port) != port:
                port.node.name += "_"
    for inner in layer.inner:
        _name(inner, f"{scope}{inner.name}/", named)


def _from_lists(model: Layer, store: ListedWeights) -> None:
    """Keras pairs the layers that have weights in order, whatever their names. Names also serve for unknown classes."""
    stored = {name: found for name, found in store.layers.items() if found}
    layers = _top_layers(model)
    weighted = [layer for layer in layers if any(map(_expected, layer.walk()))]
    inputs = {layer.name for layer in layers if layer.class_name == "InputLayer"}
    is_alike = [name for name in store.layers if name not in inputs] == [
        each.name for each in layers if each.name not in inputs
    ]
    if is_alike or len(weighted) != len(stored):
        if strangers := stored.keys() - {layer.name for layer in layers}:
            raise Error(
                f"the model has {len(weighted)} layers with weights, and the weights are for {len(stored)}",
                f"The model has no layer {listing(sorted(strangers), limit=4)}. Are they another model's weights?",
            )
        pairs = [(layer, stored.get(layer.name, [])) for layer in layers]
    else:
        pairs = list(zip(weighted, stored.values(), strict=True))
    for layer, found in pairs:
        _share_out(layer, found)


def _top_layers(model: Layer) -> list[Layer]:
    """A Sequential that starts with Keras 1's Merge lists the layers of the merged models as its own."""
    if model.class_name != "Sequential" or not model.inner or model.inner[0].class_name != "Merge":
        return model.inner
    merged = (_top_layers(each) if each.class_name in MODELS else [each] for each in model.inner[0].inner)
    return [*(layer for branch in merged for layer in branch), *model.inner[1:]]


def _short(name: str) -> str:
    return name.rpartition("/")[2].partition(":")[0]


def _share_out(layer: Layer, found: _Named) -> None:
    """Among a layer and all inside it, which have one list: first what is trained, and then the rest."""
    if not layer.inner:
        _give(layer, [(_short(name), dataset) for name, dataset in found])
        return
    owners = _owners_by_name(layer, [name for name, _ in found]) or _owners_by_order(layer, found)
    shares: dict[Layer, list[tuple[str, Dataset]]] = {each: [] for each in layer.walk()}
    for owner, (name, dataset) in zip(owners, found, strict=True):
        shares[owner].append((_short(name), dataset))
    for each, share in shares.items():
        _give(each, share)
    _fill_shared(list(shares))


def _owners_by_name(layer: Layer, names: Sequence[str]) -> list[Layer] | None:
    """Names are surer than order, which depends on what was frozen. But they are often not the layers' own."""
    holders = [each for each in layer.walk() if _expected(each) != []]
    by_name = {each.name: each for each in holders}
    if len(by_name) < len(holders):
        return None
    owners = []
    for name in names:
        scopes = [f"/{name}".rsplit("/", depth)[0] for depth in range(1, name.count("/") + 1)]
        known = (by_name[last] for scope in scopes if (last := scope.rpartition("/")[2]) in by_name)
        if (owner := next(known, None)) is None:
            return None
        owners.append(owner)
    counts = Counter(owners)
    return owners if all(counts[each] == len(own) for each in holders if (own := _expected(each))) else None


def _owners_by_order(layer: Layer, found: _Named) -> list[Layer]:
    unknown = [each for each in layer.walk() if _expected(each) is None]
    slots = _slots(layer, {})
    if len(slots) < len(found) and len(unknown) == 1 and all(trained for _, trained in slots):
        slots = _slots(layer, {unknown[0]: len(found) - len(slots)})
    elif len(slots) > len(found):
        # A layer that two inner models share is listed once.
        first = {each.name: each for each in reversed(list(layer.walk()))}
        slots = [slot for slot in slots if first[slot[0].name] is slot[0]]
    if len(slots) != len(found):
        hint = f"It is not known which belong to {listing(each.name for each in unknown)}." if unknown else ""
        raise Error(f"{layer}: the file has {len(found)} weights for it, and its layers have {len(slots)}", hint)
    return [owner for owner, _ in slots]


def _slots(layer: Layer, counts: dict[Layer, int]) -> list[tuple[Layer, bool]]:
    """For each weight in the order of the file: its layer, and whether it is trained."""
    own = [weight.trainable for weight in _expected(layer) or []] + [True] * counts.get(layer, 0)
    slots = [(layer, trained) for trained in own] + [slot for inner in layer.inner for slot in _slots(inner, counts)]
    is_trained = bool(layer.config.get("trainable", True))
    if layer.release.major >= 3 and not is_trained:
        return [(each, False) for each in layer.walk() for owner, _ in slots if owner is each]
    return [(owner, trained and is_trained) for owner, trained in sorted(slots, key=lambda slot: not slot[1])]


def _fill_shared(layers: Sequence[Layer]) -> None:
    """A layer that several models share appears in each one's configuration, and has its weights stored once."""
    filled = {(layer.name, layer.class_name): layer for layer in reversed(layers) if layer.weights}
    for layer in layers:
        if not layer.weights and (twin := filled.get((layer.name, layer.class_name))):
            layer.weights, layer.mismatch, layer.assets = twin.weights, twin.mismatch, twin.assets


def _from_groups(model: Layer, store: NestedWeights, saved: Saved) -> None:
    below: dict[str, list[str]] = {}
    for group in store.groups:
        for depth in range(group.count("/") + 1):
            below.setdefault(group.rsplit("/", depth)[0], []).append(group)
    for layer, path in _places(model, "", below, set()):
        layer.is_archived = True
        if path is None:
            _give(layer, [])
            continue
        expected = _expected(layer) or []
        holders = [plain_path(f"{path}/{weight.name.rpartition('/')[0]}") for weight in expected]
        groups = dict.fromkeys([*holders, *([] if layer.inner else below.get(path, []))])
        found = [
            (f"{group}/{key}"[len(path) + 1 :], store.groups[group][key])
            for group in groups
            for key in sorted(store.groups.get(group, {}), key=lambda key: (len(key), key))
            if not group.endswith("seed_generator")
        ]
        _give(layer, found)
        inside = {
            name.removeprefix(f"{path}/"): read for name, read in saved.assets.items() if name.startswith(f"{path}/")
        }
        layer.assets = inside
    _fill_shared(list(model.walk()))


def _places(layer: Layer, path: str, groups: Container[str], seen: set[str]) -> Iterator[tuple[Layer, str | None]]:
    """Each layer's group. In a list it is named after its class, and numbered from the second of that class on."""
    yield layer, path
    if layer.class_name not in _LISTS:
        for inner, attribute in zip(layer.inner, _ATTRIBUTES.get(layer.class_name, ["layer"]), strict=False):
            yield from _places(inner, f"{path}/{attribute}", groups, seen)
        return

    def group(kind: str, number: int) -> str:
        return plain_path(f"{path}/{_LISTS[layer.class_name]}/{kind}{f'_{number}' * bool(number)}")

    kinds = {inner: snake_case(inner.class_name.rpartition(">")[2]) for inner in layer.inner if not is_operation(inner)}
    totals, counts = Counter(kinds.values()), Counter[str]()
    for inner, kind in kinds.items():
        # Keras 2 does not count a layer that it has met in another model, which leaves the last group out.
        if layer.release.major < 3 and inner.name in seen and group(kind, totals[kind] - 1) not in groups:
            yield from ((each, None) for each in inner.walk())
            continue
        seen.add(inner.name)
        counts[kind] += 1
        yield from _places(inner, group(kind, counts[kind] - 1), groups, seen)
