"""Scans without the sequences and the outputs that nothing reads."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import copy, replay
from ngcore.ops.control import SCAN
from ngcore.ops.tuples import ITEM
from ngimport.export.idioms.cells import as_layer
from ngimport.export.selection.loops import numbered


def pruned(node: Node, body: Graph, operands: Sequence[Value], wanted: Collection[int]) -> Value:
    """Only the `wanted` of the results are right."""
    carried, scanned, reverse = (node.attributes[name] for name in ("carried", "scanned", "reverse"))
    kept = [place for place in range(len(body.outputs)) if place < carried or place in wanted]
    body = Graph(body.inputs, [body.outputs[place] for place in kept])
    found = as_layer(body, operands, carried, scanned, reverse)
    values = _scan(body, operands, carried, scanned, reverse) if found is None else ops.unpack(found)
    results = dict(zip(kept, values, strict=True))
    return ops.pack(*(results.get(place, ops.constant(0)) for place in range(len(node.attributes["type"].items))))


def _scan(body: Graph, operands: Sequence[Value], carried: int, scanned: int, reverse: bool) -> list[Value]:
    read, places = body.consumers(), range(carried, carried + scanned)
    sequences = [i for i in places if body.inputs[i] in read or numbered(operands[i]) is not None] or [carried]

    def step(*values: Value) -> list[Value]:
        new = dict(zip([*range(carried), *sequences], values, strict=True))
        return replay(body, copy, [new.get(place, x) for place, x in enumerate(operands)])

    return ops.scan(step, operands[:carried], [operands[place] for place in sequences], reverse)


def last_state(y: Value) -> Value | None:
    """The last row of a state's values at every step is the scan's final state."""
    rows, index = y.node.inputs
    if y.node.attributes["axis"] or index.rank or rows.node.primitive is not ITEM:
        return None
    (results,) = rows.node.inputs
    last = (-1, rows.shape[0] - 1) if isinstance(rows.shape[0], int) else (-1,)
    if results.node.primitive is not SCAN or results.node.attributes["reverse"] or scalar(index) not in last:
        return None
    outputs, carried = results.node.attributes["body"].outputs, results.node.attributes["carried"]
    states = {value: place for place, value in enumerate(outputs[:carried])}
    place = states.get(outputs[rows.node.attributes["index"]])
    return None if place is None or rows.node.attributes["index"] < carried else ITEM(results, index=place)
