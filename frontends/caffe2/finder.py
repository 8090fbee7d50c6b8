"""Which of a folder's Caffe2 files are predict nets, and which weights go with each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from frontends.caffe2.file_names import is_another_models, is_partner
from frontends.caffe2.files import File, fits, open_file, open_model
from frontends.caffe2.minidb import NotBlobs
from frontends.caffe2.nets import Net
from frontends.common.frontend import Finder, FoundModel, Ignored
from ngcore.support.errors import Error


def _models_among(files: Sequence[Path]) -> Iterator[FoundModel | Ignored]:
    opened: dict[Path, File] = {}
    damaged: list[Path] = []
    for path in files:
        try:
            opened[path] = open_file(path)
        except NotBlobs:
            pass
        except Error:
            damaged.append(path)
    nets = {path: file.contents.predict for path, file in opened.items() if file.contents.predict}
    fillers = {path: file for path, file in opened.items() if path not in nets}
    models: list[FoundModel] = []
    for path, net in nets.items():
        own = _with_weights(path, net, {} if damaged else fillers)
        # The model zoo has each predict net as text too.
        twin = path.with_suffix(".pb")
        if twin != path and nets.get(twin) == net and all(x._replace(path=twin) in models for x in own):
            yield Ignored(path, f"this is {twin.name!r} as text")
        else:
            models += own
    yield from models
    # An init net that is of no use fails with its predict net, and is no failure of its own.
    claimed = {x for x in files if any(is_partner(owner, x) for owner in (*nets, *damaged) if owner != x)}
    yield from (FoundModel(path) for path in damaged if path not in claimed)
    for path in fillers.keys() - claimed - {model.weights for model in models}:
        yield Ignored(path, f"this Caffe2 {fillers[path].kind} has no predict net of its own beside it")


def _with_weights(path: Path, net: Net, fillers: dict[Path, File]) -> list[FoundModel]:
    """With the file that loading finds, or else once for each that fits, as those of several epochs do."""
    try:
        found = open_model(path, None).found
        return [FoundModel(path, Path(found) if found else None)]
    except Error:
        fitting = [x for x, file in fillers.items() if fits(file.serving(net), net) and not is_another_models(path, x)]
        return [FoundModel(path, each) for each in fitting] if len(fitting) > 1 else [FoundModel(path)]


FINDER = Finder(r"((predict|init)_?net.*|_(predict|init))\.pb(txt)?$", _models_among)
