"""Lists that are only a tensor's rows, which need no ONNX sequence."""

from __future__ import annotations

from ngcore import ops
from ngcore.dtypes import INT64
from ngcore.graph import Node, Value
from ngcore.ops import lists
from ngcore.ops.creation import ARANGE
from ngcore.passes.rewriting import Rule
from ngimport.export.lowering.matching import scalar


def _counts_up(indices: Value) -> bool:
    """Whether they are 0, 1, 2 and so on."""
    while indices.node.primitive.name == "cast":
        indices = indices.node.inputs[0]
    return indices.node.primitive is ARANGE and [scalar(x) for x in indices.node.inputs[::2]] == [0, 1]


def _rows(elements: Value) -> Value | None:
    node = elements.node
    if node.primitive is lists.UNSTACK:
        return node.inputs[0]
    if node.primitive is not lists.SCATTER or node.inputs[0].node.primitive is not lists.NEW:
        return None
    empty, indices, rows = node.inputs
    if not _counts_up(indices):
        return None
    unwritten = ops.maximum(empty.node.inputs[0] - ops.length(rows, 0), 0)
    return rows if scalar(unwritten) == 0 else ops.pad(rows, [0], [unwritten], axes=[0])


def without_lists(node: Node, operands: list[Value], otherwise: Rule) -> Value:
    """What a node reads from such a list, taken from the tensor."""
    if node.primitive not in (lists.READ, lists.GATHER, lists.LENGTH) or (rows := _rows(operands[0])) is None:
        return otherwise(node, operands)
    if node.primitive is lists.LENGTH:
        return ops.cast(ops.length(rows, 0), INT64)
    return ops.take(rows, operands[1]) if rows.rank == node.attributes["rank"] + 1 else otherwise(node, operands)
