"""Lists that are only a tensor's rows, which need no ONNX sequence."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Node, Value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import Rule
from ngcore.ops import lists
from ngcore.ops.creation import ARANGE
from ngcore.ops.elementwise import uncast
from ngcore.ops.entries import entries
from ngcore.support.dtypes import INT64


def counts_up(indices: Value) -> bool:
    """Whether they are 0, 1, 2 and so on."""
    node = uncast(indices).node
    return node.primitive is ARANGE and [scalar(x) for x in node.inputs[::2]] == [0, 1]


def rows_of(elements: Value) -> Value | None:
    node = elements.node
    if node.primitive is lists.UNSTACK:
        return node.inputs[0]
    if node.primitive is not lists.SCATTER or node.inputs[0].node.primitive is not lists.NEW:
        return None
    empty, indices, rows = node.inputs
    if not counts_up(indices):
        return None
    count = empty.node.inputs[0]
    unwritten = ops.maximum(count - ops.length(rows, 0), 0)
    if _is_length_of(rows, count) or 0 in (scalar(count), scalar(unwritten)):
        return rows
    zero = ops.constant("" if rows.dtype.hasobject else 0, rows.dtype)
    return ops.concatenate([rows, ops.broadcast_to(zero, [unwritten, *ops.lengths(rows)[1:]])])


def _is_length_of(rows: Value, count: Value) -> bool:
    return entries(ops.int_vector([count]))[0] == rows.shape[0]


def without_lists(node: Node, operands: list[Value], otherwise: Rule) -> Value:
    """What a node reads from such a list, taken from the tensor."""
    if node.primitive not in (lists.READ, lists.GATHER, lists.LENGTH) or (rows := rows_of(operands[0])) is None:
        return otherwise(node, operands)
    if node.primitive is lists.LENGTH:
        return ops.cast(ops.length(rows, 0), INT64)
    if rows.rank != node.attributes["rank"] + 1:
        return otherwise(node, operands)
    indices = operands[1]
    is_whole = counts_up(indices) and _is_length_of(rows, uncast(indices).node.inputs[1])
    return rows if is_whole else ops.take(rows, indices)
