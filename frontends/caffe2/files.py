"""From the one or two files that a user names to a predict net and what fills its blobs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from frontends.caffe2 import netdefs, roles
from frontends.caffe2.detectron import named_as_in, read_detectron
from frontends.caffe2.file_names import is_another_models, is_partner, likeness
from frontends.caffe2.minidb import Database, read_minidb
from frontends.caffe2.nets import Net
from frontends.caffe2.recognition import is_binary_net, is_detectron, is_minidb, is_text_net, recognises
from frontends.common.folders import ModelFolder
from ngcore.support.errors import Error, listing, located
from ngcore.support.mapped_files import mapped

# A model without weights may come with an init net that has a name and nothing else, in text or binary.
_EMPTY_NET = re.compile(rb'\s*name\s*:\s*"[^"\n]*"\s*|\n[\x00-\x7f][ -~]*')
_REPORTED_FAULTS = 4
_DETECTRON = "Detectron file of weights"


@dataclass
class Bundle:
    """A predict net, and what is done to the workspace before it runs."""

    predict: Net
    database: Database
    description: str
    # The file of weights, if it was found rather than named.
    found: str | None = None
    # If none was found: why each neighbour that might have been it could not be read.
    passed_over: list[str] = field(default_factory=list)


@dataclass
class File:
    path: Path
    # "predict net", "init net", "minidb model", "minidb file of weights" or _DETECTRON.
    kind: str
    contents: Database = field(default_factory=Database)

    @property
    def fills(self) -> set[str]:
        return {*self.contents.tensors, *self.contents.others, *self.contents.init.writes}

    def serving(self, predict: Net) -> File:
        return replace(self, contents=named_as_in(predict, self.contents)) if self.kind == _DETECTRON else self


def open_model(path: Path, weights: Path | None) -> Bundle:
    first = open_file(path)
    if weights is None:
        return _alone(first)
    with located(weights):
        second = open_file(weights)
    model, filler = (first, second) if first.contents.predict else (second, first)
    if not model.contents.predict or filler.contents.predict:
        raise _mismatch(first, second)
    if model.kind == "minidb model":
        raise Error(f"{model.path.name!r} is a minidb model, which holds its own weights", "Pass it alone.")
    filler = filler.serving(model.contents.predict)
    return Bundle(model.contents.predict, filler.contents, f"Caffe2, predict net and {filler.kind}")


def open_file(path: Path) -> File:
    if path.is_dir():
        raise Error("this is a folder, and a Caffe2 model's weights are a file", "Pass the init net that is in it.")
    return _parse(path, mapped(path))


def _parse(path: Path, data: memoryview) -> File:
    if is_minidb(data):
        database = read_minidb(data)
        return File(path, "minidb model" if database.predict else "minidb file of weights", database)
    if is_detectron(data):
        return File(path, _DETECTRON, read_detectron(data))
    if is_text_net(data):
        net = netdefs.parse_text(data)
    elif is_binary_net(data):
        net = netdefs.parse_binary(data)
    elif _EMPTY_NET.fullmatch(data):
        net = Net()
    else:
        raise Error(
            "this is neither a Caffe2 net nor a minidb or Detectron file", "Pass the model's init net with --weights."
        )
    if _is_predict_net(net):
        return File(path, "predict net", Database(predict=net))
    return File(path, "init net", Database(init=net))


def _is_predict_net(net: Net) -> bool:
    """An init net reads nothing from outside. It may compute, but the outputs that it lists are fills."""
    writers = [net.writes[blob] for blob in net.external_outputs if blob in net.writes]
    return bool(net.outside_reads) or (bool(writers) and not any(each.type.endswith("Fill") for each in writers))


def _alone(file: File) -> Bundle:
    predict = file.contents.predict
    if predict is None:
        raise Error(
            f"this is a Caffe2 {file.kind}: it fills {listing(sorted(file.fills), limit=3)} and takes no input",
            "Pass the predict net as the model, and this file with --weights (weights=).",
        )
    if file.kind == "minidb model":
        return Bundle(predict, file.contents, "Caffe2, minidb")
    neighbours, faults = _neighbours(file.path)
    if filler := _own_filler(file.path, predict, [each.serving(predict) for each in neighbours], faults):
        return Bundle(predict, filler.contents, f"Caffe2, predict net and {filler.kind}", str(filler.path))
    passed_over = [" ".join([f"Skipped {path.name!r}: {why.message}.", *why.hints]) for path, why in faults.items()]
    return Bundle(predict, Database(), "Caffe2, predict net", passed_over=passed_over[:_REPORTED_FAULTS])


def _neighbours(path: Path) -> tuple[list[File], dict[Path, Error]]:
    """The other Caffe2 files in the same folder, and what is wrong with those that may be but do not open."""
    folder, files, faults = ModelFolder(path), [], {}
    for sibling in sorted(path.parent.iterdir()):
        if sibling == path or not sibling.is_file():
            continue
        try:
            data = folder.read(sibling.name)
            if recognises(sibling, data) or (is_partner(path, sibling) and sibling.suffix == path.suffix):
                files.append(_parse(sibling, data))
        except Error as error:
            faults[sibling] = error
    return files, faults


def _own_filler(path: Path, predict: Net, neighbours: list[File], faults: dict[Path, Error]) -> File | None:
    """The neighbour that holds this net's weights, unless there is a doubt that it does. None if none could."""
    fitting = [each for each in neighbours if fits(each, predict)]
    if partners := [each for each in fitting if is_partner(path, each.path)]:
        return _only([each for each in partners if each.path.suffix == path.suffix] or partners)
    # Without its init net, a net's weights would pass for inputs.
    for damaged, error in faults.items():
        if is_partner(path, damaged) and len(predict.outside_reads) > 1:
            with located(f"its init net {damaged.name!r}"):
                raise error
    if not fitting:
        return None
    if misfits := [each.path.name for each in neighbours if is_partner(path, each.path) and not each.contents.predict]:
        raise _in_doubt(f"its init net {listing(misfits)} does not fill all of its parameters", fitting)
    if not (own := [each for each in fitting if not _is_spoken_for(each, path, neighbours)]):
        raise _in_doubt("its own init net is not beside it", fitting)
    filler = _only(own)
    rivals = [each for each in faults if each.suffix == filler.path.suffix]
    if rivals := [each for each in rivals if likeness(path, each) >= likeness(path, filler.path)]:
        raise _in_doubt(f"{rivals[0].name!r} may be its init net, and {faults[rivals[0]].message}", own)
    return filler


