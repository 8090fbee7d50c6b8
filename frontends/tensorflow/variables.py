"""Giving variables their values from a checkpoint.

A variable's name need not be its key, and in TensorFlow 2 is not even unique. The graph's own restore operation
says which tensor goes where, in every version.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from frontends.common.driver import Body, Driver, needed_nodes, require_supported
from frontends.common.nodes import WEIGHT, Port, SourceNode
from frontends.tensorflow.checkpoints.locating import Checkpoint
from frontends.tensorflow.flat_graph import FlatGraph, operands, origin
from frontends.tensorflow.ops import REGISTRY
from ngcore.ir.facts import known
from ngcore.ir.graph import constant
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
    # If it is computed from several tensors there, of which `key` is the first.
    parts: Sequence[Entry] = ()
    packing: Body | None = None

    def read(self, checkpoint: Checkpoint) -> Array:
        if self.packing is None:
            return checkpoint.read(self.key, self.piece)
        require_supported(REGISTRY, self.packing.nodes)
        return known(*self.packing(*(constant(part.read(checkpoint)) for part in self.parts)))


def restored_entries(graph: FlatGraph, restore: SourceNode) -> dict[SourceNode, Entry]:
    entries: dict[SourceNode, Entry] = {}
    packed: dict[SourceNode, Entry] = {}
    read: dict[Port, Entry] = {}
    for node in graph.in_order([restore]):
        read |= entries_read_by(node)
        if node.op in ASSIGNMENTS and len(node.inputs) == 2:
            variable, value = map(origin, operands(node))
            if variable.node.op in VARIABLES and (entry := read.get(value) or _packed(value, read)):
                (packed if entry.packing else entries)[variable.node] = entry
    # A saver may hold a cuDNN variable both whole and in parts. The parts do not depend on cuDNN's version.
    return entries | packed


def entries_read_by(node: SourceNode) -> dict[Port, Entry]:
    if node.op not in ("Restore", "RestoreSlice", "RestoreV2"):
        return {}
    # After the path come the keys and, except in the oldest of the three, the pieces.
    columns = [texts(origin(port).node) for port in operands(node)[1:3]]
    return {Port(node, output): Entry(*row) for output, row in enumerate(zip(*columns, strict=False))}


def _packed(value: Port, read: Mapping[Port, Entry]) -> Entry | None:
    """A cuDNN layer saves its one variable as the weights of ordinary cells, and packs them again on restoring."""
    if not value.node.op.startswith("CudnnRNNCanonicalToParams"):
        return None
    used = [port for node in needed_nodes([value], read) for port in operands(node)]
    parts = {port: read[port] for port in used if port in read}
    packing = Body(Driver(REGISTRY), list(parts), [value])
    return Entry(next(iter(parts.values())).key, parts=list(parts.values()), packing=packing) if parts else None


def entries_of_originals(graph: FlatGraph, entries: dict[SourceNode, Entry]) -> dict[SourceNode, Entry]:
    """`tf.saved_model.save` restores copies of Keras 3's variables, while its signatures read the originals."""
    originals = {}
    for node in graph.top_level.values():
        if node.op == "AssignVariableOp" and len(node.inputs) == 2:
            copy, value = (port.node for port in operands(node))
            if copy in entries and value.op == "ReadVariableOp" and value.inputs:
                originals[operands(value)[0].node] = entries[copy]
    return originals


def texts(stored: SourceNode) -> list[str]:
    require_parts(stored.unstored_bytes // STRING.itemsize)
    array = stored.load() if stored.load else None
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
    array = entry.read(checkpoint)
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
