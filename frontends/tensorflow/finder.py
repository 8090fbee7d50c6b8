"""Which of a folder's TensorFlow files are models, and which checkpoints go with a bare graph."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from frontends.common.folders import contents
from frontends.common.frontend import Finder, FoundModel, Ignored
from frontends.tensorflow.checkpoints.locating import prefix_of
from frontends.tensorflow.files import MESSAGES, open_model
from frontends.tensorflow.recognition import SAVED_MODEL_NAMES, TABLE_MAGIC, Kind, binary_kind, text_kind
from frontends.tensorflow.variables import VARIABLES
from ngcore.support.errors import Error

_BESIDE_THE_GRAPH = ("variables", "assets", "assets.extra", "fingerprint.pb", "keras_metadata.pb")


def _members_of(folder: Path) -> list[str]:
    names = os.listdir(folder)
    graphs = [name for name in names if name.lower() in SAVED_MODEL_NAMES and not os.path.isdir(folder / name)]
    return [*graphs, *(name for name in names if name.lower() in _BESIDE_THE_GRAPH)] if graphs else []


def _models_among(files: Sequence[Path]) -> Iterator[FoundModel | Ignored]:
    kinds = {file: _kind(file) for file in files}
    # Other programs have files called .index too.
    parts = (file for file, kind in kinds.items() if kind is Kind.CHECKPOINT_PART and _is_checkpoint(file))
    checkpoints = {str(prefix_of(file)).lower(): prefix_of(file) for file in parts}
    restored = {str(prefix_of(file)).lower() for file, kind in kinds.items() if kind is Kind.META_GRAPH}
    spare = [prefix for name, prefix in checkpoints.items() if name not in restored]
    unfrozen = [file for file, kind in kinds.items() if kind is Kind.GRAPH and checkpoints and _has_variables(file)]
    # A training run often writes its MetaGraph once, and only the variables afterwards.
    graphs = unfrozen or [file for file, kind in kinds.items() if kind is Kind.META_GRAPH]
    pairs = [FoundModel(graph, prefix) for prefix in spare if (graph := _graph_for(prefix, graphs))]
    yield from pairs
    paired = {path for pair in pairs for path in (pair.path, pair.weights)}
    yield from (Ignored(x, "this checkpoint has no graph of its own beside it") for x in spare if x not in paired)
    for file, kind in kinds.items():
        if file in unfrozen and file not in paired and not spare:
            yield Ignored(file, "this graph has no weights; each checkpoint beside it is a model, by its .meta file")
        elif (kind is Kind.META_GRAPH and str(prefix_of(file)).lower() in checkpoints) or (
            kind in (*MESSAGES, None) and file not in paired
        ):
            yield FoundModel(file)


def _graph_for(checkpoint: Path, graphs: list[Path]) -> Path | None:
    """Of several, the first that is named as the checkpoint is but for the step. A bare graph need not be, if alone."""

    def run_of(path: Path) -> str:
        return path.name.lower().partition(".")[0].rstrip("0123456789").rstrip("-_")

    namesakes = (graph for graph in graphs if run_of(graph) == run_of(checkpoint))
    is_alone = len({graph.stem for graph in graphs}) == 1 and _kind(graphs[0]) is Kind.GRAPH
    return next(namesakes, graphs[0] if is_alone else None)


def _kind(file: Path) -> Kind | None:
    with suppress(Error):
        data = contents(file)
        return text_kind(data) or binary_kind(file, data)
    return None


def _is_checkpoint(file: Path) -> bool:
    return file.suffix.lower() != ".index" or contents(file)[-len(TABLE_MAGIC) :] == TABLE_MAGIC


def _has_variables(graph: Path) -> bool:
    with suppress(Error):
        return any(node.op in VARIABLES for node in open_model(graph).graph_def.node)
    return False


# A .pb file named for an init net or a predict net is left to Caffe2.
FINDER = Finder(r"^(?!.*(init|predict)).*(model|graph|frozen).*\.pb$|(ckpt|model).*\.meta$", _models_among, _members_of)
