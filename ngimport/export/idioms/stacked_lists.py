"""Lists that are only a tensor's rows, which need no ONNX sequence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import Rule
from ngcore.ops import lists
from ngcore.ops.creation import ARANGE
from ngcore.ops.elementwise import uncast
from ngcore.ops.entries import entries, entry
from ngcore.passes.trip_counts import step_counters
from ngcore.passes.while_to_scan import only_written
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
    return entry(count) == rows.shape[0]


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


def filled(elements: Value, write: Node, rows: Value) -> Value:
    """The list after a loop whose `write` has put the `rows` in its first places."""
    rows = _as_told(rows, elements)
    return ops.list_scatter(elements, ops.arange(0, ops.length(rows, 0)), rows, write.attributes.get("grow", True))


def _as_told(rows: Value, elements: Value) -> Value:
    """The list too may know the free lengths of a Loop that never runs."""
    told = elements.node.inputs[1:] if elements.node.primitive is lists.NEW else ()
    if not told or told[0].shape != (rows.rank - 1,):
        return rows
    if all(isinstance(own, int) or size == -1 for own, size in zip(rows.shape[1:], entries(told[0]), strict=True)):
        return rows
    own = ops.shape_of(rows)
    return ops.reshape(rows, ops.concatenate([own[:1], ops.where(own[0] == 0, ops.maximum(told[0], own[1:]), own[1:])]))


def written_lists(node: Node, body: Graph, readers: Mapping[Value, Sequence[Node | None]]) -> dict[int, Node]:
    """By their places, the writes to lists that the loop does not read and that are then stacked."""

    def is_stacked(place: int) -> bool:
        items = [x for x in readers[node.outputs[0]] if x and x.attributes.get("index") == place]
        uses = {use and use.primitive for item in items for use in readers[item.outputs[0]]}
        return lists.GATHER in uses and uses <= {lists.GATHER, lists.LENGTH}

    return {place: write for place, write in only_written(node.attributes["test"], body).items() if is_stacked(place)}


def filled_in_order(writes: Mapping[int, Node], body: Graph, operands: Sequence[Value]) -> list[int]:
    numbers = {body.inputs[place] for place in step_counters(body, operands)}
    return [
        place
        for place, write in writes.items()
        if uncast(write.inputs[1]) in numbers or (write.primitive is lists.INSERT and new_count(operands[place]) == 0)
    ]


def new_count(elements: Value) -> float | None:
    """The length of a list that nothing has been written to yet, if that is fixed."""
    return scalar(elements.node.inputs[0]) if elements.node.primitive is lists.NEW else None
