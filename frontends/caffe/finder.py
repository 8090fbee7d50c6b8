"""Which of a folder's prototxts and caffemodels go together. Each caffemodel is a model, as snapshots are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from frontends.caffe.files import Model, is_deployed, open_model
from frontends.caffe.nets import Net
from frontends.caffe.recognition import is_binary_net, is_solver, is_text_net
from frontends.common.folders import contents
from frontends.common.frontend import Finder, FoundModel, Ignored
from ngcore.support.errors import Error


def _models_among(files: Sequence[Path]) -> Iterator[FoundModel | Ignored]:
    texts = [file for file in files if is_text_net(_bytes(file))]
    binaries = [file for file in files if file not in texts and not is_solver(_bytes(file))]
    deployed = [file for file in texts if _is_for_deployment(file)]
    pairs = [FoundModel(text, binary) for binary in binaries if (text := _partner(binary))]
    pairs += [FoundModel(text, binary) for text in deployed if (binary := _partner(text))]
    # A net for training stands in only for weights that no other net takes.
    taken = {pair.weights for pair in pairs}
    pairs += [
        FoundModel(x, binary) for x in texts if x not in deployed and (binary := _partner(x)) not in {*taken, None}
    ]

    paired = {path for pair in pairs for path in (pair.path, pair.weights)}
    lone_texts, lone_binaries = ([file for file in each if file not in paired] for each in (deployed, binaries))
    if len(lone_texts) == len(lone_binaries) == 1 and not _opened(*lone_texts) and _is_damaged(*lone_binaries):
        pairs.append(FoundModel(lone_texts[0], lone_binaries[0]))  # one failure, and not two
    else:
        pairs += map(FoundModel, [*lone_texts, *lone_binaries])
    yield from dict.fromkeys(pairs)
    for file in texts:
        if file not in deployed and file not in paired:
            yield Ignored(file, "this net is for training") if pairs else FoundModel(file)


def _bytes(file: Path) -> memoryview:
    with suppress(Error):
        return contents(file)
    return memoryview(b"")


def _opened(file: Path) -> Model | None:
    with suppress(Error):
        return open_model(file, None)
    return None


def _partner(file: Path) -> Path | None:
    model = _opened(file)
    return file.with_name(model.found.name) if model and model.found else None


def _is_for_deployment(text: Path) -> bool:
    with suppress(Error):
        return is_deployed(Net.parse(contents(text)))
    return True


def _is_damaged(binary: Path) -> bool:
    with suppress(Error):
        return not (is_binary_net(data := contents(binary)) and Net.parse(data))
    return True


FINDER = Finder(r"\.caffemodel$|deploy.*\.prototxt$", _models_among)
