"""Giving variables their values from a checkpoint.

A variable's name need not be its key, and in TensorFlow 2 is not even unique. The graph's own restore operation
says which tensor goes where, in every version.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from frontends.common.nodes import WEIGHT, SourceNode
from frontends.tensorflow.checkpoints.locating import Checkpoint
from frontends.tensorflow.flat_graph import FlatGraph, operands, origin
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error
from ngcore.support.limits import require_parts
from ngcore.support.strings import to_str

REFERENCE_VARIABLES = ("Variable", "VariableV2")
VARIABLES = (*REFERENCE_VARIABLES, "VarHandleOp")
ASSIGNMENTS = ("Assign", "AssignVariableOp")


class Entry(NamedTuple):
    """What a variable takes from a checkpoint."""

    key: str
    piece: str = ""


def restored_entries(graph: FlatGraph, restore: SourceNode) -> dict[SourceNode, Entry]:
    entries = {}
    names: dict[SourceNode, list[list[str]]] = {}
    for node in graph.in_order([restore]):
        if node.op not in ASSIGNMENTS or len(node.inputs) != 2:
            continue
        variable, value = map(origin, operands(node))
        if variable.node.op in VARIABLES and value.node.op in ("Restore", "RestoreSlice", "RestoreV2"):
            if value.node not in names:
                # After the path come the keys and, except in the oldest of the three, the pieces.
                names[value.node] = [texts(origin(port).node) for port in operands(value.node)[1:3]]
            columns = names[value.node]
            if columns and all(value.output < len(column) for column in columns):
                entries[variable.node] = Entry(*(column[value.output] for column in columns))
    return entries


def entries_of_originals(graph: FlatGraph, entries: dict[SourceNode, Entry]) -> dict[SourceNode, Entry]:
    """`tf.saved_model.save` restores copies of Keras 3's variables, while its signatures read the originals."""
    originals = {}
    for node in graph.top_level.values():
        if node.op == "AssignVariableOp" and len(node.inputs) == 2:
            copy, value = (port.node for port in operands(node))
            if copy in entries and value.op == "ReadVariableOp" and value.inputs:
                originals[operands(value)[0].node] = entries[copy]
    return originals


def texts(constant: SourceNode) -> list[str]:
    require_parts(constant.unstored_bytes // STRING.itemsize)
    array = constant.load() if constant.load else None
    return [] if array is None or array.dtype != STRING else list(map(to_str, array.flat))


def bind(variables: Iterable[SourceNode], entries: dict[SourceNode, Entry], checkpoint: Checkpoint | None) -> None:
    """Turn the variables into weights. One without a value is an error only if it is needed."""
    for variable in variables:
        variable.op = WEIGHT
        variable.load = partial(_value, variable, entries.get(variable), checkpoint)


def _value(variable: SourceNode, entry: Entry | None, checkpoint: Checkpoint | None) -> Array:
    if checkpoint is None:
        raise Error(
            "it is a variable, and the file does not hold its value",
            "Pass the prefix of a checkpoint with --weights (weights=), or freeze the graph.",
        )
    if entry is None:
        raise Error(
            "it is a variable that the model's saver does not restore from the checkpoint",
            f"To supply its value, feed it: --feed {variable.name} (inputs=).",
        )
    array = checkpoint.read(*entry)
    dtype, shape = variable.attributes.get("dtype"), variable.attributes.get("shape")
    # Old files write an unknown shape as an empty one.
    shape = shape if isinstance(shape, tuple) and shape else array.shape
    fits = len(shape) == array.ndim and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    if not fits or str(dtype) != str(array.dtype):
        raise Error(
            f"the graph declares {dtype} {list(shape)}, but {entry.key!r} in checkpoint "
            f"{str(checkpoint.prefix)!r} is {array.dtype} {list(array.shape)}",
            "Pass the checkpoint that was saved from this graph, with --weights (weights=).",
        )
    return array
