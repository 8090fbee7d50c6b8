"""Where lookup tables get their entries: the nodes that fill them, and the files that those read."""

from __future__ import annotations

import re
from functools import cache, partial
from pathlib import Path, PureWindowsPath

from frontends.common.nodes import WEIGHT, Port, SourceNode
from frontends.tensorflow.checkpoints.locating import Checkpoint
from frontends.tensorflow.files import ModelFile
from frontends.tensorflow.flat_graph import FlatGraph, operands, origin, split_name
from frontends.tensorflow.schema import SCHEMA
from frontends.tensorflow.variables import Entry, entries_read_by, texts
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.strings import encoded

TABLE = re.compile(r"(Mutable(Dense)?)?HashTable(OfTensors)?(V2)?")
TEXT_FILLERS = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
TABLE_FILLERS = ("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2", *TEXT_FILLERS)


def table_initialisers(graph: FlatGraph) -> list[SourceNode]:
    """What `tf.tables_initializer()` would run, for a graph that names no set-up of its own."""
    fillers = [node for node in graph.top_level.values() if node.op in TABLE_FILLERS and node.inputs]
    return [node for node in fillers if operands(node)[0].node.op.startswith("HashTable")]


def saved_tables(graph: FlatGraph, restore: SourceNode) -> dict[SourceNode, list[Entry]]:
    """For each table that the restore operation fills, where the checkpoint has its keys and its values."""

    def identity(table: SourceNode) -> object:
        return str(table.attributes.get("shared_name", "")) or table

    found = {}
    read: dict[Port, Entry] = {}
    for node in graph.in_order([restore]):
        read |= entries_read_by(node)
        if node.op.startswith("LookupTableImport") and len(node.inputs) == 3:
            table, *contents = map(origin, operands(node))
            if all(port in read for port in contents):
                found[identity(table.node)] = [read[port] for port in contents]
    mutable = (node for node in graph.nodes if node.op.startswith("Mutable"))
    return {node: found[identity(node)] for node in mutable if identity(node) in found}


def bind_tables(tables: dict[SourceNode, list[Entry]], checkpoint: Checkpoint | None) -> None:
    for table, entries in tables.items():
        table.attributes["saved"] = cache(partial(_saved_entries, tuple(entries), checkpoint))


def _saved_entries(entries: tuple[Entry, ...], checkpoint: Checkpoint | None) -> list[Array]:
    if checkpoint is None:
        raise Error(
            "it is a table whose entries are in a checkpoint, and the file does not hold them",
            "Pass the prefix of a checkpoint with --weights (weights=).",
        )
    return [checkpoint.read(entry.key) for entry in entries]


def attach_assets(graph: FlatGraph, file: ModelFile, opened: list[Path]) -> None:
    """Tell the graph its assets' names, as TensorFlow's loader does, and the one folder that it may read them from."""
    meta_graph = file.meta_graph
    collection = meta_graph.collection_def.get("saved_model_assets")
    collected = [] if collection is None else collection.any_list.value
    for asset in (*meta_graph.asset_file_def, *(SCHEMA.parse("AssetFileDef", each.value) for each in collected)):
        if node := graph.top_level.get(split_name(asset.tensor_info.name)[0]):
            node.op, node.inputs, node.load = WEIGHT, [], partial(encoded, asset.filename)
    fillers = [node for node in graph.nodes if node.op in TEXT_FILLERS and node.inputs]
    paths = {path for node in fillers for port in operands(node)[1:] for path in texts(origin(port).node)}
    for node in fillers:
        table = origin(operands(node)[0]).node.attributes
        node.attributes |= {name: table.get(name) for name in ("key_dtype", "value_dtype")}
        node.attributes["read_asset"] = partial(_read_asset, file, opened, paths)


def _read_asset(file: ModelFile, opened: list[Path], all_stated: set[str], stated: str) -> memoryview:
    names = [stated] if ".." in _parts(stated) else [file.assets + ending for ending in _endings(stated, all_stated)]
    name = next(filter(file.folder.has, names), names[-1])
    path = file.folder.path / name
    data = file.folder.read(name, f"The model fills a table from it. Put it at {str(path)!r}.")
    opened += [path] * (path not in opened)
    return data


def _endings(stated: str, all_stated: set[str]) -> list[str]:
    """The ends of a path that no other of the graph's paths has, the longest first, and at least the whole."""
    parts = _parts(stated)
    others = [each for each in map(_parts, all_stated) if each != parts]
    endings = (parts[start:] for start in range(1, len(parts)))
    own = [ending for ending in endings if all(other[-len(ending) :] != ending for other in others)]
    return ["/".join(ending) for ending in (parts, *own)]


def _parts(stated: str) -> tuple[str, ...]:
    # The graph may hold a path on the machine that saved it, with either kind of separator.
    path = PureWindowsPath(stated)
    return path.parts[bool(path.anchor) :]
