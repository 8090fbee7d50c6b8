"""From the path that a user gives to the MetaGraph that it holds."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frontends.common.folders import ModelFolder, in_any_case
from frontends.common.foreign_files import explain_by_magic
from frontends.tensorflow.checkpoints.locating import prefix_of
from frontends.tensorflow.recognition import SAVED_MODEL_NAMES, Kind, binary_kind, text_kind
from frontends.tensorflow.schema import SCHEMA
from ngcore.support.errors import Error, listing, located
from ngcore.support.mapped_files import mapped

MESSAGES = {Kind.GRAPH: "GraphDef", Kind.META_GRAPH: "MetaGraphDef", Kind.SAVED_MODEL: "SavedModel"}


@dataclass(frozen=True)
class ModelFile:
    kind: Kind
    graph_def: Any
    # Empty for a bare graph.
    meta_graph: Any
    # The prefix under which this kind of file keeps its checkpoint.
    checkpoint: Path | None
    folder: ModelFolder
    # Where in that the files are that the graph reads, such as vocabularies.
    assets: str = ""


def open_model(path: Path) -> ModelFile:
    folder = ModelFolder(path)
    if not path.is_dir():
        return _open_file(path, mapped(path), folder)
    for name in filter(folder.has, map(folder.spelling_of, SAVED_MODEL_NAMES)):
        with located(name):
            return _open_file(path / name, folder.read(name), folder, Kind.SAVED_MODEL)
    raise Error("this folder holds checkpoints and is not a SavedModel", _what_to_pass(path))


def _open_file(path: Path, data: memoryview, folder: ModelFolder, expected: Kind | None = None) -> ModelFile:
    explain_by_magic(data)
    as_text = text_kind(data)
    kind = as_text or binary_kind(path, data) or expected
    if kind not in MESSAGES:
        raise _not_a_model(path, kind)
    message = SCHEMA.parse_text(MESSAGES[kind], bytes(data)) if as_text else SCHEMA.parse(MESSAGES[kind], data)
    if kind is Kind.GRAPH:
        return ModelFile(kind, message, SCHEMA.new("MetaGraphDef"), None, folder)
    if kind is Kind.META_GRAPH:
        return ModelFile(kind, message.graph_def, message, _checkpoint_beside(path), folder)
    served = _served(message.meta_graphs)
    variables = path.parent / folder.spelling_of("variables") / "variables"
    return ModelFile(kind, served.graph_def, served, variables, folder, f"{folder.spelling_of('assets')}/")


def _checkpoint_beside(meta_graph: Path) -> Path:
    """Without its .meta, the last part of a name such as net.ckpt belongs to the prefix."""
    return meta_graph if in_any_case(Path(f"{meta_graph}.index")).is_file() else meta_graph.with_suffix("")


def _served(meta_graphs: Any) -> Any:
    if not meta_graphs:
        raise Error("it is truncated or damaged: it holds no graph")
    candidates = [each for each in meta_graphs if "serve" in each.meta_info_def.tags]
    if not candidates and len(meta_graphs) > 1:
        tags = listing(list(each.meta_info_def.tags) for each in meta_graphs)
        raise Error(f"none of its graphs is tagged 'serve'; their tags are {tags}", "Export it again for serving.")
    # Further tags mark variants for accelerators.
    return min(candidates or meta_graphs, key=lambda each: len(each.meta_info_def.tags))


def _not_a_model(path: Path, kind: Kind | None) -> Error:
    if kind is Kind.SAVED_MODEL_PART:
        return Error("this is a SavedModel's metadata, not its graph", f"Pass the folder, {str(path.parent)!r}.")
    if kind is Kind.CHECKPOINT_LIST:
        return Error("this is TensorFlow's list of recent checkpoints, not a model", _what_to_pass(path.parent))
    return Error(
        "this is a TensorFlow checkpoint file, which holds the variables' values but no graph",
        _what_to_pass(path.parent, prefix_of(path)),
    )


def _what_to_pass(folder: Path, prefix: Path | None = None) -> str:
    if prefix and Path(f"{prefix}.meta").is_file():
        return f"Pass its MetaGraph, {f'{prefix}.meta'!r}."
    for root in (folder, folder.absolute().parent):
        if any((root / name).is_file() for name in SAVED_MODEL_NAMES):
            return f"Pass the SavedModel's folder, {str(root)!r}."
    weights = f"--weights {prefix or 'PREFIX'} (weights=)"
    if graphs := [str(each) for suffix in ("meta", "pbtxt", "pb") for each in sorted(folder.glob(f"*.{suffix}"))]:
        return f"Pass a graph: {listing(graphs, limit=4)}. Choose its checkpoint with {weights}."
    return (
        f"Pass the .meta file or GraphDef that was saved with it, and {weights}. "
        "TensorFlow 2 saves no graph with a checkpoint: export a SavedModel from the model's code."
    )