def _is_spoken_for(filler: File, path: Path, neighbours: list[File]) -> bool:
    """Whether its name is that of another model than the one at `path`."""
    others = (each.path for each in neighbours if each.contents.predict and fits(filler, each.contents.predict))
    closest = max((likeness(other, filler.path) for other in others), default=0)
    return is_another_models(path, filler.path) or closest > likeness(path, filler.path)


def _only(fillers: list[File]) -> File:
    if len(fillers) > 1:
        raise Error(
            f"several files beside this predict net could hold its weights: {_names(fillers)}",
            "Choose one with --weights (weights=).",
        )
    return fillers[0]


def _in_doubt(cause: str, fitting: list[File]) -> Error:
    return Error(
        cause,
        f"The weights in {_names(fitting)} fit it, but may be another model's.",
        "Name its init net with --weights (weights=).",
    )


def _names(files: list[File]) -> str:
    return listing(file.path.name for file in files)


def fits(file: File, predict: Net) -> bool:
    """Whether the file fills all of the net's parameters, and at least one weight."""
    weights = (file.fills & predict.outside_reads.keys()) - set(roles.dummy_inputs(predict, file.contents.init))
    return not file.contents.predict and bool(weights) and weights >= roles.parameters(predict).keys()


def _mismatch(first: File, second: File) -> Error:
    names = f"{first.path.name!r} and {second.path.name!r}"
    if first.kind == second.kind == "predict net":
        found = f"{names} are both predict nets: each takes an input"
    elif first.kind == second.kind == "init net":
        found = f"{names} are both init nets: neither takes an input"
    else:
        found = f"{names} do not make a model: one is a Caffe2 {first.kind}, the other a Caffe2 {second.kind}"
    return Error(found, "Pass a predict net, with its init net as --weights (weights=); or a minidb model alone.")
