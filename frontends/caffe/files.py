"""A model's two files: telling which is which, and finding one beside the other."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from frontends.caffe import file_names
from frontends.caffe.nets import Net
from frontends.caffe.recognition import is_binary_net, is_solver, is_text_net
from frontends.caffe.roles import is_criterion, lacks_weights, needs_caffemodel
from frontends.common.folders import ModelFolder, contents
from ngcore.support.errors import Error, Unsupported, listing, located
from ngcore.support.mapped_files import snapshot

_HDF5 = b"\x89HDF"
_PASS_CAFFEMODEL = "Pass the caffemodel that was trained with this prototxt, with --weights (weights=)."


class Model(NamedTuple):
    net: Net
    # The net that holds the weights, which may be the same one.
    weights: Net
    description: str
    # The second file, if it was found and not given.
    found: Path | None = None


def open_model(path: Path, other: Path | None) -> Model:
    data = contents(path)
    if not is_text_net(data) and is_solver(data):
        raise Error("this is a Caffe solver, which says how to train a net", "Pass the prototxt that its `net` names.")
    net = Net.parse(snapshot(data))
    if other:
        with located(other):
            given = contents(other)
            if given[: len(_HDF5)] == _HDF5:
                raise Unsupported(
                    "Caffe's weights in HDF5 are not supported", "In Caffe, `net.save` writes a caffemodel."
                )
            if not is_binary_net(given) and not is_text_net(given):
                raise Error("this is not a caffemodel", _PASS_CAFFEMODEL)
            partner = Net.parse(snapshot(given))
        return _paired(partner, net) if is_text_net(given) and not is_text_net(data) else _paired(net, partner)
    return _with_caffemodel(path, net) if is_text_net(data) else _with_prototxt(path, net)


def _paired(net: Net, weights: Net, found: Path | None = None) -> Model:
    needed = [layer.name for layer in net.tested if needs_caffemodel(layer)]
    if needed and weights.trained.keys().isdisjoint(needed):
        raise Error(
            f"the caffemodel is another model's: it has weights for {listing(weights.trained, limit=3)}, "
            f"and the net needs them for {listing(needed, limit=3)}",
            _PASS_CAFFEMODEL,
        )
    beside = f", with {found.name} found beside it" if found else ""
    return Model(net, weights, _title(net) + beside, found)


def _title(net: Net) -> str:
    return f"Caffe, {net.syntax} syntax" if net.syntax else "Caffe"


def _with_caffemodel(path: Path, net: Net) -> Model:
    names = {layer.name for layer in net.tested}

    def is_partner(name: str, weights: Net) -> bool:
        # What a namesake lacks is best told layer by layer.
        is_related = not names.isdisjoint(weights.trained)
        return is_related and (file_names.are_namesakes(name, path.name) or _fits(net, weights))

    found, passed_over = _beside(path, is_binary_net, is_partner)
    if len(found) == 1:
        ((file, weights),) = found.items()
        return _paired(net, weights, file)
    if found:
        cause = f"the names do not show which caffemodel is its own: {listing(file.name for file in found)}"
    elif any(map(lacks_weights, net.tested)):
        cause = "no caffemodel was given, or found beside it"
    else:
        return Model(net, net, _title(net))
    raise Error(f"this Caffe net lacks its weights: {cause}", *passed_over, _PASS_CAFFEMODEL)


def _with_prototxt(path: Path, weights: Net) -> Model:
    """A caffemodel holds the net that was trained. The one that was written for deployment is to be preferred."""

    def is_partner(name: str, net: Net) -> bool:
        return is_deployed(net) and _fits(net, weights) and any(map(needs_caffemodel, net.tested))

    found, _ = _beside(path, is_text_net, is_partner)
    if len(found) == 1:
        ((file, net),) = found.items()
        return _paired(net, weights, file)
    if unwired := [layer.name for layer in weights.trained.values() if not layer.tops]:
        raise Error(
            f"this caffemodel holds the weights of {listing(unwired, limit=3)}, but not how they are connected",
            "Pass its prototxt, and this file with --weights (weights=).",
        )
    return Model(weights, weights, f"{_title(weights)}, a caffemodel without its prototxt")


def _beside(
    path: Path, is_wanted: Callable[[memoryview], bool], is_partner: Callable[[str, Net], bool]
) -> tuple[dict[Path, Net], list[str]]:
    """The best-named partners in a file's folder, and why others were not taken. A damaged one ends the search."""
    folder, names = ModelFolder(path), []
    with suppress(OSError):  # A folder may let its files be read and not listed.
        names = sorted(each.name for each in os.scandir(folder.path) if each.name != path.name and not each.is_dir())
    texts, binaries = (list(filter(each.search, names)) for each in (file_names.PROTOTXT, file_names.CAFFEMODEL))
    candidates, rivals = (texts, binaries) if is_wanted is is_text_net else (binaries, texts)
    found: dict[Path, Net] = {}
    passed_over: list[str] = []
    for group in file_names.by_likeness(path.name, candidates):
        is_damaged = False
        for name in group:
            try:
                if not is_wanted(folder.read(name)) or not is_partner(name, net := Net.parse(folder.keep(name))):
                    continue
            except Error as error:
                passed_over.append(f"{name}: {error.message}")
                is_damaged = True
                continue
            if file_names.is_another_models(path.name, name, rivals):
                passed_over.append(f"{name}: it fits, but by its name it is another model's")
            else:
                found[folder.path / name] = net
        if found or is_damaged:
            break
    return found, passed_over


def is_deployed(net: Net) -> bool:
    return not any(map(is_criterion, net.tested))


def _fits(net: Net, weights: Net) -> bool:
    """Whether there are weights, of the right width, for each layer that needs them."""
    shared = {each.name for layer in net.tested if layer.name in weights.trained for each in layer.sharing} - {""}
    for layer in filter(needs_caffemodel, net.tested):
        if not (stored := weights.trained.get(layer.name)):
            if shared.isdisjoint(each.name for each in layer.sharing):
                return False
        elif layer.type in ("Convolution", "InnerProduct") and layer.settings.get("num_output") not in (
            stored.blobs[0].shape
        ):
            return False
    return True
