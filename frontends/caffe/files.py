"""A model's two files: telling which is which, and finding one beside the other."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from frontends.caffe.nets import Net
from frontends.caffe.recognition import is_binary_net, is_solver, is_text_net
from frontends.caffe.roles import is_criterion, is_source, needs_caffemodel
from frontends.common.folders import ModelFolder, contents
from ngcore.support.errors import Error, listing, located
from ngcore.support.mapped_files import snapshot

_PASS_CAFFEMODEL = "Pass the caffemodel that was trained with this prototxt, with --weights (weights=)."
# Among a folder's other files, only these are opened.
_CAFFEMODEL = re.compile(r"(?i)caffe_?model|\.(model|weights|bin|binaryproto|pb)$|_iter_\d+$")
_PROTOTXT = re.compile(r"(?i)proto_?te?xt|\.(pt|proto|pbtxt)$|deploy")
# The words in a name that say which half of a model a file is, or nothing at all.
_ROLE = re.compile(r"caffe|proto_?te?xt|deploy|train|test|val|weights?|model|net|snapshot|solver|final|iter_?\d+")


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
    needed = [layer.name for layer in net.tested if needs_caffemodel(layer)]
    names = {layer.name for layer in net.tested}
    passed_over: list[str] = []
    fitting = {
        file: weights
        for file, weights in _nets_beside(path, _CAFFEMODEL, passed_over)
        if _fits(net, weights) and not names.isdisjoint(weights.trained)
    }
    best = _best_named(path, list(fitting))
    if len(best) == 1:
        return _paired(net, fitting[best[0]], best[0])
    if not needed and not fitting:
        return Model(net, net, _title(net))
    cause = "no caffemodel was given, or found beside it"
    if fitting:
        cause = f"the names do not show which caffemodel is its own: {listing(file.name for file in best or fitting)}"
    raise Error(f"this Caffe net lacks its weights: {cause}", *passed_over, _PASS_CAFFEMODEL)


def _with_prototxt(path: Path, weights: Net) -> Model:
    """A caffemodel holds the net that was trained. The one that was written for deployment is to be preferred."""
    fitting = {
        file: net
        for file, net in _nets_beside(path, _PROTOTXT, [])
        if _is_deployed(net) and _fits(net, weights) and any(map(needs_caffemodel, net.tested))
    }
    if len(best := _best_named(path, list(fitting))) == 1:
        return _paired(fitting[best[0]], weights, best[0])
    if unwired := [layer.name for layer in weights.trained.values() if not layer.tops]:
        raise Error(
            f"this caffemodel holds the weights of {listing(unwired, limit=3)}, but not how they are connected",
            "Pass its prototxt, and this file with --weights (weights=).",
        )
    return Model(weights, weights, f"{_title(weights)}, a caffemodel without its prototxt")


def _nets_beside(path: Path, pattern: re.Pattern[str], passed_over: list[str]) -> Iterator[tuple[Path, Net]]:
    folder = ModelFolder(path)
    is_wanted = is_binary_net if pattern is _CAFFEMODEL else is_text_net
    names: list[str] = []
    with suppress(OSError):  # A folder may let its files be read and not listed.
        names = sorted(os.listdir(folder.path))
    for name in names:
        if name != path.name and pattern.search(name) and not (folder.path / name).is_dir():
            try:
                if is_wanted(folder.read(name)):
                    net = Net.parse(folder.keep(name))
                    _ = [layer.settings for layer in net.tested if not is_source(layer)]
                    yield folder.path / name, net
            except Error as error:
                passed_over.append(f"{name}: {error.message}")


def _is_deployed(net: Net) -> bool:
    return not any(is_criterion(each.type) or (is_source(each) and each.type != "Input") for each in net.tested)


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


def _best_named(path: Path, files: list[Path]) -> list[Path]:
    """Two models of one architecture fit each other's files, so only the names can tell them apart."""
    ours = _words(path)

    def likeness(file: Path) -> float:
        theirs = _words(file)
        if file.stem == path.stem:
            return 2
        if ours and theirs and ours.isdisjoint(theirs):
            return -1
        return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1

    best = max([0, *map(likeness, files)])
    return [file for file in files if likeness(file) == best]


def _words(path: Path) -> set[str]:
    name = re.sub(r"\.[a-z]\w*$", "", path.name.lower())
    return set(re.findall(r"\d+|[^\W\d_]+", _ROLE.sub(" ", name)))
